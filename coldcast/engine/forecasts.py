"""The latest forecast of every series, as the model gives it, made again when its inputs change."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.calendar import day_marks, festivals
from coldcast.domain.settings import Site
from coldcast.domain.time import date_of, day_of, monday_of, week_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.by_week import padded
from coldcast.engine.demand.history import DemandHistory
from coldcast.engine.demand.weeks import KEPT_WEEKS
from coldcast.engine.invalidation import DirtySets, Result
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.promotions import Promotions
from coldcast.models.history import Distribution, History, hashed
from coldcast.models.spec import DAILY, WEEKLY
from coldcast.planning.days import Days, days_ahead, last_week_again

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

_SERIES_AT_ONCE = 2_000  # bounds the memory of a History


class _Latest:
    """A Distribution with a row for each series. It is not stored, as it can be made again."""

    def __init__(self, result: Result, catalog: Catalog, dirty: DirtySets) -> None:
        self._result, self._catalog, self._dirty = result, catalog, dirty
        self._model, self._made, self._arrays = "", np.zeros(0, bool), dict[str, NDArray[Any]]()

    def read(self, series: Index, among: Index, model: str, make: Callable[[Index], Distribution]) -> Distribution:
        """What is stale is made again, together with its SKU's other warehouses `among` these."""
        made, skus = self._made_by(model), self._catalog.sku_numbers()
        among = among[np.isin(skus[among], skus[series])]
        unmade = among[np.isin(skus[among], skus[among[~made[among]]])]
        stale = np.union1d(self._dirty.take(self._result, among), unmade)
        batch = np.searchsorted(np.sort(skus[stale]), skus[stale]) // _SERIES_AT_ONCE
        for rows in (stale[batch == number] for number in np.unique(batch)):
            self.put(rows, model, make(rows))
        return Distribution(**self._arrays).select(series)

    def put(self, series: Index, model: str, found: Distribution) -> None:
        for name, values in vars(found).items():
            self._arrays[name] = padded(self._arrays.get(name, values[:0]), len(self._catalog), 0)
            self._arrays[name][series] = values
        self._made_by(model)[series] = True
        self._dirty.take(self._result, series)

    def _made_by(self, model: str) -> Mask:
        self._made = padded(self._made if model == self._model else np.zeros(0, bool), len(self._catalog), False)
        self._model = model
        return self._made


class Forecasts:
    def __init__(
        self,
        site: Site,
        catalog: Catalog,
        history: DemandHistory,
        promotions: Promotions,
        dirty: DirtySets,
    ) -> None:
        self._site, self._catalog, self._history, self._promotions = site, catalog, history, promotions
        self._by_week = _Latest(Result.COMPUTED_FORECAST, catalog, dirty)
        self._by_day = _Latest(Result.COMPUTED_DAYS, catalog, dirty)

    def begun(self, watermark: Watermark) -> Index:
        """The series that have a complete week, or a sale on a day of the open week that is over."""
        today, started = watermark.today(self._site.zone), self._started(watermark)
        week = week_of(today)
        new = np.setdiff1d(self._history.started(range(week, week + 1)), started)
        if watermark.weekly or not (today and len(new)):
            return started
        sold = self._history.demand(new, range(week - 1, week + 1)).reshape(len(new), -1)
        return np.union1d(started, new[(sold[:, : today - monday_of(week - 1)] > 0).any(axis=1)])

    def history(self, series: Index, watermark: Watermark) -> History:
        """Until a week is complete, the one before the open week stands in."""
        today, items = watermark.today(self._site.zone), self._catalog.series[series]
        week = week_of(today)
        weeks = watermark.complete_weeks(self._site.zone)[-KEPT_WEEKS:] or range(week - 1, week)
        span = range(weeks.start, weeks.stop + WEEKLY.horizons)
        first_week, days = date_of(monday_of(span.start)), range(monday_of(span.start), monday_of(span.stop))
        sales: dict[str, Any] = self._history.sales(series, weeks)
        open_days = self._history.demand(series, range(week, week + 1))[:, 0, : today - monday_of(week)]
        if watermark.weekly:
            sales["days"][:], open_days[:] = np.nan, np.nan
        elif watermark.weekly_until:
            sales["days"][:, : max(week_of(day_of(watermark.weekly_until, self._site.zone)) - weeks.start, 0)] = np.nan
        return History(
            first_week=first_week,
            sku=np.unique(self._catalog.sku_numbers()[series], return_inverse=True)[1],
            names=hashed(items.iter_rows()),
            open_days=open_days,
            closed=self._history.closed(series, days, today=today).reshape(len(series), -1, 7),
            calendar=day_marks(self._site, first_week, len(days)).reshape(len(span), 7, -1),
            festival=festivals(self._site, first_week, len(days)).reshape(-1, 7),
            **sales,
            **self._promotions.plan(items, span),
        )

    def latest(self, model: "Forecaster", series: Index, watermark: Watermark) -> Distribution:
        """The baseline of all the model's weeks. It is 0 for a series that has no complete week."""
        started = self._started(watermark)
        found, known = Distribution.nothing(len(series), WEEKLY.horizons), np.isin(series, started)
        if not known.any():
            return found

        def make(rows: Index) -> Distribution:
            history = self.history(rows, watermark)
            weeks, days = model.weeks_and_days(history)
            if days and not history.day % 7:
                self._by_day.put(rows, model.name, days)
            return weeks

        return found.with_rows(known, self._by_week.read(series[known], started, model.name, make))

    def days(self, model: "Forecaster", series: Index, watermark: Watermark, count: int) -> Days:
        """The baseline of any series, for so many days from the first that is not over. 0 if it has never sold."""
        today, weeks = watermark.today(self._site.zone), self.latest(model, series, watermark)
        weekday = today - monday_of(week_of(today))
        if watermark.weekly:
            return days_ahead(weeks, None, weekday, count)
        started, begun = self._started(watermark), self.begun(watermark)

        def make(rows: Index) -> Distribution:
            return model.days(
                self.history(rows, watermark), self.latest(model, rows, watermark), np.isin(rows, started)
            )

        days, known = Distribution.nothing(len(series), DAILY.horizons), np.isin(series, begun)
        if known.any():
            days = days.with_rows(known, self._by_day.read(series[known], begun, model.name, make))
        new = ~np.isin(series, started)
        return days_ahead(
            weeks.with_rows(new, last_week_again(days.select(new), WEEKLY.horizons)), days, weekday, count
        )

    def _started(self, watermark: Watermark) -> Index:
        return self._history.started(watermark.complete_weeks(self._site.zone))
