"""Moves the shards' clocks, but never past an event that is still on its way.

The marks say how far the routed events reach. Before that time goes into the shard logs, all that the input
topics hold by then must have been routed too. A quiet partition holds nothing, so it delays nothing;
one that lags holds the watermark until it has caught up, so none of its events is late.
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
from coldcast.agents.assigned import AssignedShards
from coldcast.agents.driver import App
from coldcast.agents.outages import WINDOW_DAYS, outages
from coldcast.domain.events import Kind
from coldcast.domain.time import QUARTER, SECOND, day_of
from coldcast.domain.watermark import Watermark
from coldcast.transport.log import Advance
from coldcast.transport.progress import SourceProgress
from coldcast.transport.store import Store

logger = logging.getLogger(__name__)
_SETTLE_S = 0.3  # for a backfill's sends to other partitions to land


def reached(marks: Iterable[SourceProgress], *, wall: int) -> Watermark:
    """Wall time moves on only a feed that has been live. A paused backfill just waits."""
    watermark = Watermark()
    for mark in marks:
        watermark = watermark.merge(mark.watermark)
        if mark.live:
            watermark = watermark.merge(
                Watermark(balances=wall) if mark.kind is Kind.BALANCES else Watermark(orders=wall)
            )
    orders, balances = (instant and instant - instant % QUARTER for instant in (watermark.orders, watermark.balances))
    return replace(watermark, orders=orders, balances=balances)


class WatermarkCoordinator:
    def __init__(self, app: App, store: Store, holdings: AssignedShards) -> None:
        self._app, self._store, self._holdings = app, store, holdings
        self._site, self._grace = app.settings.site, app.settings.grace
        self._sources = {TP(*partition): source.id for partition, source in store.topics.sources().items()}
        self._silent: set[str] = set()
        self._advance = Advance(watermark=Watermark())

    async def tick(self) -> None:
        marks = await asyncio.to_thread(self._store.marks.read)
        watermark = reached(marks.values(), wall=int(time()) * SECOND - self._grace)
        if watermark == Watermark():
            return
        if watermark != replace(self._advance.watermark, outages=()):
            with suppress(KafkaError):  # the next tick tries again
                # A live feed has its grace, and `publish` marks its end only once all is sent.
                if any(mark.last_time and not mark.live for mark in marks.values()):
                    await asyncio.sleep(_SETTLE_S)
                await self._wait_for_routing()
                live = any(mark.live for mark in marks.values() if mark.kind is Kind.ORDERS)
                self._advance = Advance(
                    watermark=await asyncio.to_thread(self._with_silences, watermark) if live else watermark
                )
        if self._advance.watermark != Watermark():
            await self._holdings.ask(self._advance)

    async def _wait_for_routing(self) -> None:
        ends = await self._app.consumer.end_offsets(self._sources)
        while True:
            offsets = {name: mark.offset for name, mark in (await asyncio.to_thread(self._store.marks.read)).items()}
            if all(offsets.get(self._sources[partition], 0) >= end for partition, end in ends.items()):
                return
            await asyncio.sleep(0.1)

    def _with_silences(self, watermark: Watermark) -> Watermark:
        if watermark.weekly or not watermark.orders:
            return watermark
        today = day_of(watermark.orders, self._site.zone)
        found = outages(self._store.order_days.read(since=today - WINDOW_DAYS), today, self._site)
        silent = {each.warehouse for each in found if each.last_day == today - 1}
        for warehouse in silent - self._silent:
            logger.warning("A warehouse's order feed has stopped.", extra={"warehouse": warehouse})
        self._silent = silent
        metrics.show_silent(silent)
        return replace(watermark, outages=found)
