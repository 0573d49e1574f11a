"""Splits weekly forecasts into days, and corrects them by the days that are already over.

The item's own weekdays and its promotion days give the split. Its level is followed by exponential smoothing, with
the gain that has lately predicted its next day best: a steady item keeps to the weekly forecast, and a restless one
follows its latest days. Until a day of the week is over, the days add up to the weekly forecast.
"""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import Forecast
from coldcast.planning.ratio import ratio

PAST_WEEKS = 12
LOW_MIDDLE_HIGH = [0, 4, 8]  # q10, q50 and q90 among the quantiles
_Q10_TO_Q90 = 2.563  # in standard deviations
_USUAL_LIFT = 1.4  # stands for three days of promotion that the item has not had
_GAINS = np.array([0.04, 0.12, 0.25, 0.45, 0.7])
_FADING_PER_DAY = 0.95  # of past errors, and of what the latest days say about later ones


@dataclass(frozen=True, kw_only=True)
class Days:
    """Demand from today on. All are (series, days)."""

    mean: Array
    level_variance: Array  # of the error that the days share
    noise_variance: Array  # of each day's own

    def select(self, rows: Index | slice) -> "Days":
        return Days(**{name: values[rows] for name, values in vars(self).items()})


def split(forecast: Forecast, past: Array, promoted: Mask, today: int, count: int) -> Days:
    """`past` is demand, (series, PAST_WEEKS and the first forecast week, 7), NaN where unknown or still to come.

    `promoted` is (series, PAST_WEEKS + horizons, 7), and `today` counts from the first forecast week's Monday.
    """
    lifted = np.where(promoted, _lift(past, promoted[:, : PAST_WEEKS + 1])[:, None, None], 1)
    factors = lifted * _weekdays((past / lifted[:, : PAST_WEEKS + 1])[:, :-1])[:, None]
    usual = forecast.mean / factors[:, PAST_WEEKS:].sum(axis=2)
    gain, level, dispersion = _follow(past, factors, usual[:, 0])

    ahead, days = np.arange(count), today + np.arange(count)
    week = np.minimum(days // 7, forecast.mean.shape[1] - 1)
    unseen = np.isnan(past[:, -1]).all(axis=1, keepdims=True)
    # What the last days say counts for less in a later week, which has a forecast of its own.
    fading = np.where(unseen, 0.7**days * (days < 7), _FADING_PER_DAY**ahead * 0.5 ** (days // 7))
    mean = np.maximum(usual[:, week] + (level - usual[:, 0])[:, None] * fading, 0)
    mean *= factors[:, PAST_WEEKS + week, days % 7]
    if today == 0:
        mean[:, :7] *= ratio(forecast.mean[:, 0], mean[:, :7].sum(axis=1))[:, None]

    # Where the days tell nothing, half of the weekly forecast's own variance is taken as theirs.
    spread = ((forecast.quantiles[:, 0, -1] - forecast.quantiles[:, 0, 0]) / _Q10_TO_Q90)[:, None] ** 2
    weekly = ratio(spread, forecast.mean[:, :1] ** 2) * mean**2
    known, error, gain = ~np.isnan(dispersion)[:, None], dispersion[:, None] * mean, gain[:, None]
    drifting = np.maximum(error * gain * (1 + gain * ahead / 2), np.minimum(weekly, mean**2 / 8) / 2)
    return Days(
        mean=mean,
        level_variance=np.where(known, drifting, weekly / 2),
        noise_variance=np.where(known, error * (1 - gain), 7 * weekly / 2),
    )


def _lift(past: Array, promoted: Mask) -> Array:
    """(series,); how many times its usual demand an item has sold on promotion."""
    on, off = promoted & ~np.isnan(past), ~promoted & ~np.isnan(past)
    usual = ratio(past.sum(axis=(1, 2), where=off), off.sum(axis=(1, 2), dtype=float))
    days, total = on.sum(axis=(1, 2)) * (usual > 0), ratio(past.sum(axis=(1, 2), where=on), usual)
    lift: Array = ((total + 3 * _USUAL_LIFT) / (days + 3)).clip(1, 10)
    return lift


def _weekdays(past: Array) -> Array:
    """(series, 7), with a mean of 1. Differences no larger than the noise are levelled."""
    past = np.where(np.isnan(past).any(axis=2, keepdims=True), 0, past)
    shares = ratio(past, past.mean(axis=2, keepdims=True)) - 1
    # A week in which the item came or went says little about weekdays.
    weights = (past > 0).sum(axis=2, keepdims=True) ** 3.0
    weights = ratio(weights, weights.sum(axis=1, keepdims=True))
    apart, one_in = (weights * shares).sum(axis=1), (weights**2).sum(axis=1)
    scatter = (weights * (shares - apart[:, None]) ** 2).sum(axis=1).mean(axis=1, keepdims=True)
    size = (apart**2).mean(axis=1, keepdims=True)
    noise = np.where(one_in < 0.6, ratio(scatter * one_in, 1 - one_in), size + 0.1)
    signal = np.maximum(size - 1.5 * noise, 0.01)
    factors: Array = 1 + apart * signal / (signal + noise)
    return factors


def _follow(past: Array, factors: Array, forecast: Array) -> tuple[Array, Array, Array]:
    """The gain, the level now, and a day's error variance per unit of demand (NaN if unknown). All (series,)."""
    level, errors = np.zeros((2, len(_GAINS), len(past)))
    sold, count, steps = np.zeros((3, len(past)))
    for day, demand in enumerate(past.reshape(len(past), -1).T):
        if day == 7 * PAST_WEEKS:
            level = forecast + np.minimum(1.5 * _GAINS, 0.8)[:, None] * (level - forecast) * (steps > 0)
            steps += 1 / _GAINS[0]
        factor, seen = factors[:, day // 7, day % 7], ~np.isnan(demand)
        expected = level * factor
        miss = np.where(seen, demand - expected, 0)
        scored, fading = seen & (steps > 0), np.where(seen, _FADING_PER_DAY, 1)
        errors = errors * fading + miss**2 * scored
        sold = sold * fading + (expected[2] + miss[2] / 2) * scored
        count = count * fading + scored * (expected[2] + miss[2] > 0)
        steps += seen
        level = np.maximum(
            level + np.maximum(_GAINS[:, None], ratio(seen * 1.0, steps)) * miss / np.maximum(factor, 1), 0
        )
    weights = ((errors.min(axis=0) + 1e-12) / (errors + 1e-12)) ** (count / 2)
    weights /= weights.sum(axis=0)
    dispersion = ratio((weights * errors).sum(axis=0), sold)
    return _GAINS @ weights, (weights * level).sum(axis=0), np.where(sold > 0, dispersion, np.nan)
