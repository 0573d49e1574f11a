"""The way in for Kafka messages. No bytes make it raise, and no message is read by the light of another."""

from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Site
from coldcast.reading.blocks import completed, in_order, rejections
from coldcast.reading.formats.connect import Schemas, unframed, unwrapped
from coldcast.reading.formats.envelopes import Origin
from coldcast.reading.formats.json_rows import JsonRows
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.limits import MAX_MESSAGE_BYTES
from coldcast.reading.options import Reading
from coldcast.reading.records import Message, Messages
from coldcast.reading.rules.each_row import RowChecker
from coldcast.reading.rules.plans import kept_apart, with_marker
from coldcast.reading.values.conventions import Conventions


@dataclass(frozen=True)
class Decoded:
    events: pl.DataFrame
    rejected: pl.DataFrame


class Decoder:
    def __init__(self, kind: Kind, site: Site, reading: Reading, schemas: Schemas | None = None) -> None:
        self._kind, self._site, self._reading, self._schemas = kind, site, reading, schemas
        self._mapper = ColumnMapper(kind, reading)
        self._rows = JsonRows(self._mapper)

    def decode(self, messages: Messages, *, source: str, now: datetime) -> Decoded:
        """`row` is the message's offset."""
        try:
            for place in self._rows.add_canonical(_plain_values(messages), messages.offsets):
                self._add(messages[place])
        finally:  # a registry that does not answer raises, and then all of the batch comes again
            blocks = self._rows.drain()
        events, faulty = [], []
        for block in blocks:
            profile = block.layout.profile
            conventions = Conventions(self._kind, self._site, self._reading, profile, learn=False, point=True)
            cells = completed(block.cells, block.layout, self._mapper, conventions.grain)
            checked = RowChecker(self._kind, block.layout, conventions, cells).check(source=source, now=now)
            events.append(checked.events)
            faulty += checked.faulty
            faulty += (row | {"fault": f"{row['fault']}, so the row counts without it"} for row in checked.blanked)
        taken = in_order(events, self._kind)
        if self._kind is Kind.PURCHASES and messages:
            taken = with_marker(kept_apart(taken, "row"), source, messages.offsets[-1])
        return Decoded(taken, rejections(faulty, source))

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


def _plain_values(messages: Messages) -> list[bytes]:
    """Blank where there is none, where it is too large, or where the message says more than its value does.

    It does so by a key of columns, or by the headers of Debezium or of a CloudEvent in binary mode.
    """
    values: list[Any] = messages.values
    keys = {key for key in set(messages.keys) if key and key.startswith((b"{", b"\0"))}
    named = {
        offset for offset, own in messages.headers.items() for name, _ in own if name.startswith(("ce_", "__debezium"))
    }
    if keys or named or not all(values) or max(map(len, values), default=0) > MAX_MESSAGE_BYTES:
        return [
            b"" if not value or len(value) > MAX_MESSAGE_BYTES or key in keys or offset in named else value
            for offset, key, value in zip(messages.offsets, messages.keys, values, strict=True)
        ]
    return values
