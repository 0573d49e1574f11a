"""The intake: it moves events from the input topics to the shard log, and only then notes how far it is."""

import asyncio
from datetime import UTC, datetime

import msgspec
import polars as pl
from faust.types import TP

from coldcast.agents import metrics
from coldcast.agents.driver import App
from coldcast.agents.inbox import Inbox
from coldcast.agents.routing import Routed, Router
from coldcast.agents.sender import Sender
from coldcast.domain.formats import decode
from coldcast.transport.encoding import encode
from coldcast.transport.order_days import members
from coldcast.transport.progress import SourceProgress
from coldcast.transport.store import Store
from coldcast.transport.topics import Own

_FULL_BYTES = 6 * 2**20
_DAYS_REMEMBERED = 10_000


class Repartitioner:
    def __init__(self, app: App, store: Store, sender: Sender) -> None:
        self._app, self._store, self._sender = app, store, sender
        self._router = Router(app.settings, shards=len(store.shards))
        self._sources = store.topics.sources()
        self._lock = asyncio.Lock()
        self._marks: dict[TP, SourceProgress] = {}
        self._days_sent: set[bytes] = set()
        self.inboxes: dict[TP, Inbox] = {}

    async def claim(self, assigned: set[TP]) -> None:
        """Go on from the mark in Redis, or from its copy in Kafka's committed offsets, or from the start."""
        partitions = [partition for partition in assigned if partition in self._sources]
        async with self._lock:
            self.inboxes, self._marks = {}, {}
            starts = await self._app.consumer.start_offsets(partitions)
            notes = await self._app.consumer.committed_notes(partitions)
            stored = await asyncio.to_thread(self._store.marks.read)
            for partition in partitions:
                source = self._sources[partition]
                known = [stored[source.id]] if source.id in stored else []
                known += [decode(notes[partition], SourceProgress)] if partition in notes else []
                mark = max(known, key=lambda each: each.offset, default=SourceProgress(kind=source.kind, offset=0))
                if not known or self._app.settings.streaming.skip_lost_events:
                    mark = msgspec.structs.replace(mark, offset=max(mark.offset, starts[partition]))
                self._marks[partition] = mark
            await self._save(self._marks)
            self.inboxes = {partition: Inbox(mark.offset) for partition, mark in self._marks.items()}

    async def work(self, *, only_if_full: bool = False) -> None:
        if only_if_full and sum(inbox.size for inbox in self.inboxes.values()) < _FULL_BYTES:
            return
        async with self._lock:
            routed, marks, now = Routed(), {}, datetime.now(UTC)
            for partition, inbox in self.inboxes.items():
                if inbox.since:
                    records, end = inbox.take()
                    mark = msgspec.structs.replace(self._marks[partition], offset=end)
                    source = self._sources[partition]
                    marks[partition] = await asyncio.to_thread(self._router.route, source, records, mark, now, routed)
            if not marks:
                return
            await self._sender.append(routed.batches)
            if routed.rejected and (rejected := pl.concat(routed.rejected)).height:
                messages = encode(Own.REJECTED, rejected, version=pl.col("row"))
                await self._sender.send(Own.REJECTED, 0, messages)
                metrics.REJECTED.inc(rejected.height)
            days = members(routed.order_days)
            await self._sender.send(Own.ORDER_DAYS, 0, ((day, b"") for day in days - self._days_sent))
            await asyncio.to_thread(self._store.order_days.add, days)
            self._days_sent = days if len(self._days_sent) > _DAYS_REMEMBERED else self._days_sent | days
            await self._save(marks)
            self._marks |= marks
            metrics.EVENTS.inc(routed.events)

    def done(self) -> dict[TP, int]:
        return {partition: mark.offset for partition, mark in self._marks.items()}

    async def remind(self) -> None:
        """Redis may have lost our marks, and no watermark moves without them."""
        await self._write(self._marks)

    async def _write(self, marks: dict[TP, SourceProgress]) -> None:
        await asyncio.to_thread(self._store.marks.write, {self._sources[tp].id: mark for tp, mark in marks.items()})

    async def _save(self, marks: dict[TP, SourceProgress]) -> None:
        await self._write(marks)
        await self._app.consumer.commit_noted(
            {partition: (mark.offset, msgspec.json.encode(mark).decode()) for partition, mark in marks.items()}
        )
