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
from typing import Any, NoReturn

import torch
from aiokafka import AIOKafkaProducer
from faust.types import TP

from coldcast.agents import metrics
from coldcast.agents.assigned import AssignedShards
from coldcast.agents.coordinator import WatermarkCoordinator
from coldcast.agents.driver import App, Batch, new_producer
from coldcast.agents.inbox import Inbox
from coldcast.agents.repartitioner import Repartitioner
from coldcast.agents.sender import Sender
from coldcast.agents.settings import WorkerSettings
from coldcast.agents.watchdog import Watchdog, check_topics
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Monitoring
from coldcast.engine.engine import Engine
from coldcast.models.registry import STARTER
from coldcast.transport import http
from coldcast.transport.log import SetModel, is_event_batch
from coldcast.transport.store import Store
from coldcast.transport.topics import Own, agree, ensure_topics

logger = logging.getLogger(__name__)
PORT = 8066
_STOP_S = 15
_LOADED_MODELS = 4


class Worker:
    def __init__(self, settings: WorkerSettings, store: Store, producer: AIOKafkaProducer) -> None:
        self._store, self._usable = store, lru_cache(_LOADED_MODELS)(store.registry.usable)
        self._app = App(settings, lambda: {partition: each.position for partition, each in self._inboxes().items()})
        self.watch = Watchdog(self._app)
        sender = Sender(producer, store.topics)
        self._intake = Repartitioner(self._app, store, sender)
        self._holdings = AssignedShards(self._app, store, sender, self._usable, self.watch.progress)
        self._timekeeper = WatermarkCoordinator(self._app, store, self._holdings)
        self._claimed = asyncio.Event()

        inputs = self._app.batches(*(topic.name for topic in store.topics.inputs.values()))
        self._app.agent(inputs, name="intake")(self._intake_agent)
        self._app.agent(self._app.batches(store.topics.own[Own.SHARDS].name), name="shard")(self._shard_agent)
        self._app.on_rebalance_complete.connect(self._on_rebalance)

    def ready(self) -> bool:
        return self._claimed.is_set() and not self._app.rebalancing and self.watch.healthy()

    async def run(self, stop: asyncio.Event) -> None:
        await self._app.start()
        with self._store.registry.notifications() as wait:
            timers = [
                self._every(0.2, self._intake.work),
                self._every(0.05, self._holdings.work),
                self._every(0.1, self._timekeeper.tick),
                self._every(0, lambda: self._follow_registry(wait)),
                self._every(5, self._check),
                self._every(60, lambda: asyncio.to_thread(check_topics, self._store.servers, self._store.topics)),
            ]
            while not (stop.is_set() or self._app.crashed):
                await asyncio.sleep(0.1)
            if self._app.crash_reason:
                fail(self._app.crash_reason)
            # Whatever is cut short here is done again by the next owner.
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_S):
                    await self._intake.work()
                    await self._holdings.work(everything=True)
            for timer in timers:
                timer.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._app.consumer.leave(), 3)
            logger.info("Stopped.")
            os._exit(0)

    async def _intake_agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            await _or_fail(self._deliver(batch))
            await _or_fail(self._intake.work(only_if_full=True))

    async def _shard_agent(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            await _or_fail(self._deliver(batch))
            if held := self._holdings.held.get(batch.partition):
                held.urgent |= not all(is_event_batch(record.value) for record in batch.records)
            if self._holdings.full():
                await _or_fail(self._holdings.work())

    async def _deliver(self, batch: Batch) -> None:
        inbox = self._inboxes().get(batch.partition)
        if inbox and not inbox.put(batch):
            await self._app.consumer.perform_seek()

    def _inboxes(self) -> dict[TP, Inbox]:
        return self._intake.inboxes | {partition: held.inbox for partition, held in self._holdings.held.items()}

    async def _on_rebalance(self, *sender: Any, **signal: Any) -> None:
        assigned = self._app.consumer.assignment()
        await _or_fail(self._intake.claim(assigned))
        await _or_fail(self._holdings.claim(assigned))
        self._claimed.set()

    async def _follow_registry(self, wait: Callable[[float], object]) -> None:
        """The new model loads beside the old one, which serves until each shard's log reaches the swap."""
        manifest = await asyncio.to_thread(self._store.registry.manifest)
        if await asyncio.to_thread(self._usable, manifest.live):
            await self._holdings.ask(SetModel(model=manifest.live))
        promoted = {version.name: version.promoted for version in manifest.versions}
        age = (datetime.now(UTC) - promoted[manifest.live]).total_seconds() if manifest.live != STARTER else 0
        metrics.MODEL_AGE.set(age)
        await asyncio.to_thread(wait, 1)

    async def _check(self) -> None:
        await self._intake.remind()
        done = self._intake.done() | {partition: held.saved for partition, held in self._holdings.held.items()}
        if (behind_s := await self.watch.check(done, self._holdings.held.values())) is not None:
            shards = [held.number for held in self._holdings.held.values()]
            await asyncio.to_thread(self._store.heartbeats.write, shards, behind_s)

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


def fail(error: BaseException) -> NoReturn:
    foreseen = isinstance(error, ColdcastError)
    logger.critical("%s", error if foreseen else repr(error), exc_info=None if foreseen else error)
    os._exit(1)


def run(settings: WorkerSettings, monitoring: Monitoring) -> None:
    servers, site = settings.servers, settings.site
    Engine(site)  # refuses bad settings before anything is written
    torch.set_num_threads(1)  # its threads spin against those of other workers; more cores take more workers
    agree(servers, ensure_topics(servers), site.time_zone)
    store = Store(servers)

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        producer = new_producer(servers)
        await producer.start()
        worker = Worker(settings, store, producer)
        http.serve(http.monitoring(healthy=worker.watch.healthy, ready=worker.ready), monitoring.http, usual_port=PORT)
        worker.watch.guard(fail)
        # Records come by the hundred thousand and hold no cycles, so looking for any is wasted work.
        gc.freeze()
        gc.set_threshold(500_000, 10, 10)
        await worker.run(stop)

    asyncio.run(_or_fail(main()))
