"""The way in for Kafka messages. No bytes make it raise, and no message is read by the light of another."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import polars as pl

from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Site
from coldcast.reading.blocks import as_text, completed, in_order, rejections, with_weeks
from coldcast.reading.formats.envelopes import identity
from coldcast.reading.formats.json_rows import JsonRows
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.limits import MAX_MESSAGE_BYTES
from coldcast.reading.options import Reading
from coldcast.reading.profile import load
from coldcast.reading.rules.each_row import RowChecker
from coldcast.reading.rules.plans import kept_apart, with_marker
from coldcast.reading.values.conventions import Conventions


class Message(Protocol):
    @property
    def value(self) -> bytes | None: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def offset(self) -> int: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


@dataclass(frozen=True)
class Decoded:
    events: pl.DataFrame
    rejected: pl.DataFrame


class Decoder:
    def __init__(self, kind: Kind, site: Site, reading: Reading) -> None:
        self._kind, self._site, self._reading = kind, site, reading
        self._mapper = ColumnMapper(kind, reading)
        self._rows = JsonRows(self._mapper)

    def decode(self, messages: Sequence[Message], *, source: str, now: datetime) -> Decoded:
        """`row` is the message's offset. A tombstone withdraws a plan, and gives nothing else."""
        # A message that may be more than its value is blanked here, so that it is left to `_add`.
        values = [b"" if each.headers and _attributes(each) else each.value or b"" for each in messages]
        if max(map(len, values), default=0) > MAX_MESSAGE_BYTES:
            values = [b"" if len(value) > MAX_MESSAGE_BYTES else value for value in values]
        for place in self._rows.add_canonical(values, [each.offset for each in messages]):
            self._add(messages[place])
        events = []
        faulty: list[dict[str, Any]] = []
        for block in self._rows.drain():
            profile = load(block.layout.profile)
            conventions = Conventions(
                self._kind, self._site, self._reading, learn=False, mark=profile.decimal, point_is_usual=True
            )
            cells = with_weeks(completed(block.cells, self._mapper.constants), block.layout, conventions.grain)
            checked = RowChecker(self._kind, profile, conventions, cells).check(source=source, now=now)
            events.append(checked.events)
            if checked.faulty.height:
                faulty += as_text(checked.faulty)
        taken = in_order(events, self._kind)
        if self._kind is Kind.PURCHASES and messages:
            taken = with_marker(kept_apart(taken, "row"), source, messages[-1].offset)
        return Decoded(taken, rejections(faulty, source))

    def _add(self, message: Message) -> None:
        if message.value is None:
            if self._mapper.spec.without_id:
                self._rows.withdraw(message.offset, identity(None, message.key))
        elif len(message.value) > MAX_MESSAGE_BYTES:
            self._rows.refuse(message.offset, f"the message is over {MAX_MESSAGE_BYTES >> 20} MiB")
        else:
            value = message.value.removeprefix(BOM_UTF8)
            self._rows.add_text(message.offset, value, key=message.key, event=_attributes(message))


def _attributes(message: Message) -> dict[str, str]:
    """Those of a CloudEvent in binary mode, which has them as headers."""
    headers = message.headers or ()
    return {name[3:]: (value or b"").decode(errors="replace") for name, value in headers if name.startswith("ce_")}
