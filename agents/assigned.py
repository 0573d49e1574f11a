"""The shards that this worker holds: claim, apply, publish, and only then save."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from time import monotonic, time
from typing import Any

import polars as pl
from faust.types import TP

from coldcast.agents import metrics
from coldcast.agents.computing import compute
from coldcast.agents.driver import App, Committed
from coldcast.agents.inbox import Inbox
from coldcast.agents.lockstep import Lockstep
from coldcast.agents.routing import shares
from coldcast.agents.sender import Messages, Sender
from coldcast.agents.shard import Output, Shard, Usable
from coldcast.domain.errors import ColdcastError
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.time import week_of
from coldcast.imputation.strides import Stride
from coldcast.transport import log
from coldcast.transport.checkpoints import Checkpoint, Checkpoints, Header
from coldcast.transport.encoding import encode, tombstones
from coldcast.transport.rewinds import Fingerprint, resume_after_rewind
from coldcast.transport.store import Store
from coldcast.transport.topics import Own

logger = logging.getLogger(__name__)
_FULL_BYTES, _TRICKLE_BYTES = 8 * 2**20, 2**16  # of an inbox
_SHORT_LOG_BYTES = 64 * 2**20  # read again in seconds
_IDLE_S = 5  # between two looks at whether a quiet shard is still ours


@dataclass
class AssignedShard:
    number: int
    shard: Shard
    checkpoints: Checkpoints
    inbox: Inbox
    saved: int  # the offset of its checkpoint
    asked: dict[type, log.LogRecord] = field(default_factory=dict)  # the last of each sort that we added to its log
    awaits_watermark: bool = False
    stepped: float = 0


class AssignedShards:
    def __init__(self, app: App, store: Store, sender: Sender, usable: Usable, on_progress: Callable[[], None]) -> None:
        self._app, self._store, self._sender, self._usable = app, store, sender, usable
        self._on_progress = on_progress
        self._topic = store.topics.own[Own.SHARDS]
        self._lock, self._lockstep = asyncio.Lock(), Lockstep()
        self.held: dict[TP, AssignedShard] = {}

    async def claim(self, assigned: set[TP]) -> None:
        """A shard that moves away is just dropped: its next owner does again whatever was not saved."""
        self.held = {partition: held for partition, held in self.held.items() if partition in assigned}
        async with self._lock:
            for partition in sorted(each for each in assigned if each.topic == self._topic.name):
                held = self.held.get(partition)
                if held is None or not (await asyncio.to_thread(held.checkpoints.claim)):
                    self.held[partition] = await self._load(partition)
                    self._on_progress()
        logger.info("Claimed shards.", extra={"shards": sorted(held.number for held in self.held.values())})

    async def ask(self, record: log.Advance | log.SetModel) -> None:
        """Add a record to the log of each shard that we have not asked the same of."""
        if shards := [held for held in self.held.values() if held.asked.get(type(record)) != record]:
            await self._sender.append({held.number: [record] for held in shards})
        for held in shards:
            held.asked[type(record)] = record

    async def work(self, *, everything: bool = False) -> None:
        """Side by side, so that every shard's forecasts go out before any shard's bulkier rows."""

        async def step(partition: TP, held: AssignedShard) -> None:
            with self._lockstep.taking_part():
                kept = await self._step(partition, held)
            if not kept:
                await self._give_up(partition, held)

        async with self._lock:
            due = {partition for partition, held in self.held.items() if everything or self._due(held)}
            if any(self.held[partition].inbox.waiting for partition in due):
                due |= {partition for partition, held in self.held.items() if held.inbox.waiting}
            await asyncio.gather(*(step(partition, self.held[partition]) for partition in sorted(due)))

    def done(self) -> dict[TP, int]:
        return {partition: held.saved for partition, held in self.held.items()}

    def full(self) -> bool:
        return any(held.inbox.size > _FULL_BYTES for held in self.held.values())

    def awaiting_watermark(self) -> list[AssignedShard]:
        return [held for held in self.held.values() if held.awaits_watermark]

    def _due(self, held: AssignedShard) -> bool:
        """A trickle comes in batches already, so it waits less than a backlog does."""
        inbox, pause = held.inbox, self._app.settings.streaming.checkpoint_seconds
        pause = pause + _IDLE_S if not inbox.waiting else pause / 2 if inbox.size < _TRICKLE_BYTES else pause
        return monotonic() - held.stepped > pause or inbox.size > _FULL_BYTES

    async def _load(self, partition: TP) -> AssignedShard:
        number, settings, consumer = partition.partition, self._app.settings, self._app.consumer
        checkpoints = self._store.checkpoints(number)
        await asyncio.to_thread(checkpoints.claim)
        start, end = [(await ask([partition]))[partition] for ask in (consumer.start_offsets, consumer.end_offsets)]
        checkpoint, rebuilt = await asyncio.to_thread(self._store.latest, checkpoints, log_start=start, log_end=end)
        if checkpoint and rebuilt:
            await asyncio.to_thread(checkpoints.save, checkpoint.header, dict(checkpoint.saved))
        checkpoint = checkpoint or Checkpoint(
            Header(site=settings.site, buying=settings.buying, log=self._topic.id), {}
        )
        header = checkpoint.header
        upgraded = header.snapshot_at is None and header.offset  # 0.1.0 published no days, and another outlook
        header.snapshot_at = time() if header.snapshot_at is None else header.snapshot_at
        header.max_series = settings.streaming.max_series
        committed = (await consumer.committed_with_notes([partition])).get(partition, Committed(start)).offset
        place: Any = {"offset": header.offset, "last": header.last, "committed": committed, "end": end}
        if (offset := await asyncio.to_thread(resume_after_rewind, settings.servers, partition, **place)) is not None:
            # Only Redis now holds what the log has lost, and the output topics have lost their rows of it.
            logger.warning("Kafka has gone back in time.", extra={"shard": number, "offset": offset})
            header.rewound, header.offset, header.last, header.snapshot_at = header.version, offset, None, 0
            await self._sender.append({number: [log.Republish(from_week=0)]})
        if upgraded or (header.site, header.buying) != (settings.site, settings.buying):
            header.site, header.buying = settings.site, settings.buying
            await self._sender.append({number: [log.Republish()]})
        shard = await asyncio.to_thread(Shard, checkpoint, pauses=True)
        return AssignedShard(number, shard, checkpoints, Inbox(header.offset), header.offset)

    async def _step(self, partition: TP, held: AssignedShard) -> bool:
        """Returns false if the shard turns out to be another's."""
        header, owned = held.shard.header, await asyncio.to_thread(held.checkpoints.owned)
        if not (owned and held.inbox.waiting):
            held.stepped = monotonic() - self._app.settings.streaming.checkpoint_seconds
            return owned
        held.stepped = monotonic()
        header.log_bytes += held.inbox.size
        parts, end = held.inbox.take()
        records = [record for part in parts for record in part]
        header.last = Fingerprint.of(records[-1]) if records else header.last
        outputs = held.shard.step((log.decode(record.value) for record in records), end, self._usable)
        repeat = None
        encode_next = partial(_encode_next, held, outputs, self._on_progress)
        while self.held.get(partition) is held and (output := await compute(encode_next)):
            self._on_progress()
            if isinstance(output, Stride):
                await self._lockstep.fill(output)
                continue
            topic, rows, messages = output
            if topic is Own.SHARDS:
                addressed = shares(rows, self._topic.partitions)
                await self._sender.append({number: log.Share.of(own) for number, own in addressed})
            else:
                await self._sender.publish(topic, held.number, messages)
            metrics.count_output(topic, rows)
            repeat = _covering(repeat, topic, rows)
        snapshot = self._snapshot_due(held)
        if snapshot:
            header.snapshot_at, header.log_bytes = time(), 0
        if self.held.get(partition) is held and await asyncio.to_thread(_save, held):
            held.saved, held.awaits_watermark = end, held.shard.awaits_watermark
            if held.asked.get(log.SetModel) != log.SetModel(model=header.model):
                held.asked.pop(log.SetModel, None)  # a worker that lost the shard may have got its word in after ours
            if snapshot:
                await asyncio.to_thread(self._snapshot, held)
            return True
        if repeat:
            await self._sender.append({held.number: [repeat]})
        return False

    def _snapshot_due(self, held: AssignedShard) -> bool:
        """By age, or once the log since the last one is larger than the next would be."""
        header, hours = held.shard.header, self._app.settings.streaming.snapshot_hours
        long = header.log_bytes > _SHORT_LOG_BYTES and header.log_bytes > held.checkpoints.size
        return long or time() - (header.snapshot_at or 0) >= 3600 * hours

    def _snapshot(self, held: AssignedShard) -> None:
        """The log is cut only if the shard was still ours once its copy was whole, so no later copy is cut with it."""
        snapshots, checkpoint = self._store.snapshots(held.number), self._store.checkpoints(held.number).load()
        try:
            start = snapshots.write(checkpoint) if checkpoint else 0
            if checkpoint and held.checkpoints.owned():
                snapshots.drop_before(start, checkpoint.header.offset)
                logger.info("Made a snapshot.", extra={"shard": held.number, "offset": checkpoint.header.offset})
        except ColdcastError as error:
            logger.warning("The shard log was not cut. %s", error, extra={"shard": held.number})

    async def _give_up(self, partition: TP, held: AssignedShard) -> None:
        if self.held.get(partition) is held:
            logger.warning("Another worker took the shard, or Redis lost it.", extra={"shard": held.number})
            del self.held[partition]
            await self._app.consumer.rejoin()


def _encode_next(
    held: AssignedShard, outputs: Iterator[Output], on_progress: Callable[[], None]
) -> tuple[Own, pl.DataFrame, Messages] | Stride | None:
    header = held.shard.header
    for output in outputs:
        if isinstance(output, Stride):
            return output
        topic, rows = output
        if rows.height and topic is Own.SHARDS:  # for other shards' logs
            return topic, rows, []
        if rows.height and tuple(rows.columns) == OUTPUTS[topic].key:
            return topic, rows, tombstones(topic, rows)
        if rows.height:
            return topic, rows, encode(topic, rows, version=header.version, time_zone=header.site.time_zone)
        on_progress()
    return None


def _save(held: AssignedShard) -> bool:
    return held.checkpoints.save(held.shard.header, held.shard.engine.snapshot())


def _covering(repeat: log.Republish | None, topic: Own, rows: pl.DataFrame) -> log.Republish | None:
    """Compaction keeps the last write, not the highest version: this is the record that would mend ours."""
    if topic is Own.WEEKS:
        return log.Republish(from_week=rows.select(week_of(pl.col("week").cast(pl.Int32)).min()).item())
    return repeat or (log.Republish() if topic is Own.SHARDS or OUTPUTS[topic].compacted else None)
