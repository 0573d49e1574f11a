"""The way in for Kafka messages. No bytes make it raise, and no message is read by the light of another."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Site
from coldcast.reading.blocks import Block, completed, in_order, rejections
from coldcast.reading.formats.connect import Schemas, unframed, unwrapped
from coldcast.reading.formats.envelopes import Origin
from coldcast.reading.formats.json_rows import JsonRows
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.limits import MAX_MESSAGE_BYTES
from coldcast.reading.options import Reading
from coldcast.reading.rules import pallets
from coldcast.reading.rules.each_row import RowChecker
from coldcast.reading.rules.plans import kept_apart, with_marker
from coldcast.reading.values.conventions import Conventions

_KEY_OF_COLUMNS = (b"{", b"\0")  # how one begins, in JSON and in Avro


class Message(Protocol):
    value: bytes | None
    key: bytes | None
    offset: int
    timestamp: int
    headers: Sequence[tuple[str, bytes]]


@dataclass(frozen=True)
class Decoded:
    events: pl.DataFrame
    rejected: pl.DataFrame


class Decoder:
    def __init__(self, kind: Kind, site: Site, reading: Reading, schemas: Schemas | None = None) -> None:
        self._kind, self._site, self._reading, self._schemas = kind, site, reading, schemas
        self._mapper = ColumnMapper(kind, reading)
        self._rows = JsonRows(self._mapper)
        self.size = 0  # in bytes, of what was added since the last `take`
        self._last: int | None = None

    def decode(self, messages: Sequence[Message], *, source: str, now: datetime) -> Decoded:
        self.add(messages)
        return self.take(source=source, now=now)

    def add(self, messages: Sequence[Message]) -> None:
        """Turn further messages of one partition into cells, so that they need not be kept until there are many."""
        values = [each.value for each in messages]
        sizes = list(map(len, filter(None, values)))
        if max(sizes, default=0) > MAX_MESSAGE_BYTES or _may_say_more(messages):
            values = [each.value if _is_plain(each) else None for each in messages]
        try:
            for place in self._rows.add_canonical(values, [each.offset for each in messages]):
                self._add(messages[place])
        except Exception:  # a registry that does not answer raises, and then all of the batch comes again
            self._drain()
            raise
        self.size += sum(sizes)
        self._last = messages[-1].offset if messages else self._last

    def take(self, *, source: str, now: datetime) -> Decoded:
        """Check all that was added. `row` is the message's offset."""
        blocks, last = self._drain()
        events, faulty = [], []
        for block in blocks:
            profile = block.layout.profile
            conventions = Conventions(self._kind, self._site, self._reading, profile, learn=False, point=True)
            cells = completed(block.cells, block.layout, self._mapper, conventions.grain)
            checked = RowChecker(self._kind, block.layout, conventions, cells).check(source=source, now=now)
            listed = self._kind is Kind.BALANCES and "ledger" not in block.layout.traits
            events.append(_with_pallets_added(checked.events) if listed else checked.events)
            faulty += checked.faulty
            faulty += (row | {"fault": f"{row['fault']}, so the row counts without it"} for row in checked.blanked)
        taken = in_order(events, self._kind)
        if self._kind is Kind.PURCHASES and last is not None:
            taken = with_marker(kept_apart(taken, "row"), source, last)
        return Decoded(taken, rejections(faulty, source))

    def _drain(self) -> tuple[list[Block], int | None]:
        last, self._last, self.size = self._last, None, 0
        return self._rows.drain(), last

    def _add(self, message: Message) -> None:
        headers = {name: (value or b"").decode(errors="replace") for name, value in message.headers or ()}
        event = {name[3:]: value for name, value in headers.items() if name.startswith("ce_")}
        debezium = any(name.startswith("__debezium") for name in headers)
        try:
            if len(data := message.value or b"") > MAX_MESSAGE_BYTES:
                raise ColdcastError(f"the message is over {MAX_MESSAGE_BYTES >> 20} MiB")
            origin = Origin(message.offset, message.timestamp, self._key(message.key), event, debezium=debezium)
            if message.value is not None:
                self._rows.add(unframed(data.removeprefix(BOM_UTF8), self._schemas), origin)
            elif message.key or self._mapper.spec.without_id:
                self._rows.add(None, origin)
        except ColdcastError as error:
            self._rows.refuse(message.offset, str(error))

    def _key(self, data: bytes | None) -> Any:
        """A key that is no JSON or Avro is its text, and so is one such as 1.10."""
        with suppress(ColdcastError):
            if not isinstance(key := data and unwrapped(unframed(data, self._schemas)), float):
                return None if key == b"" else key
        return (data or b"").decode(errors="replace")


def _with_pallets_added(readings: pl.DataFrame) -> pl.DataFrame:
    """Those of one message. Each then has the sum, and the last holds."""
    in_parts = any(readings[field].count() for field in ("location", "lot", "expires"))
    if in_parts and not (places := pallets.places(readings, "row")).is_unique().all():
        return pallets.added(readings, places, "row")
    return readings


def _is_plain(message: Message) -> bool:
    """It says no more than its value: by a key of columns, or by the headers of Debezium or of a binary CloudEvent."""
    named = any(name.startswith(("ce_", "__debezium")) for name, _ in message.headers or ())
    keyed = (message.key or b"").startswith(_KEY_OF_COLUMNS)
    return not (named or keyed or len(message.value or b"") > MAX_MESSAGE_BYTES)


def _may_say_more(messages: Sequence[Message]) -> bool:
    """One look at all, in a quarter of the time."""
    keys = b"".join(filter(None, [each.key for each in messages]))
    return any(start in keys for start in _KEY_OF_COLUMNS) or any([each.headers for each in messages])  # noqa: C419
