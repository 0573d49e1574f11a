"""The repartitioner's work, free of I/O: decode, note the time, and sort events into shards."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import compress, count, pairwise
from zlib import crc32

import msgspec
import polars as pl
from msgspec.structs import replace

from coldcast.agents.settings import WorkerSettings
from coldcast.agents.watermarks import WatermarkGenerator
from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.outages import days_with_orders
from coldcast.domain.strays import FAR_DAYS
from coldcast.domain.time import DAY, SECOND
from coldcast.domain.warehouses import respelled
from coldcast.reading.messages import Decoder, Message
from coldcast.transport.log import AWAITS, STRETCH, WATERMARK, EventBatch, Replace, Replacement, Stretch
from coldcast.transport.order_days import OrderDay, Vacancies, flat
from coldcast.transport.progress import BACKFILL, END, REPLACE, VACATE, SourceProgress
from coldcast.transport.registry import SchemaRegistry
from coldcast.transport.rewinds import Fingerprint
from coldcast.transport.topics import Source

_STRETCH_BYTES = 8 * 2**20  # of messages, checked at once

_Headers = dict[int, dict[str, bytes]]  # by offset, of the messages that have any
Respell = Callable[[Mapping[str, int]], Mapping[str, str]]  # takes the rows of each warehouse, and gives any changes


@dataclass
class _Gathered:
    """Decoded stretches of one input, which will share a record of each shard's log."""

    stretches: list[Stretch] = field(default_factory=list)
    events: list[pl.DataFrame] = field(default_factory=list)


@dataclass
class Routed:
    records: defaultdict[int, list[EventBatch | Replace]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[pl.DataFrame] = field(default_factory=list)
    order_hours: defaultdict[OrderDay, int] = field(default_factory=lambda: defaultdict(int))
    vacated: set[OrderDay] = field(default_factory=set)  # days whose orders a replacement took back before those came
    replaced: bool = False
    events: int = 0
    gathered: defaultdict[Kind, _Gathered] = field(default_factory=lambda: defaultdict(_Gathered))


@lru_cache(maxsize=2**17)
def shard_of(sku: str, shards: int) -> int:
    return crc32(sku.encode()) % shards


def shares(events: pl.DataFrame, shards: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """A row with no SKU goes to every shard. So does a product, which may replace an item of another."""
    own = "sku" in events and "replaces" not in events
    skus = events.get_column("sku") if own else pl.Series(dtype=pl.String).clear(events.height)
    distinct = skus.unique().drop_nulls()
    owners = [shard_of(sku, shards) for sku in distinct.to_list()]
    if len(set(owners)) == 1 and not skus.has_nulls():
        yield owners[0], events
        return
    shard = skus.replace_strict(distinct, owners, default=None, return_dtype=pl.Int32).fill_null(-1).to_numpy()
    for number in range(shards) if skus.has_nulls() else sorted(set(owners)):
        yield number, events.filter((shard == number) | (shard < 0))


class Router:
    def __init__(self, settings: WorkerSettings, *, shards: int, respell: Respell = lambda counts: {}) -> None:
        self._site, self._shards, self._respell = settings.site, shards, respell
        self._watermarks = WatermarkGenerator(settings)
        schemas = SchemaRegistry(url) if (url := settings.servers.schema_registry) else None
        self._decoders = {kind: Decoder(kind, settings.site, settings.reading, schemas) for kind in Kind}

    def route(
        self, source: Source, parts: Iterable[Sequence[Message]], progress: SourceProgress, now: datetime, into: Routed
    ) -> SourceProgress:
        """Returns the progress with its watermark moved on. Call `finish` after the last partition."""
        kind, instant, decoder = source.kind, int(now.timestamp()) * SECOND, self._decoders[source.kind]
        ends = []
        for last, headers in _stretches(parts, decoder):
            decoded = decoder.take(source=source.name, now=now)
            progress = replace(progress, last=Fingerprint.of(last))
            backfill = {offset: own[BACKFILL] for offset, own in headers.items() if BACKFILL in own}
            ends += [own[END] for own in headers.values() if END in own]
            into.rejected += [decoded.rejected] if decoded.rejected.height else []
            into.events += decoded.events.height
            if kind in TIMED:
                progress = self._watermarks.note(progress, _less_tombstones(decoded.events), list(backfill), instant)
            gathered, stretch = into.gathered[kind], Stretch(source.name, progress.source_id, last.offset + 1)
            place = pl.repeat(len(gathered.stretches), decoded.events.height, dtype=pl.UInt16, eager=True)
            awaits = _awaits(kind, decoded.events, backfill, instant)
            gathered.events.append(decoded.events.drop("source").hstack([place.alias(STRETCH), awaits]))
            gathered.stretches.append(stretch)
            if (marker := headers.get(last.offset, {}).get(REPLACE)) and not INPUTS[kind].compacted:
                self._replace(kind, stretch, marker, headers[last.offset].get(VACATE), into)
        for marker in ends:
            progress = self._watermarks.end(progress, marker, instant)
        return progress

    def finish(self, into: Routed) -> None:
        for kind in list(into.gathered):
            self._flush(kind, into)

    def _replace(self, kind: Kind, stretch: Stretch, marker: bytes, vacancies: bytes | None, into: Routed) -> None:
        self._flush(kind, into)
        with suppress(msgspec.MsgspecError):  # a marker that `publish` cannot have written ends nothing
            record = Replace(kind=kind, stretch=stretch, replacement=msgspec.json.decode(marker, type=Replacement))
            for shard in range(self._shards):
                into.records[shard].append(record)
            into.replaced = True
            for day in msgspec.json.decode(vacancies, type=Vacancies).days() if vacancies else ():
                into.vacated.add(day)
                into.order_hours.pop(day, None)

    def _flush(self, kind: Kind, into: Routed) -> None:
        gathered = into.gathered.pop(kind, _Gathered())
        if not any(each.height for each in gathered.events):
            return
        events = pl.concat(gathered.events, rechunk=True)
        counts = dict(events["warehouse"].drop_nulls().value_counts().iter_rows())
        events = respelled(events, self._respell(counts))
        if kind is Kind.ORDERS:
            days = days_with_orders(_less_tombstones(events).lazy(), self._site.zone)
            for day, hours in flat(days).items():
                into.order_hours[day] |= hours
        for shard, share in shares(events, self._shards):
            into.records[shard] += EventBatch.split(kind, gathered.stretches, share)


def _less_tombstones(events: pl.DataFrame) -> pl.DataFrame:
    return events.drop_nulls("time") if events["time"].has_nulls() else events


def _awaits(kind: Kind, events: pl.DataFrame, backfill: Mapping[int, bytes | None], now: int) -> pl.Series:
    """A line from years ago may be history or a slip, and only the days of all the others can tell."""
    awaits = pl.Series(AWAITS, dtype=pl.String).clear(events.height)
    if kind is Kind.ORDERS and (old := events["time"].to_physical() < now - FAR_DAYS * DAY).any():
        awaits = awaits.set(old & ~events["row"].is_in(list(backfill)), WATERMARK)
    for name in filter(None, set(backfill.values())):
        own = events["row"].is_in([offset for offset, each in backfill.items() if each == name])
        awaits = awaits.set(own, name.decode(errors="replace"))
    return awaits


def _stretches(parts: Iterable[Sequence[Message]], decoder: Decoder) -> Iterator[tuple[Message, _Headers]]:
    """Feeds the decoder. Yields the last message and the headers of each stretch, which a marker also ends."""
    last: Message | None = None
    headers: _Headers = {}
    for part in parts:
        found = {place: dict(part[place].headers) for place in compress(count(), [each.headers for each in part])}
        markers = [place + 1 for place, own in found.items() if REPLACE in own]
        for start, stop in pairwise(sorted({0, *markers, len(part)})):
            decoder.add(part[start:stop])
            last = part[stop - 1]
            headers |= {part[place].offset: own for place, own in found.items() if start <= place < stop}
            if stop in markers or decoder.size >= _STRETCH_BYTES:
                yield last, headers
                last, headers = None, {}
    if last:
        yield last, headers
