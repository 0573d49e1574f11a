"""The intake's work on one input partition, free of I/O: decode, note the time, and sort events into shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from zlib import crc32

import msgspec
import polars as pl

from coldcast.agents.inbox import size_of
from coldcast.agents.settings import Settings
from coldcast.domain.clock import DAY, HOUR, SECOND, Clock, local_day
from coldcast.domain.events import Kind
from coldcast.domain.settings import Grain
from coldcast.reading.messages import Decoder, Record
from coldcast.transport import frames
from coldcast.transport.log import Envelope
from coldcast.transport.marks import BACKFILL, END, Mark

_ENVELOPE_BYTES = 8 * 2**20  # of input; the events take less, and the shard log takes twice that


@dataclass(frozen=True)
class Source:
    kind: Kind
    name: str
    id: str


@dataclass
class Routed:
    envelopes: defaultdict[int, list[Envelope]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[pl.DataFrame] = field(default_factory=list)
    order_days: set[tuple[str, int]] = field(default_factory=set)
    events: int = 0


@lru_cache(maxsize=2**19)
def shard_of(sku: str, shards: int) -> int:
    return crc32(sku.encode()) % shards


class Router:
    def __init__(self, settings: Settings, *, shards: int) -> None:
        self._site, self._shards, self._grace = settings.site, shards, settings.grace
        self._decoders = {kind: Decoder(kind, settings.site, settings.reading) for kind in Kind}
        self._last_time: dict[Kind, int] = {}

    def route(self, source: Source, records: Sequence[Record], mark: Mark, now: datetime, into: Routed) -> Mark:
        """Returns the mark with its clock moved on."""
        for stretch in _stretches(records):
            decoded = self._decoders[source.kind].decode(stretch, source=source.name, now=now)
            events = decoded.events.drop("source")
            into.rejected.append(decoded.rejected)
            into.events += events.height
            for shard, share in self._shares(events):
                data, end = frames.to_bytes(share), stretch[-1].offset + 1
                into.envelopes[shard].append(
                    Envelope(kind=source.kind, source=source.name, source_id=source.id, end=end, events=data)
                )
            if source.kind is Kind.ORDERS:
                into.order_days.update(events.select("warehouse", local_day(self._site.zone)).unique().iter_rows())
            if source.kind in (Kind.ORDERS, Kind.BALANCES):
                mark = self._note_time(mark, events, stretch, int(now.timestamp()) * SECOND)
        return mark

    def _shares(self, events: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        if events.is_empty():
            return
        if "sku" not in events:
            yield from ((shard, events) for shard in range(self._shards))
            return
        skus = events["sku"].unique()
        shard = events["sku"].replace_strict(skus, [shard_of(sku, self._shards) for sku in skus.to_list()])
        shares = events.with_columns(shard=shard).partition_by("shard", as_dict=True, include_key=False)
        yield from ((number, share) for (number,), share in shares.items())

    def _note_time(self, mark: Mark, events: pl.DataFrame, records: Sequence[Record], now: int) -> Mark:
        clock, backfill = mark.clock, []
        for record in [record for record in records if record.headers]:
            headers = dict(record.headers)
            if BACKFILL in headers:
                backfill.append(record.offset)
            if END in headers:
                clock = clock.merge(_end(headers[END], now))
        if backfill:
            events = events.filter(~pl.col("row").is_in(backfill))
        live = mark.live
        if not events.is_empty():
            weekly = self._site.grain is Grain.WEEK
            newest = self._newest(mark.kind, events, reach=8 * DAY if weekly else DAY + HOUR)
            live |= newest > now - DAY
            reached = min(newest, now - self._grace) or None
            if mark.kind is Kind.BALANCES:
                clock = clock.merge(Clock(balances=reached))
            else:
                first = events.select(pl.col("time").dt.epoch("us").min()).item()
                # A weekly total speaks for its whole week, even if dated at the week's first instant.
                clock = clock.merge(Clock(first_order=first, orders=reached and reached + weekly * HOUR, weekly=weekly))
        return Mark(kind=mark.kind, offset=mark.offset, clock=clock, live=live)

    def _newest(self, kind: Kind, events: pl.DataFrame, *, reach: int) -> int:
        """The latest time, less the grace, that is within `reach` of the event before it. One wild time never is."""
        waited = pl.col("timed") * self._grace if "timed" in events else self._grace
        times = events.select(pl.col("time").dt.epoch("us") - waited).to_series()
        before = times.shift(fill_value=self._last_time.get(kind, 0))
        self._last_time[kind] = times[-1]
        return int(times.zip_with(times - before <= reach, before).to_numpy().max())


def _stretches(records: Sequence[Record]) -> Iterator[Sequence[Record]]:
    if len(records) > 1 and size_of(records) > _ENVELOPE_BYTES:
        yield from _stretches(records[: len(records) // 2])
        yield from _stretches(records[len(records) // 2 :])
    elif records:
        yield records


def _end(marker: bytes | None, now: int) -> Clock:
    """A marker that `publish` cannot have written moves nothing."""
    try:
        clock = msgspec.json.decode(marker or b"", type=Clock)
    except msgspec.MsgspecError:
        return Clock()
    times = (clock.first_order, clock.orders, clock.balances)
    return clock if all(time is None or 0 < time < now + 3 * DAY for time in times) else Clock()
