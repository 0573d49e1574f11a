"""The one engine behind `replay`, `backtest` and the live service.

Events go in through `apply` in any order, and only `advance` moves time. The `take_` methods give the rows that
changed since they were last called. Nothing here pools across SKUs, so any split of the SKUs over several
engines gives the same rows as one engine would.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.calendar import day_marks
from coldcast.domain.events import REJECTED, Kind
from coldcast.domain.settings import Site
from coldcast.domain.time import date_of, day_of, week_of
from coldcast.domain.watermark import Watermark
from coldcast.engine import outlook
from coldcast.engine.demand.lines import Lines, reject
from coldcast.engine.demand.lost_sales import LostSales
from coldcast.engine.demand.weeks import KEPT_WEEKS, Weeks
from coldcast.engine.forecasts import Forecasts
from coldcast.engine.inventory.balances import HourlyBalances
from coldcast.engine.parts import Parts, Saved
from coldcast.engine.reference.catalog import KEY, Catalog, Due
from coldcast.engine.reference.promotions import Promotions
from coldcast.engine.track_record import Errors
from coldcast.imputation.online import STALE_HOURS
from coldcast.models.history import History
from coldcast.planning.settings import Buying

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

_USUAL_BUYING = Buying()
_ROWS_AT_ONCE = 2_000_000  # bounds the working memory


class Engine:
    def __init__(self, site: Site, saved: Saved | None = None, *, max_series: int = 2**32) -> None:
        """`saved` holds the latest of each part that `parts` has given."""
        day_marks(site, date_of(0), 0)  # refuses a bad country or event date now, not at the first forecast
        saved = saved or {}
        self.site, self._max_series = site, max_series
        self.watermark = msgspec.json.decode(saved["clock"].item(), type=Watermark) if saved else Watermark()
        self.catalog, self.weeks, self.promotions = Catalog(saved), Weeks(saved), Promotions(saved)
        self.lines = Lines(site.zone, self.catalog, self._last_week, saved)
        self.losses = LostSales(self.catalog, self.weeks, self._today, saved)
        self.stock = HourlyBalances(site.zone, self.catalog, self.lines.journals, self.losses.read, saved)
        self.forecasts = Forecasts(site, self.catalog, self.weeks, self.promotions, saved)
        self._outlook_due = Due(self.catalog)

    @property
    def complete_weeks(self) -> range:
        return self.watermark.complete_weeks(self.site.zone)

    def apply(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        """Take a batch of events. Returns those that are too old or of one series too many, as rejected rows."""
        rejected = [REJECTED.to_frame()]
        for piece in events.iter_slices(_ROWS_AT_ONCE):
            if "time" in piece and len(self.catalog) + piece.height > self._max_series:
                surplus = pl.lit(self.catalog.surplus(piece, self._max_series))
                piece, beyond = reject(
                    kind, piece, surplus, f"its shard is at the limit of {self._max_series:,} series"
                )
                rejected.append(beyond)
            rejected.append(self._apply(kind, piece))
        return pl.concat(rejected)

    def advance(self, watermark: Watermark) -> Iterator[pl.DataFrame]:
        """Move time on; exhaust the iterator to do so. It yields `balances` rows that settle on the way."""
        watermark, was_at = self.watermark.merge(watermark), (self._today, self.stock.closed_at)
        was_stock_week = self._stock_week
        if watermark.balances:
            yield from self.stock.close(watermark.balances)
        if self._stock_week != was_stock_week:
            self.lines.forget_receipts(self._stock_week)
        was_complete, was_last = self.complete_weeks, self._last_week
        self.watermark = watermark
        self.losses.advance(self._today, watermark.outages)
        if was_at != (self._today, self.stock.closed_at):
            self._outlook_due.add()
        if (complete := self.complete_weeks) != was_complete:
            self.weeks.outdate(was_complete.stop if was_complete and complete.start == was_complete.start else 0)
            self._outdate()
        if self._last_week != was_last:
            self.weeks.outdate(was_last + 1)
            self.promotions.forget(before_week=self._last_week - 2 * KEPT_WEEKS)
        if watermark.first_order and (complete.start, self._last_week) != (was_complete.start, was_last):
            self.lines.advance(complete.start - 1, self._last_week)

    def repeat(self, *, from_week: int | None = None) -> None:
        """Have the next takes give every forecast and outlook again, and the weeks from `from_week` on."""
        self._outdate()
        if from_week is not None:
            self.weeks.outdate(from_week)

    def take_balances(self) -> pl.DataFrame:
        return self.stock.take_rows()

    def take_weeks(self) -> pl.DataFrame:
        self._settle()
        expired = [week for week in self.lines.sealed() if week < self.complete_weeks.stop - KEPT_WEEKS]
        rows = self.weeks.take_rows(complete=self.complete_weeks, last_week=self._last_week)
        self.weeks.forget(expired)
        self.losses.forget(before=max(expired, default=0) + 1)
        return self.catalog.series[rows["series"]].hstack(rows.drop("series"))

    def take_forecasts(self, model: "Forecaster") -> pl.DataFrame:
        """Forecasts from the last complete week, of the SKUs whose inputs changed."""
        self._settle()
        return self.forecasts.take(model, self.watermark)

    def take_outlook(self, model: "Forecaster", buying: Buying = _USUAL_BUYING) -> pl.DataFrame:
        """Every row changes when an hour or a day closes; between those, only the rows that late events touch."""
        return outlook.rows(self, model, self._outlook_due.take(self.started()), buying)

    def started(self) -> Index:
        """The series that have a complete week, with their demand brought up to date."""
        self._settle()
        return self.weeks.started(self.complete_weeks)

    def history(self) -> History | None:
        """Every series that has a complete week, or None if none has."""
        series = self.started()
        return self.forecasts.history(series, self.watermark) if len(series) else None

    def waiting(self) -> pl.DataFrame:
        """The warehouse and SKU of series that have orders but no complete week, and so no forecast."""
        return self.catalog.series[np.setdiff1d(self.weeks.ordered(), self.started())].sort(KEY)

    def errors(self) -> Errors:
        """Of the forecasts one week ahead, as first taken, over the weeks on record."""
        self._settle()
        by_week = list(self.forecasts.record.errors(self.complete_weeks).values())
        return Errors(*np.reshape(by_week, (-1, len(Errors._fields))).sum(0).tolist())

    def parts(self) -> Parts:
        """The state, once the changed rows have been taken."""
        self._settle()
        parts: Parts = {"clock": pl.DataFrame({"json": [msgspec.json.encode(self.watermark)]})}
        for each in (self.catalog, self.lines, self.weeks, self.losses, self.promotions, self.stock):
            parts |= each.parts()
        return parts | self.forecasts.record.parts()

    @property
    def _last_week(self) -> int:
        return self.watermark.last_week(self.site.zone)

    @property
    def _stock_week(self) -> int:
        return week_of(day_of(self.stock.closed_at, self.site.zone))

    @property
    def _today(self) -> int:
        return self.watermark.today(self.site.zone)

    def _apply(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        rejected = REJECTED.to_frame()
        if events.is_empty():
            return rejected
        if kind in self.lines.journals:
            entries, rejected = self.lines.add(kind, events)
            if not entries.is_empty():
                self._enter(kind, entries)
        elif kind is Kind.BALANCES:
            events, rejected = reject(
                kind, events, self.stock.too_old(), f"too old: over {STALE_HOURS // 24} days late"
            )
            self._outlook_due.add(self.stock.add(events.with_columns(series=self.catalog.number(events))))
        elif kind is Kind.PROMOTIONS:
            self.promotions.add(events)
            self._outdate(self.catalog.of_skus(events["sku"]))
        elif kind is Kind.PRODUCTS:
            self.catalog.describe(kind, events)
            self._outlook_due.add(self.catalog.of_skus(events["sku"]))
        else:
            self.catalog.describe(kind, events)
            self.stock.place_warehouses()
        return rejected

    def _enter(self, kind: Kind, entries: pl.DataFrame) -> None:
        series = entries["series"].to_numpy()
        if kind is Kind.ORDERS:
            for (week,), own in entries.drop("id", "time", "revision").partition_by("week", as_dict=True).items():
                self.weeks.add(week, own)
                self.losses.add(week, own)
            self._outdate(series[entries["week"].to_numpy() < self.complete_weeks.stop])
            self._outlook_due.add(series[entries["day"].to_numpy() < self._today])
        else:
            held = (entries["time"] <= self.stock.closed_at) | (entries["day"] < self._today)
            self._outlook_due.add(series[held.to_numpy()])

    def _settle(self) -> None:
        if self.watermark.weekly:  # such totals do not say when custom comes, so no loss can be put on an hour or a day
            return
        for week, series in self.losses.settle():
            if week < self.complete_weeks.stop:
                self._outdate(series)
            else:
                self._outlook_due.add(series)

    def _outdate(self, series: Index | None = None) -> None:
        self.forecasts.outdate(series)
        self._outlook_due.add(series)
