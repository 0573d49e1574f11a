"""Moves the shards' watermarks, but never past the present or past an event that is still on its way.

The sources' progress says how far the routed events reach. Before that time goes into the shard logs, all that the
input topics hold by then must have been routed too. A quiet partition holds nothing, so it delays nothing;
one that lags holds the watermark until it has caught up, so none of its events is late.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from time import time

import polars as pl
from aiokafka.errors import KafkaError
from faust.types import TP
from msgspec.structs import replace

from coldcast.agents import metrics
from coldcast.agents.assigned import AssignedShards
from coldcast.agents.driver import App
from coldcast.domain.events import Kind
from coldcast.domain.outages import WINDOW_DAYS, with_outages
from coldcast.domain.strays import lone_days
from coldcast.domain.time import QUARTER, SECOND, day_of, start_of
from coldcast.domain.watermark import Watermark
from coldcast.transport.log import Advance
from coldcast.transport.progress import SourceProgress
from coldcast.transport.store import Store

logger = logging.getLogger(__name__)
_LINGER_S = 0.3  # for a backfill's sends to other partitions to land


def reached(progress: Iterable[SourceProgress], *, now: int, grace: int) -> Watermark:
    """Wall time moves on only a feed that has been live. A paused backfill just waits."""
    watermark = Watermark()
    for each in (each for each in progress if each.live or each.watermark != Watermark()):
        watermark = watermark.merge(each.watermark)
        if each.live:
            wall = now - grace
            watermark = watermark.merge(
                Watermark(balances=wall) if each.kind is Kind.BALANCES else Watermark(orders=wall)
            )
    orders, balances = (each and min(each, now) // QUARTER * QUARTER for each in (watermark.orders, watermark.balances))
    return replace(watermark, orders=orders, balances=balances)


class WatermarkCoordinator:
    def __init__(self, app: App, store: Store, shards: AssignedShards) -> None:
        self._app, self._store, self._shards = app, store, shards
        self._site, self._grace = app.settings.site, app.settings.grace
        self._sources = {TP(*partition): source.id for partition, source in store.topics.sources().items()}
        self._unreported: set[str] = set()
        self._advance: Advance | None = None
        self._made_from: tuple[Watermark, object] | None = None

    async def tick(self) -> None:
        store = self._store
        progress, days = await asyncio.to_thread(lambda: (store.progress.read().values(), store.order_days.version()))
        watermark = reached(progress, now=int(time()) * SECOND, grace=self._grace)
        if watermark == Watermark():
            return
        if (awaiting := self._shards.awaiting_watermark()) or (watermark, days) != self._made_from:
            with suppress(KafkaError):  # the next tick tries again
                # A live feed has its grace, and `publish` sends its end marker only once all is sent.
                if any(each.last_time and not each.live for each in progress):
                    await asyncio.sleep(_LINGER_S)
                await self._wait_for_routing()
                live = any(each.live for each in progress if each.kind is Kind.ORDERS)
                self._advance = Advance(watermark=await asyncio.to_thread(self._by_order_days, watermark, live))
                self._made_from = watermark, days
                for held in awaiting:
                    held.asked.pop(Advance, None)
                    held.awaits_watermark = False
        if self._advance:
            await self._shards.ask(self._advance)

    async def _wait_for_routing(self) -> None:
        ends = await self._app.consumer.end_offsets(self._sources)
        while True:
            progress = await asyncio.to_thread(self._store.progress.read)
            offsets = {source: each.offset for source, each in progress.items()}
            if all(offsets.get(self._sources[partition], 0) >= end for partition, end in ends.items()):
                return
            await asyncio.sleep(0.1)

    def _by_order_days(self, watermark: Watermark, live: bool) -> Watermark:
        """With the outages, and with a first order that is no stray."""
        if not (watermark.first_order and watermark.orders):
            return watermark
        zone, order_days = self._site.zone, self._store.order_days
        calendar = pl.DataFrame({"day": order_days.calendar()}, {"day": pl.Int32}).with_columns(len=1)
        lone = set(lone_days(calendar))
        if (first := day_of(watermark.first_order, zone)) in lone:
            later = (day for day in calendar["day"] if day > first and day not in lone)
            watermark = replace(watermark, first_order=start_of(next(later, first), zone))
        today = watermark.today(zone)
        watermark = with_outages(watermark, order_days.read(since=today - WINDOW_DAYS), self._site, live=live)
        unreported = {each.warehouse for each in watermark.past_outages(zone) if each.last_day == today - 1}
        for warehouse in unreported - self._unreported:
            logger.warning("A warehouse's order feed has stopped.", extra={"warehouse": warehouse})
        self._unreported = unreported
        metrics.show_unreported(unreported)
        return watermark
