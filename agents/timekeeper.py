"""Moves the shards' clocks, but never past an event that is still on its way.

The marks say how far the routed events reach. Before that time goes into the shard logs, all that the input
topics hold by then must have been routed too. A quiet partition holds nothing, so it delays nothing;
one that lags holds the clock until it has caught up, so none of its events is late.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from time import time

from aiokafka.errors import KafkaError
from faust.types import TP
from msgspec.structs import replace

from coldcast.agents import metrics
from coldcast.agents.driver import App
from coldcast.agents.holdings import Holdings
from coldcast.agents.silence import WINDOW_DAYS, silences
from coldcast.domain.clock import QUARTER, SECOND, Clock, day_of
from coldcast.domain.events import Kind
from coldcast.transport.log import Advance
from coldcast.transport.marks import Mark
from coldcast.transport.store import Store

logger = logging.getLogger(__name__)
_SETTLE_S = 0.3  # for a backfill's sends to other partitions to land


def reached(marks: Iterable[Mark], *, wall: int) -> Clock:
    """Wall time moves on only a feed that has been live. A paused backfill just waits."""
    clock = Clock()
    for mark in marks:
        clock = clock.merge(mark.clock)
        if mark.live:
            clock = clock.merge(Clock(balances=wall) if mark.kind is Kind.BALANCES else Clock(orders=wall))
    orders, balances = (instant and instant - instant % QUARTER for instant in (clock.orders, clock.balances))
    return replace(clock, orders=orders, balances=balances)


class Timekeeper:
    def __init__(self, app: App, store: Store, holdings: Holdings) -> None:
        self._app, self._store, self._holdings = app, store, holdings
        self._site, self._grace = app.settings.site, app.settings.grace
        self._sources = {TP(*partition): source.id for partition, source in store.topics.sources().items()}
        self._silent: set[str] = set()
        self._advance = Advance(clock=Clock())

    async def tick(self) -> None:
        marks = await asyncio.to_thread(self._store.marks.read)
        clock = reached(marks.values(), wall=int(time()) * SECOND - self._grace)
        if clock == Clock():
            return
        if clock != replace(self._advance.clock, silences=()):
            with suppress(KafkaError):  # the next tick tries again
                # A live feed has its grace, and `publish` marks its end only once all is sent.
                if any(mark.last_time and not mark.live for mark in marks.values()):
                    await asyncio.sleep(_SETTLE_S)
                await self._wait_for_routing()
                live = any(mark.live for mark in marks.values() if mark.kind is Kind.ORDERS)
                self._advance = Advance(clock=await asyncio.to_thread(self._with_silences, clock) if live else clock)
        if self._advance.clock != Clock():
            await self._holdings.ask(self._advance)

    async def _wait_for_routing(self) -> None:
        ends = await self._app.consumer.end_offsets(self._sources)
        while True:
            offsets = {name: mark.offset for name, mark in (await asyncio.to_thread(self._store.marks.read)).items()}
            if all(offsets.get(self._sources[partition], 0) >= end for partition, end in ends.items()):
                return
            await asyncio.sleep(0.1)

    def _with_silences(self, clock: Clock) -> Clock:
        if clock.weekly or not clock.orders:
            return clock
        today = day_of(clock.orders, self._site.zone)
        found = silences(self._store.order_days.read(since=today - WINDOW_DAYS), today, self._site)
        silent = {each.warehouse for each in found if each.last_day == today - 1}
        for warehouse in silent - self._silent:
            logger.warning("A warehouse's order feed has stopped.", extra={"warehouse": warehouse})
        self._silent = silent
        metrics.show_silent(silent)
        return replace(clock, silences=found)
