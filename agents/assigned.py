"""The shards that this worker holds: claim, apply, publish, and only then save."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

import polars as pl
from faust.types import TP

from coldcast.agents import metrics
from coldcast.agents.driver import App
from coldcast.agents.inbox import Inbox
from coldcast.agents.sender import Sender
from coldcast.agents.shard import Shard, Usable
from coldcast.domain.errors import ColdcastError
from coldcast.domain.time import week_of
from coldcast.transport import log
from coldcast.transport.checkpoints import Checkpoint, Checkpoints, Header
from coldcast.transport.encoding import encode
from coldcast.transport.store import Store
from coldcast.transport.topics import Own

logger = logging.getLogger(__name__)
_FULL_BYTES = 8 * 2**20


@dataclass
class AssignedShard:
    number: int
    shard: Shard
    checkpoints: Checkpoints
    inbox: Inbox
    saved: int  # the offset of its checkpoint
    asked: dict[type, log.LogRecord] = field(default_factory=dict)  # the last of each sort that we added to its log
    urgent: bool = False  # its inbox holds more than events
    checked: float = field(default_factory=monotonic)


class AssignedShards:
    def __init__(self, app: App, store: Store, sender: Sender, usable: Usable, on_progress: Callable[[], None]) -> None:
        self._app, self._store, self._sender, self._usable = app, store, sender, usable
        self._on_progress = on_progress
        self._topic = store.topics.own[Own.SHARDS]
        self._lock = asyncio.Lock()
        self.held: dict[TP, AssignedShard] = {}

    async def claim(self, assigned: set[TP]) -> None:
        """A shard that moves away is just dropped: its next owner does again whatever was not saved."""
        self.held = {partition: held for partition, held in self.held.items() if partition in assigned}
        async with self._lock:
            for partition in sorted(each for each in assigned if each.topic == self._topic.name):
                held = self.held.get(partition)
                if held is None or not (await asyncio.to_thread(held.checkpoints.claim)):
                    self.held[partition] = await self._load(partition.partition)
                    self._on_progress()
        logger.info("Claimed shards.", extra={"shards": sorted(held.number for held in self.held.values())})

    async def ask(self, record: log.Advance | log.SetModel) -> None:
        """Add a record to the log of each shard that we have not asked the same of."""
        shards = [held for held in self.held.values() if held.asked.get(type(record)) != record]
        await self._sender.append({held.number: [record] for held in shards})
        for held in shards:
            held.asked[type(record)] = record

    async def work(self, *, everything: bool = False) -> None:
        """Side by side, so that every shard's forecasts go out before any shard's bulkier rows."""

        async def step(partition: TP, held: AssignedShard) -> None:
            if not await self._step(partition, held):
                await self._give_up(partition, held)

        async with self._lock:
            await asyncio.gather(*(step(tp, held) for tp, held in self.held.items() if everything or self._due(held)))

    def full(self) -> bool:
        return any(held.inbox.size > _FULL_BYTES for held in self.held.values())

    def _due(self, held: AssignedShard) -> bool:
        waited = monotonic() - held.checked > self._app.settings.streaming.checkpoint_seconds
        return waited or held.urgent or held.inbox.size > _FULL_BYTES

    async def _load(self, number: int) -> AssignedShard:
        checkpoints = self._store.checkpoints(number)
        await asyncio.to_thread(checkpoints.claim)
        site, buying = self._app.settings.site, self._app.settings.buying
        empty = Checkpoint(Header(site=site, buying=buying, log=self._topic.id), {})
        checkpoint = await asyncio.to_thread(checkpoints.load) or empty
        header = checkpoint.header
        if header.log != self._topic.id:
            raise ColdcastError(
                "Redis holds the state of another Kafka's topics; use that Kafka, another Redis, or another --prefix."
            )
        if (header.site, header.buying) != (site, buying):
            header.site, header.buying = site, buying
            await self._sender.append({number: [log.Republish()]})
        shard = await asyncio.to_thread(Shard, checkpoint)
        return AssignedShard(number, shard, checkpoints, Inbox(header.offset), header.offset)

    async def _step(self, partition: TP, held: AssignedShard) -> bool:
        """Returns false if the shard turns out to be another's."""
        held.urgent, held.checked = False, monotonic()
        owned = await asyncio.to_thread(held.checkpoints.owned)
        if not (owned and held.inbox.since):
            return owned
        records, end = held.inbox.take()
        outputs = held.shard.step((log.decode(record.value) for record in records), end, self._usable)
        repeat = None
        while self.held.get(partition) is held and (output := await asyncio.to_thread(next, outputs, None)):
            topic, rows = output
            self._on_progress()
            if rows.height:
                zone = held.shard.header.site.time_zone
                messages = await asyncio.to_thread(encode, topic, rows, version=end, time_zone=zone)
                await self._sender.send(topic, held.number, messages)
                metrics.count_output(topic, rows)
                repeat = _covering(repeat, topic, rows)
        if self.held.get(partition) is held and await asyncio.to_thread(_save, held):
            held.saved = end
            if held.asked.get(log.SetModel) != log.SetModel(model=held.shard.header.model):
                held.asked.pop(log.SetModel, None)  # a worker that lost the shard may have got its word in after ours
            await self._app.consumer.commit_noted({partition: (end, "")})  # for dashboards of lag
            return True
        if repeat:
            await self._sender.append({held.number: [repeat]})
        return False

    async def _give_up(self, partition: TP, held: AssignedShard) -> None:
        if self.held.get(partition) is held:
            logger.warning("Another worker took the shard, or Redis lost it.", extra={"shard": held.number})
            del self.held[partition]
            await self._app.consumer.rejoin()


def _save(held: AssignedShard) -> bool:
    return held.checkpoints.save(held.shard.header, held.shard.engine.snapshot())


def _covering(repeat: log.Republish | None, topic: Own, rows: pl.DataFrame) -> log.Republish | None:
    """Compaction keeps the last write, not the highest version: this is the record that would mend ours."""
    if topic is Own.WEEKS:
        return log.Republish(from_week=rows.select(week_of(pl.col("week").cast(pl.Int32)).min()).item())
    return repeat or (log.Republish() if topic in (Own.FORECASTS, Own.DAYS, Own.OUTLOOK) else None)
