"""Every holder of a shard's state, wired to the others and registered with one store."""

import msgspec
import polars as pl

from coldcast.domain.inputs import INPUTS, Kind, Shape
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.demand.history import DemandHistory
from coldcast.engine.demand.lines import Lines
from coldcast.engine.demand.lost_sales import LostSales
from coldcast.engine.demand.weeks import Weeks
from coldcast.engine.forecasts import Forecasts
from coldcast.engine.invalidation import DirtySets
from coldcast.engine.inventory.balances import HourlyBalances
from coldcast.engine.inventory.receipts import Receipts
from coldcast.engine.overlay import Overlay
from coldcast.engine.pending import Pending
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.promotions import Promotions
from coldcast.engine.reference.received import Received
from coldcast.engine.reference.rows import KeyedRows
from coldcast.engine.track_record import TrackRecord
from coldcast.state.store import StateStore


class Holders:
    def __init__(self, site: Site, store: StateStore) -> None:
        self.site = site
        self._watermark = store.value("clock", _as_part(Watermark()))
        self.watermark = msgspec.json.decode(self._watermark.value.item(), type=Watermark)
        self.rows = {kind: KeyedRows(kind, store) for kind in Kind if INPUTS[kind].shape is Shape.KEYED}
        self.catalog, self.received = Catalog(self.rows, store), Received(store)
        self.promotions = Promotions(self.rows, self.received)
        self.dirty, self.weeks = DirtySets(self.catalog), Weeks(store)
        self.lines = Lines(site.zone, self.weeks, self.last_week, store)
        self.lost_sales = LostSales(self.catalog, self.weeks, self.today, store)
        self.balances = HourlyBalances(site.zone, self.catalog, self.lines.journals, self.lost_sales.read, store)
        self.receipts = Receipts(self.lines.journals[Kind.RECEIPTS], self.rows[Kind.PURCHASES], self.catalog)
        self.history = DemandHistory(self.rows, self.catalog, self.weeks, store)
        self.overlay = Overlay(self.rows, self.catalog, self.weeks, self.history, self.received)
        self.forecasts = Forecasts(site, self.catalog, self.history, self.promotions, self.dirty)
        self.record = TrackRecord(self.weeks, store)
        self.pending = Pending(store)
        store.check_claimed()
        self.balances.restore()

    def move_to(self, watermark: Watermark) -> None:
        self.watermark, self._watermark.value = watermark, _as_part(watermark)

    @property
    def complete_weeks(self) -> range:
        return self.watermark.complete_weeks(self.site.zone)

    @property
    def last_week(self) -> int:
        return self.watermark.last_week(self.site.zone)

    @property
    def today(self) -> int:
        return self.watermark.today(self.site.zone)


def _as_part(watermark: Watermark) -> pl.DataFrame:
    return pl.DataFrame({"json": [msgspec.json.encode(watermark)]})
