"""Splits weekly forecasts into days, and corrects them by the days of this week that are already over.

The item's own weekdays give the split. A day is its forecast, plus a level that drifts, plus noise. The noise is
measured on recent days, what it leaves of the forecast's spread goes to the level, and a Kalman filter follows that.
"""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import HORIZONS, Forecast
from coldcast.planning.ratio import ratio

DAYS = 28  # planned ahead
PAST_WEEKS = 12
LOW_MIDDLE_HIGH = [0, 4, 8]  # q10, q50 and q90 among the quantiles
_Q10_TO_Q90 = 2.563  # in standard deviations
_FADING_PER_DAY = 0.93


@dataclass(frozen=True, kw_only=True)
class Days:
    """Demand from today on. All are (series, DAYS)."""

    mean: Array
    level_variance: Array  # of the error that the days share
    noise_variance: Array  # of each day's own

    def select(self, rows: Index | slice) -> "Days":
        return Days(**{name: values[rows] for name, values in vars(self).items()})


def split(forecast: Forecast, past: Array, today: int) -> Days:
    """`past` is demand, (series, PAST_WEEKS and the first forecast week, 7), NaN where unknown or still to come.

    `today` counts from the first forecast week's Monday.
    """
    seen, past = ~np.isnan(past), np.nan_to_num(past)
    weekday = _weekdays(past[:, :-1], seen[:, :-1])
    spread = ((forecast.quantiles[:, 0, -1] - forecast.quantiles[:, 0, 0]) / _Q10_TO_Q90) ** 2
    daily = forecast.mean / 7
    noise = _noise(past, seen, weekday, daily[:, 0], unknown=spread / 14)
    # A walk that starts with this variance and doubles it in three days has about twice it as a week's mean.
    variance = np.maximum(spread - 7 * noise, spread / 4) / 49 / 2
    drift, level = variance / 3, daily[:, 0]
    for day in range(7):
        factor = weekday[:, day] * seen[:, -1, day]
        gain = ratio(variance, variance * factor + noise) * (factor > 0)
        level = level + gain * (past[:, -1, day] - level * factor)
        variance = variance * (1 - gain * factor) + drift * (day < today)

    ahead, days = np.arange(DAYS), today + np.arange(DAYS)
    factor = weekday[:, days % 7]
    correction = (level - daily[:, 0])[:, None] * 0.97**ahead
    mean = np.maximum(daily[:, np.minimum(days // 7, HORIZONS - 1)] + correction, 0) * factor
    return Days(
        mean=mean,
        level_variance=(variance[:, None] + drift[:, None] * (ahead + max(today - 7, 0))) * factor**2,
        noise_variance=mean * ratio(noise, np.maximum(level, daily[:, 0] / 2))[:, None],
    )


def _weekdays(past: Array, seen: Mask) -> Array:
    """(series, 7), with a mean of 1. Differences no larger than the noise are levelled."""
    whole = seen.all(axis=2, keepdims=True)
    shares = ratio(past, past.mean(axis=2, keepdims=True)) * whole
    weeks = shares.any(axis=2, keepdims=True)
    count = weeks.sum(axis=1).astype(float)
    apart = ratio(((shares - 1) * weeks).sum(axis=1), count)
    scatter = ratio((((shares - 1 - apart[:, None]) * weeks) ** 2).sum(axis=1).mean(axis=1, keepdims=True), count - 1)
    noise = ratio(np.where(count > 1, scatter, 0.25), count)
    signal = np.maximum((apart**2).mean(axis=1, keepdims=True) - noise, 0.01)
    factors: Array = 1 + apart * signal / (signal + noise)
    return factors


def _noise(past: Array, seen: Mask, weekday: Array, level: Array, *, unknown: Array) -> Array:
    """The variance of a day at this level, from how each recent day differs from the one before it."""
    count = len(past)
    factor = np.tile(weekday, past.shape[1])
    past, seen = past.reshape(count, -1), seen.reshape(count, -1)
    weights = (seen[:, 1:] & seen[:, :-1]) * _FADING_PER_DAY ** np.arange(past.shape[1] - 2, -1, -1)
    pair, share = past[:, 1:] + past[:, :-1], ratio(factor[:, 1:], factor[:, 1:] + factor[:, :-1])
    misses, sold = (weights * (past[:, 1:] - share * pair) ** 2).sum(axis=1), (weights * pair).sum(axis=1)
    return np.where(sold > 0, 4 * ratio(misses, sold) * level, unknown)
