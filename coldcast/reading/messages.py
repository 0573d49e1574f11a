"""Kafka messages into events. No bytes make it raise, and no message is read by the light of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Protocol

import msgspec
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import SCHEMAS, Kind
from coldcast.domain.settings import Site
from coldcast.reading import envelopes
from coldcast.reading.blocks import as_text, completed, rejections
from coldcast.reading.canonical import message_type
from coldcast.reading.forms import Forms
from coldcast.reading.layout import Finder
from coldcast.reading.limits import MAX_MESSAGE_BYTES
from coldcast.reading.options import Reading
from coldcast.reading.profile import REQUIRED, load
from coldcast.reading.records import Records
from coldcast.reading.rows import Rows

_DTYPES = {"quantity": pl.Float64, "revision": pl.Int64}


class Record(Protocol):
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
    """Canonical messages go straight into typed columns. All others take the road of JSON files, to the same end."""

    def __init__(self, kind: Kind, site: Site, reading: Reading) -> None:
        self._kind, self._site, self._reading = kind, site, reading
        self._finder = Finder(kind, reading)
        self._records = Records(self._finder)
        self._type: Any = message_type(kind)
        self._decode = msgspec.json.Decoder(self._type | list[self._type]).decode
        self._quick = not (reading.profile or self._finder.named) and "time" in REQUIRED[kind]

    def decode(self, records: Sequence[Record], *, source: str, now: datetime) -> Decoded:
        """`row` is the message's offset. A tombstone gives nothing."""
        canonical: list[Any] = []
        offsets: list[int] = []
        for record in records:
            if (value := record.value) is None:
                continue
            if self._quick and len(value) <= MAX_MESSAGE_BYTES and not (record.headers and _attributes(record)):
                try:
                    found = self._decode(value)
                except (msgspec.MsgspecError, ValueError):
                    pass
                else:
                    if type(found) is list:
                        canonical += found
                        offsets += [record.offset] * len(found)
                    else:
                        canonical.append(found)
                        offsets.append(record.offset)
                    continue
            self._add(record, value)
        blocks = [(block.layout.profile, block.cells) for block in self._records.drain()]
        if canonical:
            blocks.append(("plain", self._cells(canonical, offsets)))
        return self._check(blocks, source, now)

    def _add(self, record: Record, value: bytes) -> None:
        try:
            if len(value) > MAX_MESSAGE_BYTES:
                raise ColdcastError(f"the message is over {MAX_MESSAGE_BYTES >> 20} MiB")
            parsed = envelopes.parse(value.removeprefix(b"\xef\xbb\xbf"))
            self._records.add(record.offset, parsed, key=record.key, event=_attributes(record))
        except ColdcastError as error:
            self._records.refuse(record.offset, str(error))

    def _cells(self, messages: list[Any], offsets: list[int]) -> pl.DataFrame:
        columns = [pl.Series("row", offsets, pl.Int64)]
        for field in self._type.__struct_fields__:
            values = list(map(attrgetter(field), messages))
            if values[0] is not None or values.count(None) < len(values):
                dtype = pl.Float64 if field == "unit_price" else _DTYPES.get(field, pl.String)
                columns.append(pl.Series(field, values, dtype, strict=False))
        return pl.DataFrame(columns)

    def _check(self, blocks: list[tuple[str, pl.DataFrame]], source: str, now: datetime) -> Decoded:
        events, faulty = [], []
        for name, cells in blocks:
            profile = load(name)
            forms = Forms(self._kind, self._site, self._reading, learn=False, mark=profile.decimal, point_is_usual=True)
            checked = Rows(self._kind, profile, forms, completed(cells, self._finder.constants)).check(
                source=source, now=now
            )
            events.append(checked.events)
            if checked.faulty.height:
                faulty += as_text(checked.faulty)
        rejected = rejections(sorted(faulty, key=lambda row: row["row"]), source)
        if len(events) == 1:
            return Decoded(events[0], rejected)
        return Decoded(pl.concat([SCHEMAS[self._kind].to_frame(), *events]).sort("row", maintain_order=True), rejected)


def _attributes(record: Record) -> dict[str, str]:
    """Those of a CloudEvent in binary mode, which has them as headers."""
    headers = record.headers or ()
    return {name[3:]: (value or b"").decode(errors="replace") for name, value in headers if name.startswith("ce_")}
