"""The repartitioner's work on one input partition, free of I/O: decode, note the time, and sort events into shards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from zlib import crc32

import polars as pl

from coldcast.agents.inbox import size_of
from coldcast.agents.settings import WorkerSettings
from coldcast.agents.watermarks import WatermarkGenerator
from coldcast.domain.events import Kind
from coldcast.domain.time import SECOND, local_day
from coldcast.reading.messages import Decoder, Message
from coldcast.state.codec import frame_bytes
from coldcast.transport.log import EventBatch
from coldcast.transport.progress import SourceProgress
from coldcast.transport.topics import Source

_BATCH_BYTES = 8 * 2**20  # of input; the events take less, and the shard log takes twice that


@dataclass
class Routed:
    batches: defaultdict[int, list[EventBatch]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[pl.DataFrame] = field(default_factory=list)
    order_days: set[tuple[str, int]] = field(default_factory=set)
    events: int = 0


@lru_cache(maxsize=2**19)
def shard_of(sku: str, shards: int) -> int:
    return crc32(sku.encode()) % shards


class Router:
    def __init__(self, settings: WorkerSettings, *, shards: int) -> None:
        self._site, self._shards, self._watermarks = settings.site, shards, WatermarkGenerator(settings)
        self._decoders = {kind: Decoder(kind, settings.site, settings.reading) for kind in Kind}

    def route(
        self, source: Source, messages: Sequence[Message], progress: SourceProgress, now: datetime, into: Routed
    ) -> SourceProgress:
        """Returns the progress with its watermark moved on."""
        for stretch in _stretches(messages):
            decoded = self._decoders[source.kind].decode(stretch, source=source.name, now=now)
            events = decoded.events.drop("source")
            into.rejected.append(decoded.rejected)
            into.events += events.height
            for shard, share in self._shares(events):
                data, end = frame_bytes(share), stretch[-1].offset + 1
                into.batches[shard].append(
                    EventBatch(kind=source.kind, source=source.name, source_id=source.id, end=end, events=data)
                )
            if source.kind is Kind.ORDERS:
                into.order_days.update(events.select("warehouse", local_day(self._site.zone)).unique().iter_rows())
            if source.kind in (Kind.ORDERS, Kind.BALANCES):
                progress = self._watermarks.note(progress, events, stretch, int(now.timestamp()) * SECOND)
        return progress

    def _shares(self, events: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        """A row with no SKU goes to every shard."""
        skus = events.get_column("sku", default=pl.Series(dtype=pl.String).clear(events.height))
        distinct = skus.unique().drop_nulls()
        owners = [shard_of(sku, self._shards) for sku in distinct.to_list()]
        shard = skus.replace_strict(distinct, owners, default=None, return_dtype=pl.Int32)
        for number in range(self._shards) if skus.has_nulls() else sorted(set(owners)):
            yield number, events.filter((shard == number).fill_null(True))


def _stretches(messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
    if len(messages) > 1 and size_of(messages) > _BATCH_BYTES:
        yield from _stretches(messages[: len(messages) // 2])
        yield from _stretches(messages[len(messages) // 2 :])
    elif messages:
        yield messages
