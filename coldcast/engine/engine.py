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
from coldcast.domain.clock import Clock, date_of, local_day, monday_of, week_of
from coldcast.domain.events import REJECTED, Kind
from coldcast.domain.settings import Site
from coldcast.engine.catalog import KEY, Catalog
from coldcast.engine.journal import MICRO, Journal
from coldcast.engine.parts import Parts, Saved
from coldcast.engine.promotions import Promotions
from coldcast.engine.stock import Stock
from coldcast.engine.weeks import Weeks
from coldcast.imputation.online import STALE_HOURS
from coldcast.models.history import HORIZONS, History

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

REVISABLE_WEEKS = 8  # after a week ends, or after its first line arrives if that is later
KEPT_WEEKS = 160
QUANTILES = [f"q{level}" for level in range(10, 100, 10)]
FORECASTS = pl.Schema(
    dict.fromkeys(KEY, pl.String)
    | {"origin": pl.Date, "horizon": pl.Int64, "week": pl.Date}
    | dict.fromkeys(["mean", *QUANTILES], pl.Float64)
    | {"model": pl.String}
)
_SERIES_AT_ONCE = 5_000  # bounds the memory of a History


class Engine:
    def __init__(self, site: Site, saved: Saved | None = None) -> None:
        """`saved` holds the latest of each part that `parts` has given."""
        day_marks(site, date_of(0), 0)  # refuses a bad country or event date now, not at the first forecast
        saved = saved or {}
        self.site = site
        self.catalog = Catalog(saved)
        self.clock = msgspec.convert(saved["clock"].row(0, named=True), Clock) if saved else Clock()
        self._opened: dict[int, int] = dict(saved["opened"].iter_rows()) if saved else {}
        self._journals = {kind: Journal(kind, saved) for kind in (Kind.ORDERS, Kind.RECEIPTS)}
        self._weeks, self._promotions = Weeks(saved), Promotions(saved)
        self._stock = Stock(site.zone, self.catalog, self._journals[Kind.ORDERS], self._journals[Kind.RECEIPTS], saved)
        self._outdated: set[str] | None = set()  # SKUs to forecast again; None for all

    @property
    def complete_weeks(self) -> range:
        return self.clock.complete_weeks(self.site.zone)

    def apply(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        """Take a batch of events. Returns those that are too old to count, as rejected rows."""
        if events.is_empty():
            return REJECTED.to_frame()
        if kind in self._journals:
            return self._apply_lines(kind, events)
        if kind is Kind.BALANCES:
            events, rejected = _reject(events, self._stock.too_old(), f"over {STALE_HOURS // 24} days late")
            self._stock.add(self.catalog.number(events))
            return rejected
        if kind is Kind.PROMOTIONS:
            self._promotions.add(events)
            self._outdate(events)
        else:
            self.catalog.describe(kind, events)
            if kind is Kind.WAREHOUSES:
                self._stock.place()
        return REJECTED.to_frame()

    def advance(self, clock: Clock) -> Iterator[pl.DataFrame]:
        """Move time on; exhaust the iterator to do so. It yields `balances` rows that settle on the way."""
        clock = self.clock.merge(clock)
        if clock.balances:
            yield from self._stock.close(clock.balances)
        was_complete, was_last = self.complete_weeks, self._last_week
        self.clock = clock
        complete = self.complete_weeks
        if complete != was_complete:
            self._weeks.mark(was_complete.stop if was_complete and complete.start == was_complete.start else 0)
            self._outdated = None
        if self._last_week != was_last:
            self._weeks.mark(was_last + 1)
            self._promotions.forget(before_week=self._last_week - 2 * KEPT_WEEKS)
            for journal in self._journals.values():
                journal.forget(self._sealed())

    def repeat(self, *, from_week: int | None = None) -> None:
        """Have the next takes give every forecast again, and the weeks from `from_week` on."""
        self._outdated = None
        if from_week is not None:
            self._weeks.mark(from_week)

    def take_balances(self) -> pl.DataFrame:
        return self._stock.take_rows()

    def take_weeks(self) -> pl.DataFrame:
        expired = [week for week in self._sealed() if week < self.complete_weeks.stop - KEPT_WEEKS]
        forgotten = [week for week in expired if week not in self._weeks]
        rows = self._weeks.take_rows(complete=self.complete_weeks, last_week=self._last_week, forgotten=forgotten)
        self._weeks.forget(expired)
        return self.catalog.series[rows["series"]].hstack(rows.drop("series")).with_columns(pl.col("smoothed").round(4))

    def take_forecasts(self, model: "Forecaster") -> pl.DataFrame:
        """Forecasts from the last complete week, of the SKUs whose inputs changed."""
        series = self._started()
        if self._outdated is not None:
            series = series[self.catalog.series["sku"].is_in(list(self._outdated)).to_numpy()[series]]
        self._outdated = set()
        group = self.catalog.sku_numbers()[series] // max(
            1, _SERIES_AT_ONCE * self._skus() // max(len(self.catalog), 1)
        )
        frames = [self._forecast(model, series[group == number]) for number in np.unique(group)]
        return pl.concat([FORECASTS.to_frame(), *frames])

    def history(self) -> History | None:
        """Every series that has a complete week, or None if none has."""
        series = self._started()
        return self._history(series) if len(series) else None

    def waiting(self) -> pl.DataFrame:
        """The warehouse and SKU of series that have orders but no complete week, and so no forecast."""
        return self.catalog.series[np.setdiff1d(self._weeks.ordered(), self._started())].sort(KEY)

    def parts(self) -> Parts:
        """The state, once the changed rows have been taken."""
        parts: Parts = {
            "clock": pl.DataFrame([msgspec.structs.asdict(self.clock)]),
            "opened": pl.DataFrame({"week": list(self._opened), "opened": list(self._opened.values())}),
        }
        for journal in self._journals.values():
            parts |= journal.parts()
        return parts | self.catalog.parts() | self._weeks.parts() | self._promotions.parts() | self._stock.parts()

    @property
    def _last_week(self) -> int:
        return self.clock.last_week(self.site.zone)

    def _skus(self) -> int:
        return self.catalog.series["sku"].n_unique()

    def _sealed(self) -> list[int]:
        """Weeks whose line ids are forgotten, so that a line sent again could count twice."""
        limit = self._last_week - REVISABLE_WEEKS
        return [week for week, opened in self._opened.items() if opened < limit]

    def _apply_lines(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        events = events.with_columns(day=local_day(self.site.zone)).with_columns(week=week_of(pl.col("day")))
        reason = f"its week was closed to changes after {REVISABLE_WEEKS} weeks"
        events, rejected = _reject(events, pl.col("week").is_in(self._sealed()), reason)
        if events.is_empty():
            return rejected
        for week in events["week"].unique():
            self._opened.setdefault(week, max(week, self._last_week))
        lines = self.catalog.number(events).drop(*KEY, "source", "row")
        lines = lines.with_columns(pl.col("time").dt.epoch("us"), (pl.col("quantity") * MICRO).round())
        entries = self._journals[kind].add(lines)
        if kind is Kind.ORDERS:
            self._weeks.add(entries)
            late = entries["series"].filter(entries["week"] < self.complete_weeks.stop)
            self._outdate(self.catalog.series[late.unique()])
        return rejected

    def _outdate(self, rows: pl.DataFrame) -> None:
        if self._outdated is not None:
            self._outdated.update(rows["sku"].unique())

    def _started(self) -> Index:
        complete = self.complete_weeks
        return np.flatnonzero(self._weeks.first < (complete.stop if complete else 0))

    def _history(self, series: Index) -> History:
        weeks = self.complete_weeks[-KEPT_WEEKS:]
        span = range(weeks.start, weeks.stop + HORIZONS)
        first_week = date_of(monday_of(weeks.start))
        sales = self._weeks.sales(series, weeks)
        if self.clock.weekly:
            sales["days"][:] = np.nan
        return History(
            first_week=first_week,
            sku=np.unique(self.catalog.sku_numbers()[series], return_inverse=True)[1],
            calendar=day_marks(self.site, first_week, 7 * len(span)).reshape(len(span), 7, -1),
            **sales,
            **self._promotions.plan(self.catalog.series[series], span),
        )

    def _forecast(self, model: "Forecaster", series: Index) -> pl.DataFrame:
        forecast = model.forecast(self._history(series))
        values = np.dstack([forecast.mean, forecast.quantiles]).astype(float).round(4)
        origin, horizon = monday_of(self.complete_weeks[-1]), np.tile(np.arange(1, HORIZONS + 1), len(series))
        columns = {
            "origin": origin,
            "horizon": horizon,
            "week": origin + 7 * horizon,
            **dict(zip(["mean", *QUANTILES], values.reshape(len(horizon), -1).T, strict=True)),
            "model": model.name,
        }
        return self.catalog.series[series.repeat(HORIZONS)].hstack(pl.DataFrame(columns)).cast(FORECASTS)


def _reject(events: pl.DataFrame, too_old: pl.Expr, reason: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    old = events.select(too_old).to_series()
    if not old.any():
        return events, REJECTED.to_frame()
    content = pl.struct(pl.exclude("source", "row", "day", "week", "timed")).struct.json_encode()
    rejected = events.filter(old).select("source", "row", reason=pl.lit(f"too old: {reason}"), content=content)
    return events.filter(~old), rejected.cast(REJECTED)
