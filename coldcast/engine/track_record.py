"""The track record: forecasts of the coming week as they were first published, beside what then happened."""

from typing import NamedTuple, Self

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.engine.by_week import ByWeek
from coldcast.engine.demand.weeks import Weeks
from coldcast.models.history import Forecast
from coldcast.planning.days import LOW_MIDDLE_HIGH
from coldcast.state.store import StateStore

RECORD_WEEKS = 26


class Errors(NamedTuple):
    """Sums over the scored weeks and series. An error over `actual` is a WAPE."""

    forecast: float  # absolute error of the median
    last_week: float  # absolute error of "same as last week"
    actual: float
    four_weeks: float  # absolute error of the mean of the last four weeks
    excess: float  # of the median over the actual; over `actual` it is the bias
    covered: float  # how many actuals lay from q10 to q90
    scored: float  # out of how many
    baseline: float  # absolute error of the model's own median, before what the planner knew

    @classmethod
    def of(cls, *, actual: Array, forecast: Array, baseline: Array, last_week: Array, four_weeks: Array) -> Self:
        """`forecast` is (rows, LOW_MIDDLE_HIGH), and the others are (rows,)."""
        low, middle, high = forecast.T
        return cls(
            forecast=float(abs(middle - actual).sum()),
            last_week=float(abs(last_week - actual).sum()),
            actual=float(actual.sum()),
            four_weeks=float(abs(four_weeks - actual).sum()),
            excess=float((middle - actual).sum()),
            covered=float(((low <= actual) & (actual <= high)).sum()),
            scored=float(len(actual)),
            baseline=float(abs(baseline - actual).sum()),
        )


class TrackRecord:
    def __init__(self, weeks: Weeks, store: StateStore) -> None:
        self._weeks = weeks
        self._published = ByWeek("published", store, len(LOW_MIDDLE_HIGH), np.float32, np.nan)
        self._baseline = ByWeek("baseline", store, 1, np.float32, np.nan)  # its median, where that differs

    def add(self, series: Index, week: int, *, baseline: Forecast, final: Forecast, early: bool) -> None:
        """Late orders or a new model change nothing. A planner does, while it is `early`: the week's first day."""
        values, own = final.quantiles[:, 0, LOW_MIDDLE_HIGH], baseline.quantiles[:, 0, LOW_MIDDLE_HIGH[1]]
        was_adjusted = ~np.isnan(self._baseline.read(series, range(week, week + 1))[:, 0, 0])
        adjusted, count = ~np.isclose(values[:, 1], own), int(series.max()) + 1
        new = np.isnan(self.published(series, range(week, week + 1))[:, 0, 0]) | (early & (adjusted | was_adjusted))
        if new.any():
            self._published.edit(week, count)[series[new]] = values[new]
        if (new & (adjusted | was_adjusted)).any():
            self._baseline.edit(week, count)[series[new], 0] = np.where(adjusted, own, np.nan)[new]
        for each in (self._published, self._baseline):
            each.forget(before=week - RECORD_WEEKS)

    def published(self, series: Index, weeks: range) -> Array:
        """(series, weeks, LOW_MIDDLE_HIGH); NaN where there was none."""
        return self._published.read(series, weeks)

    def errors(self, complete: range) -> dict[int, Errors]:
        """For each complete week that was forecast."""
        series, scored = self._weeks.started(complete), {}
        for week in sorted(week for week in self._published.weeks if week in complete):
            forecast = self.published(series, range(week, week + 1))[:, 0]
            rows, weeks = ~np.isnan(forecast[:, 0]), range(max(week - 4, complete.start), week + 1)
            demand = self._weeks.demand(series[rows], weeks).sum(axis=-1, dtype=float)
            own = self._baseline.read(series[rows], range(week, week + 1))[:, 0, 0]
            scored[week] = Errors.of(
                actual=demand[:, -1],
                forecast=forecast[rows],
                baseline=np.where(np.isnan(own), forecast[rows, 1], own),
                last_week=demand[:, -2],
                four_weeks=np.nanmean(demand[:, :-1], axis=1),
            )
        return scored
