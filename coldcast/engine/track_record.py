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

    @classmethod
    def of(cls, *, actual: Array, forecast: Array, last_week: Array, four_weeks: Array) -> Self:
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
        )


class TrackRecord:
    def __init__(self, weeks: Weeks, store: StateStore) -> None:
        self._weeks = weeks
        self._published = ByWeek("published", store, len(LOW_MIDDLE_HIGH), np.float32, np.nan)

    def add(self, series: Index, week: int, forecast: Forecast) -> None:
        """A later forecast of the same week, from late orders or a new model, changes nothing."""
        new = np.isnan(self._published.read(series, range(week, week + 1))[:, 0, 0])
        if new.any():
            values = forecast.quantiles[new, 0][:, LOW_MIDDLE_HIGH]
            self._published.edit(week, int(series.max()) + 1)[series[new]] = values
        self._published.forget(before=week - RECORD_WEEKS)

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
            scored[week] = Errors.of(
                actual=demand[:, -1],
                forecast=forecast[rows],
                last_week=demand[:, -2],
                four_weeks=np.nanmean(demand[:, :-1], axis=1),
            )
        return scored
