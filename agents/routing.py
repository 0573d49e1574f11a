"""The intake's work on one input partition, free of I/O: decode, note the time, and sort events into shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from zlib import crc32

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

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
_REACH = {Kind.ORDERS: 4 * DAY, Kind.BALANCES: DAY + HOUR}  # a long weekend; a daily count
_YEAR = 366 * DAY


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
        mark = replace(mark, clock=clock)
        return mark if events.is_empty() else self._follow(mark, events, now)

    def _follow(self, mark: Mark, events: pl.DataFrame, now: int) -> Mark:
        """A time is believed only if the different time before it is near, which one wild time's never is."""
        times = events["time"].dt.epoch("us").to_numpy()
        if last := self._last_time.get(mark.kind, mark.last_time):
            times = np.concatenate([[last], times])
        self._last_time[mark.kind] = last = int(times[-1])
        steps = np.flatnonzero(np.diff(times))
        if not len(steps):
            return replace(mark, last_time=last)
        before, after = times[steps], times[steps + 1]
        weekly = mark.kind is Kind.ORDERS and self._site.grain is Grain.WEEK
        reach = 8 * DAY if weekly else _REACH[mark.kind]
        newest = int(np.where(after - before <= reach, after, before).max())
        first = int(np.where(abs(after - before) <= _YEAR, np.minimum(before, after), np.maximum(before, after)).min())
        if weekly:
            clock = Clock(first_order=first, orders=newest + 1).in_whole_weeks(self._site.zone)
        elif mark.kind is Kind.ORDERS:
            # The first line that has only a date shows that the day before it is over.
            clock = Clock(
                first_order=first, orders=min(newest - self._grace * events["timed"].any(), now - self._grace)
            )
        else:
            clock = Clock(balances=min(newest, now) - self._grace)
        live = mark.live or (newest > now - DAY and not weekly)
        return replace(mark, clock=mark.clock.merge(clock), live=live, last_time=last)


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
    times = (clock.first_order, clock.orders, clock.balances, clock.weekly_until)
    return clock if all(time is None or 0 < time < now + 9 * DAY for time in times) else Clock()
