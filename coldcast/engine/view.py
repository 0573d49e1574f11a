"""What may be read of an engine, for the report, the totals and the tuner. Nothing here changes what it stores."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.outputs import KEY
from coldcast.domain.time import days_of
from coldcast.engine import days, outlook, weekly
from coldcast.engine.causes import causes
from coldcast.engine.holders import Holders
from coldcast.engine.inventory.stock import stock
from coldcast.engine.track_record import Errors
from coldcast.models.history import Forecast, History
from coldcast.planning.outlook import Position
from coldcast.planning.settings import Buying

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster


class View:
    """Series are numbered from 0 up to `count`. The queries that are passed on are described where they are defined."""

    def __init__(self, state: Holders) -> None:
        self._state, self.site, self.watermark = state, state.site, state.watermark
        self.count, self.complete_weeks, self.today = len(state.catalog), state.complete_weeks, outlook.today(state)
        self.described = state.catalog.described
        self.sold, self.demand, self.published = state.weeks.sold, state.weeks.demand, state.record.published
        self.rows = {kind: rows.frame for kind, rows in state.rows.items()}
        self.closed_at, self.ever_read = state.balances.closed_at, state.balances.ever_read
        self.recent_hours, self.open_purchases = state.balances.recent, state.receipts.open_purchases

    @property
    def outage_days(self) -> pl.DataFrame:
        """The `warehouse` and `day` of each past day that a warehouse has not reported."""
        return self._state.lost_sales.outages.frame.filter(pl.col("day") < self._state.today)

    def unreported(self, series: Index, weeks: range) -> Array:
        """(series,); the demand that stands in for the days of these weeks that its warehouse has not reported."""
        outages, where = self._state.lost_sales.outages, self._state.catalog.series["warehouse"].gather(series)
        down = outages.on(where, days_of(weeks)) | outages.beside(where, days_of(weeks))
        added = self.demand(series, weeks) - self.sold(series, weeks) if down.any() else 0
        return np.asarray(np.nansum(added * down, axis=(1, 2), dtype=float))

    def started(self) -> Index:
        """The series that have a complete week."""
        return self._state.history.started(self.complete_weeks)

    def waiting(self) -> pl.DataFrame:
        """The warehouse and SKU of series that have orders but no complete week, and so no forecast."""
        return self._state.catalog.series[np.setdiff1d(self._state.weeks.ordered(), self.started())].sort(KEY)

    def history(self) -> History | None:
        """Of every series that has a complete week, or None if none has."""
        series = self.started()
        return self._state.forecasts.history(series, self.watermark) if len(series) else None

    def promoted_share(self, series: Index, weeks: range) -> Array:
        """(series, weeks)."""
        return np.asarray(self._state.promotions.plan(self._state.catalog.series[series], weeks)["promoted"].mean(2))

    def forecast(self, model: "Forecaster", series: Index) -> Forecast:
        return weekly.forecast(self._state, model, series)

    def baseline(self, model: "Forecaster", series: Index) -> Forecast:
        return weekly.baseline(self._state, model, series)

    def days(self, model: "Forecaster", series: Index) -> Forecast:
        """The 28 days from the first whose orders are not all in."""
        return days.forecast(self._state, model, series)

    def plan(self, model: "Forecaster", series: Index, buying: Buying) -> outlook.Plan:
        return outlook.plan(self._state, model, series, buying)

    def causes(self, series: Index, days: range, counts: Index | None = None) -> pl.Series:
        return causes(self._state, series, days, counts)

    def latest_stock(self, series: Index) -> pl.DataFrame:
        """`on_hand`, `stock_time` and `source`, for when there is no outlook."""
        none = np.zeros(len(series))
        found, _ = stock(self._state, series, self.today, shelf_life=none + np.inf, spare_days=none)
        return found.select("on_hand", "stock_time", "source", "read_at")

    def position(self, model: "Forecaster", series: Index, buying: Buying) -> Position:
        return outlook.position(self._state, model, series, buying)

    def errors_by_week(self) -> dict[int, Errors]:
        """Of the forecasts one week ahead, as first taken, over the weeks on record."""
        return self._state.record.errors(self.complete_weeks)

    def errors(self) -> Errors:
        return Errors(*np.reshape([*self.errors_by_week().values()], (-1, len(Errors._fields))).sum(0).tolist())
