"""Moves events from the input topics to the shard log, and only then notes how far it is."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import Any

import msgspec
import polars as pl
from faust.types import TP
from msgspec.structs import replace

from coldcast.agents import metrics
from coldcast.agents.computing import compute
from coldcast.agents.driver import App, Committed
from coldcast.agents.inbox import Inbox
from coldcast.agents.routing import Routed, Router
from coldcast.agents.sender import Sender
from coldcast.agents.topic_guard import TopicGuard
from coldcast.domain.formats import decode
from coldcast.domain.time import SECOND
from coldcast.reading.messages import Message
from coldcast.transport.order_days import OrderDay, OrderHours, flat, member
from coldcast.transport.progress import SourceProgress
from coldcast.transport.rewinds import resume_after_rewind
from coldcast.transport.spellings import Spellings
from coldcast.transport.store import Store
from coldcast.transport.topics import Own

logger = logging.getLogger(__name__)
_FULL_BYTES = 4 * 2**20  # as fetched, which may be compressed
_DAYS_REMEMBERED = 10_000
_SKEW_WARNINGS_APART = 600 * SECOND


class Repartitioner:
    def __init__(self, app: App, store: Store, sender: Sender, guard: TopicGuard) -> None:
        self._app, self._store, self._sender, self._guard = app, store, sender, guard
        self._router = Router(app.settings, shards=len(store.shards), respell=Spellings(store.servers).changes)
        self._sources = store.topics.sources()
        self._lock = asyncio.Lock()
        self._progress: dict[TP, SourceProgress] = {}
        self._hours_sent: dict[OrderDay, int] = {}
        self._routed_at, self._warned_at = 0.0, 0
        self.inboxes: dict[TP, Inbox] = {}

    async def claim(self, assigned: set[TP]) -> None:
        """Go on from the progress in Redis, or from its copy in Kafka's committed offsets, or from the start."""
        partitions, consumer = [each for each in assigned if each in self._sources], self._app.consumer
        async with self._lock:
            self.inboxes, self._progress = {}, {}
            await self._guard.check()
            starts, ends = await consumer.start_offsets(partitions), await consumer.end_offsets(partitions)
            committed = await consumer.committed_with_notes(partitions)
            stored, claimed = await asyncio.to_thread(self._store.progress.read), {}
            for each in partitions:
                known = stored.get(self._sources[each].id)
                claimed[each] = await self._resume(each, known, committed.get(each), starts[each], ends[each])
            await self._save(claimed)
            await consumer.commit_with_notes(self.noted())
            self.inboxes = {partition: Inbox(each.offset) for partition, each in claimed.items()}

    def full(self) -> bool:
        return sum(inbox.size for inbox in self.inboxes.values()) >= _FULL_BYTES

    async def tick(self) -> None:
        """What comes after a pause goes on at once, and what follows it waits to make a batch."""
        if monotonic() - self._routed_at >= self._app.settings.streaming.checkpoint_seconds:
            await self.work()

    async def work(self) -> None:
        async with self._lock:
            taken = {partition: inbox.take() for partition, inbox in self.inboxes.items() if inbox.waiting}
            if not taken:
                return
            self._routed_at = monotonic()
            # A fetch names its topic, so only a look at the id after it shows that the records are of the one we know.
            await self._guard.check({partition.topic for partition in taken})
            routed, progress = await compute(lambda: self._route(taken))
            await self._sender.append(routed.records)
            if routed.rejected:
                await self._sender.reject(pl.concat(routed.rejected))
            if routed.replaced:
                await self._vacate(routed.vacated)
            await self._note_hours(routed.order_hours)
            self._report_skew(progress)
            await self._save(progress)
            metrics.EVENTS.inc(routed.events)

    def done(self) -> dict[TP, int]:
        return {partition: each.offset for partition, each in self._progress.items()}

    def noted(self) -> dict[TP, Committed]:
        """The progress, for Kafka to keep a copy of."""
        return {tp: Committed(each.offset, msgspec.json.encode(each).decode()) for tp, each in self._progress.items()}

    async def remind(self) -> None:
        """Redis may have lost our progress, and no watermark moves without it."""
        await self._write(self._progress)

    async def _resume(
        self, partition: TP, stored: SourceProgress | None, committed: Committed | None, start: int, end: int
    ) -> SourceProgress:
        source = self._sources[partition]
        noted = decode(committed.note, SourceProgress) if committed and committed.note else None
        # A note that does not name this topic may be of an earlier one. What is routed again counts once.
        noted = noted if noted and noted.source == source.id else None
        known = [each for each in (stored, noted) if each]
        fresh = SourceProgress(kind=source.kind, offset=start)
        progress = replace(max(known, key=lambda each: (each.rewinds, each.offset), default=fresh), source=source.id)
        sure = noted.offset if noted else start
        place: Any = {"offset": progress.offset, "last": progress.last, "committed": sure, "end": end}
        if (
            offset := await asyncio.to_thread(resume_after_rewind, self._store.servers, partition, **place)
        ) is not None:
            logger.warning("Kafka has gone back in time.", extra={"source": source.name, "offset": offset})
            progress = replace(progress, rewinds=progress.rewinds + 1, offset=offset, last=None)
            days = await asyncio.to_thread(self._store.order_days.read, since=0)
            await self._note_hours(flat(days))
        skip = self._app.settings.streaming.skip_lost_events
        return replace(progress, offset=max(progress.offset, start)) if skip else progress

    def _route(
        self, taken: dict[TP, tuple[Iterator[Sequence[Message]], int]]
    ) -> tuple[Routed, dict[TP, SourceProgress]]:
        routed, progress, now = Routed(), {}, datetime.now(UTC)
        for partition, (parts, end) in taken.items():
            before = replace(self._progress[partition], offset=end)
            progress[partition] = self._router.route(self._sources[partition], parts, before, now, routed)
        self._router.finish(routed)
        return routed, progress

    async def _vacate(self, days: set[OrderDay]) -> None:
        """Another worker may be doing so at its own marker, so what we have sent counts for nothing now."""
        self._hours_sent = {}
        await self._sender.send(Own.ORDER_DAYS, 0, ((member(day), None) for day in days))
        await asyncio.to_thread(self._store.order_days.remove, days)

    async def _note_hours(self, hours: OrderHours) -> None:
        if new := {day: own for day, own in hours.items() if own & ~self._hours_sent.get(day, 0) or not own}:
            new = await asyncio.to_thread(self._store.order_days.joined, new)
            await self._sender.send(Own.ORDER_DAYS, 0, ((member(day), b"%d" % own) for day, own in new.items()))
            await asyncio.to_thread(self._store.order_days.add, new)
            self._hours_sent = new if len(self._hours_sent) > _DAYS_REMEMBERED else self._hours_sent | new

    def _report_skew(self, progress: dict[TP, SourceProgress]) -> None:
        for partition, each in progress.items():
            if (skew := each.skew) and skew != self._progress[partition].skew:
                metrics.SKEW.labels(each.kind).set(skew.ahead / SECOND)
                if skew.seen > self._warned_at + _SKEW_WARNINGS_APART:
                    logger.warning("Some %s", skew.told(each.kind))
                    self._warned_at = skew.seen

    async def _write(self, progress: dict[TP, SourceProgress]) -> None:
        await asyncio.to_thread(self._store.progress.write, {each.source: each for each in progress.values()})

    async def _save(self, progress: dict[TP, SourceProgress]) -> None:
        await self._write(progress)
        self._progress |= progress
