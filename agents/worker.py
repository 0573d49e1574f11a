"""The worker: two Faust agents that fill inboxes, and the timers that work through them.

Nothing tries to recover from an unforeseen fault. The process ends with nothing half-applied saved, and
whoever starts it again, or another worker, goes on from the checkpoints.
"""

import asyncio
import gc
import logging
import os
import signal
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import torch
from aiokafka import AIOKafkaProducer
from faust.types import TP
from redis.exceptions import NoPermissionError

from coldcast.agents import metrics
from coldcast.agents.assigned import AssignedShards
from coldcast.agents.coordinator import WatermarkCoordinator
from coldcast.agents.driver import App, Committed, new_producer
from coldcast.agents.exit import fail
from coldcast.agents.inbox import Batch, Inbox
from coldcast.agents.repartitioner import Repartitioner
from coldcast.agents.sender import Sender
from coldcast.agents.settings import WorkerSettings
from coldcast.agents.topic_guard import TopicGuard
from coldcast.agents.watchdog import Watchdog
from coldcast.domain.settings import Monitoring
from coldcast.engine.engine import Engine
from coldcast.models.registry import STARTER, Manifest
from coldcast.transport import http, kafka, preflight
from coldcast.transport.log import SetModel
from coldcast.transport.store import Store
from coldcast.transport.topics import Own, agree, ensure_topics

logger = logging.getLogger(__name__)
PORT = 8066
_STOP_S = 15
_LOADED_MODELS = 4


class Worker:
    def __init__(self, settings: WorkerSettings, store: Store, producer: AIOKafkaProducer, admin: Any) -> None:
        self._store, self._usable = store, lru_cache(_LOADED_MODELS)(store.registry.usable)
        self._app = App(settings, lambda: {partition: each.position for partition, each in self._inboxes().items()})
        self.watch = Watchdog(self._app)
        sender, self._guard = Sender(producer, store.topics), TopicGuard(admin, store.topics)
        self._repartitioner = Repartitioner(self._app, store, sender, self._guard)
        self._shards = AssignedShards(self._app, store, sender, self._usable, self.watch.progress)
        self._coordinator = WatermarkCoordinator(self._app, store, self._shards)
        self._claimed = asyncio.Event()
        self._committed: dict[TP, Committed] = {}

        inputs = self._app.batches(*(topic.name for topic in store.topics.inputs.values()))
        self._app.agent(inputs, name="repartitioner")(self._input_agent)
        self._app.agent(self._app.batches(store.topics.own[Own.SHARDS].name), name="shard")(self._shard_agent)
        self._app.on_rebalance_complete.connect(self._on_rebalance)

    def ready(self) -> bool:
        return self._claimed.is_set() and not self._app.rebalancing and self.watch.healthy()

    async def run(self, stop: asyncio.Event, wait: Callable[[float], object]) -> None:
        """`stop` is heard even while Kafka keeps the start waiting. `wait` waits for news of the models."""
        pause = self._app.settings.streaming.checkpoint_seconds
        timers = [
            asyncio.create_task(_or_fail(self._app.start())),
            self._every(pause / 10, self._repartitioner.tick),
            self._every(pause / 10, self._shards.work),
            self._every(pause / 2, self._coordinator.tick),
            self._every(0, lambda: self._follow_registry(wait)),
            self._every(5, self._check),
            self._every(10, self._guard.check),
        ]
        while not stop.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 1)
            if self._app.crash_reason:
                fail(self._app.crash_reason)
        if self._claimed.is_set():
            # Whatever is cut short here is done again by the next owner.
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_S):
                    await self._repartitioner.work()
                    await self._shards.work(everything=True)
                    await self._commit()
            for timer in timers:
                timer.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._app.consumer.leave(), 3)
        logger.info("Stopped.")
        os._exit(0)

    async def _input_agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            await _or_fail(self._deliver(batch))
            if self._repartitioner.full():
                await _or_fail(self._repartitioner.work())

    async def _shard_agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            await _or_fail(self._deliver(batch))
            if self._shards.full():
                await _or_fail(self._shards.work())

    async def _deliver(self, batch: Batch) -> None:
        inbox = self._inboxes().get(batch.partition)
        if inbox and not inbox.put(batch):
            await self._app.consumer.perform_seek()

    def _inboxes(self) -> dict[TP, Inbox]:
        return self._repartitioner.inboxes | {partition: held.inbox for partition, held in self._shards.held.items()}

    async def _on_rebalance(self, *sender: Any, **signal: Any) -> None:
        assigned = self._app.consumer.assignment()
        await _or_fail(self._repartitioner.claim(assigned))
        await _or_fail(self._shards.claim(assigned))
        self._claimed.set()

    async def _follow_registry(self, wait: Callable[[float], object]) -> None:
        """The new model loads beside the old one, which serves until each shard's log reaches the swap."""
        manifest, usable = await asyncio.to_thread(self._live_model)
        if usable:
            await self._shards.ask(SetModel(model=manifest.live))
        promoted = {version.name: version.promoted for version in manifest.versions}
        age = (datetime.now(UTC) - promoted[manifest.live]).total_seconds() if manifest.live != STARTER else 0
        metrics.MODEL_AGE.set(age)
        with suppress(NoPermissionError):  # a user with no channels gets no news, and looks every second
            await asyncio.to_thread(wait, 1)

    def _live_model(self) -> tuple[Manifest, bool]:
        manifest = self._store.registry.manifest()
        return manifest, self._usable(manifest.live) is not None

    async def _check(self) -> None:
        await self._repartitioner.remind()
        await self._commit()
        done = self._repartitioner.done() | self._shards.done()
        if (behind_s := await self.watch.check(done, self._shards.held.values())) is not None:
            shards = [held.number for held in self._shards.held.values()]
            await asyncio.to_thread(self._store.heartbeats.write, shards, behind_s)

    async def _commit(self) -> None:
        """Redis has every offset at once. Kafka's copies serve a rebuild and dashboards of lag, and may trail."""
        offsets = self._repartitioner.noted() | {tp: Committed(offset) for tp, offset in self._shards.done().items()}
        moved = {partition: each for partition, each in offsets.items() if self._committed.get(partition) != each}
        if moved and await self._app.consumer.commit_with_notes(moved):
            self._committed = offsets

    def _every(self, seconds: float, job: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def repeat() -> None:
            await self._claimed.wait()
            while True:
                await job()
                await asyncio.sleep(seconds)

        return asyncio.create_task(_or_fail(repeat()))


async def _or_fail(work: Awaitable[None]) -> None:
    """Faust would restart a failed agent and go on without its batch."""
    try:
        await work
    except Exception as error:
        fail(error)


def run(settings: WorkerSettings, monitoring: Monitoring) -> None:
    servers, site = settings.servers, settings.site
    Engine(site)  # refuses bad settings before anything is written
    torch.set_num_threads(1)  # its threads spin against those of other workers; more cores take more workers
    topics = ensure_topics(servers)
    preflight.check(servers, topics)
    agree(servers, topics, site.time_zone)
    store = Store(servers)

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        producer = new_producer(servers)
        await producer.start()
        worker = Worker(settings, store, producer, admin)
        http.serve(http.monitoring(healthy=worker.watch.healthy, ready=worker.ready), monitoring.http, usual_port=PORT)
        worker.watch.guard(fail)
        # Records come by the hundred thousand and hold no cycles, so looking for any is wasted work.
        gc.freeze()
        gc.set_threshold(500_000, 10, 10)
        with store.registry.notifications() as wait:
            await worker.run(stop, wait)

    with kafka.admin(servers) as admin:
        asyncio.run(_or_fail(main()))
