"""Demand from today on, as planning needs it: the daily forecast while it lasts, and then the weekly one spread out."""

from dataclasses import dataclass, replace

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import Distribution
from coldcast.planning.ratio import ratio

LOW_MIDDLE_HIGH = [0, 4, 8]  # q10, q50 and q90 among the quantiles
_Q10_TO_Q90 = 2.563  # in standard deviations


@dataclass(frozen=True, kw_only=True)
class Days:
    """A day's demand is its share of that of a period, which is the day itself or its week."""

    mean: Array  # (series, days)
    periods: Distribution  # the forecast days, and then the weeks
    period: Index  # (days,); the one that each day is part of
    steps: Index  # (days, 2); the first step of the periods' dependence that it spans, and the one after its last
    unevenness: Array  # (series,); from 0, where a week's days keep to their shares, to 1, where they fall at random
    weekly: Mask  # (days,); whether the period is a week
    weekday: int  # of the first day

    def select(self, rows: Index | slice) -> "Days":
        return replace(self, mean=self.mean[rows], periods=self.periods.select(rows), unevenness=self.unevenness[rows])


def last_week_again(days: Distribution, weeks: int) -> Distribution:
    """Weeks for an item that is too new to have any: each like the last seven days, with their errors as one."""
    mean, knots = (each[:, -7:].sum(axis=1, keepdims=True).repeat(weeks, axis=1) for each in (days.mean, days.knots))
    return replace(days, mean=mean, knots=knots)


def days_ahead(weeks: Distribution, days: Distribution | None, weekday: int, count: int) -> Days:
    """`count` days from this weekday of the first of the weeks. Beyond the last week, it is carried on.

    `days` is None for weekly totals, whose weekdays are taken to be alike.
    """
    day, near = np.arange(count), days.mean.shape[1] if days else 0
    week = (weekday + day) // 7
    known = np.minimum(week, weeks.mean.shape[1] - 1)
    # With half of a week's variance due to its days' own noise, a day's squared variation is 3 times the week's.
    variation = ratio(weeks.quantiles[:, 0, -1] - weeks.quantiles[:, 0, 0], _Q10_TO_Q90 * weeks.mean[:, 0])
    mean, periods, steps = weeks.mean[:, known] / 7, weeks, np.column_stack([week, week + 1])
    if days:
        usual = np.median(days.mean.reshape(len(mean), -1, 7), axis=1) + 1e-12  # no one holiday shapes later weeks
        mean = mean * (usual / usual.mean(axis=1, keepdims=True))[:, day % 7]
        mean[:, :near] = days.mean[:, :count]
        both = {name: np.hstack([vars(days)[name], vars(weeks)[name]]) for name in ("mean", "knots")}
        periods = replace(days, mean=both["mean"], knots=both["knots"])
        steps = np.where(day[:, None] < near, day[:, None] + [0, 1], 7 * steps - weekday)
    return Days(
        mean=mean,
        periods=periods,
        period=np.where(day < near, day, near + known),
        steps=steps,
        unevenness=np.minimum(2 * variation, 1),
        weekly=day >= near,
        weekday=weekday,
    )
