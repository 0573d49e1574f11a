"""Watches that the worker is getting on, and ends one that only looks alive."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from threading import Thread
from time import monotonic, sleep

from aiokafka.errors import KafkaError
from faust.types import TP

from coldcast.agents import metrics
from coldcast.agents.assigned import AssignedShard
from coldcast.agents.driver import App
from coldcast.domain.errors import ColdcastError
from coldcast.domain.time import SECOND

UNWELL_S, DEAD_S = 30, 180


class Watchdog:
    def __init__(self, app: App) -> None:
        self._app = app
        self._progressed = monotonic()
        self._waiting: dict[tuple[TP, int], float] = {}  # since when a partition has stood at an offset with work to do
        self._caught_up = monotonic()  # all that Kafka held then is saved
        self._goal: tuple[float, Mapping[TP, int]] = self._caught_up, {}  # the next such moment, and the ends at it

    def progress(self) -> None:
        self._progressed = monotonic()

    def healthy(self) -> bool:
        return monotonic() - self._progressed < UNWELL_S

    def guard(self, fail: Callable[[BaseException], None]) -> None:
        """On a thread, so that it works when the event loop does not."""

        def wait() -> None:
            idle, seen = 0, self._progressed
            while idle < DEAD_S:  # counting sleeps, not time, lets a process that was frozen go on
                sleep(1)
                idle, seen = idle + 1 if seen == self._progressed else 0, self._progressed
            fail(ColdcastError(f"The worker got nowhere for {DEAD_S} s; check Kafka and Redis, and start it again."))

        Thread(target=wait, daemon=True).start()

    async def check(self, done: Mapping[TP, int], held: Iterable[AssignedShard]) -> float | None:
        """Progress is that every partition has either moved or has nothing left. `done` is how far each is saved.

        Returns how many seconds the saved state is behind Kafka, or None if Kafka cannot say.
        """
        _show(held)
        if self._app.rebalancing:
            return None
        with suppress(KafkaError, TimeoutError):
            ends = await asyncio.wait_for(self._app.consumer.end_offsets(self._app.consumer.assignment()), UNWELL_S)
            metrics.LAG.clear()
            for partition, end in ends.items():
                metrics.LAG.labels(*partition).set(max(0, end - done.get(partition, 0)))
            now = monotonic()
            behind = [(tp, done.get(tp, 0)) for tp, end in ends.items() if done.get(tp, 0) < end]
            self._waiting = {each: self._waiting.get(each, now) for each in behind}
            self._progressed = max(self._progressed, min(self._waiting.values(), default=now))
            if now - self._progressed > UNWELL_S / 2:
                await self._app.consumer.perform_seek()  # in case Faust dropped a partition's last batch
            return self._behind_s(done, ends, now)
        return None

    def _behind_s(self, done: Mapping[TP, int], ends: Mapping[TP, int], now: float) -> float:
        """A busy worker is never at the ends, so this asks whether it has passed those of an earlier check."""
        for at, wanted in (self._goal, (now, ends)):
            if all(done.get(tp, 0) >= end for tp, end in wanted.items() if tp in ends):
                self._caught_up, self._goal = at, (now, ends)
        return now - self._caught_up


def _show(shards: Iterable[AssignedShard]) -> None:
    for gauge in (metrics.WATERMARK, metrics.MODEL, metrics.ERROR, metrics.DEMAND):
        gauge.clear()
    for held in shards:
        watermark, errors = held.shard.engine.watermark, held.shard.errors
        metrics.ERROR.labels(held.number, "forecast").set(errors.forecast)
        metrics.ERROR.labels(held.number, "last_week").set(errors.last_week)
        metrics.DEMAND.labels(held.number).set(errors.actual)
        metrics.MODEL.labels(held.number, held.shard.header.model).set(1)
        for feed, instant in (("orders", watermark.orders), ("balances", watermark.balances)):
            if instant:
                metrics.WATERMARK.labels(held.number, feed).set(instant / SECOND)
