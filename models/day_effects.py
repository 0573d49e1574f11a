"""Takes daily demand apart: demand = level * weekday's factor * promotion's lift * what the calendar did.

Arrays have time first and series last, (weeks, 7, series), so that every sum runs across many series at once. Weeks
are counted back from the origin. Every effect is a ratio of weighted sums, shrunk toward none.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import convolve1d

from coldcast.domain.arrays import Array

TINY = np.float32(1e-9)
_USUAL_LIFT = 1.3  # stands for one day of promotion that the item has not had
_NEAR = np.array([1, 2, 3, 2, 1], np.float32) / 3  # the weights of the weeks around one


def decayed(values: Array, rate: float) -> Array:
    """sum(rate ** age * values) over the first axis, whose last place has the age 0."""
    return np.tensordot((rate ** np.arange(len(values))[::-1]).clip(1e-15).astype(np.float32), values, 1)


def nearby(days: Array) -> Array:
    """(weeks, series): the weighted sum of the days in and around each week."""
    return np.asarray(convolve1d(days.sum(axis=1), _NEAR, axis=0, mode="constant"))


@dataclass(frozen=True, kw_only=True)
class Effects:
    weekday: Array  # (3, 7, series); over the last few weeks, the last quarter and the last year
    lift: Array  # (2, series); lately, and ever
    factor: Array  # (weeks, 7, series); the weekday's times the lift
    level: Array  # (weeks, series)
    expected: Array  # (weeks, 7, series); 0 where unseen
    yardstick: Array  # (weeks, 1, series); divides a day, so that busy and quiet months count alike

    @classmethod
    def of(cls, sold: Array, seen: Array, promoted: Array, ordinary: Array) -> Self:
        """`sold` is 0 where unseen. `ordinary` is each day's weight, which is low around holidays."""
        weight = seen * ordinary
        counted = sold * ordinary
        rough = nearby(counted) / (nearby(weight) + TINY)
        yardstick = (rough + 0.2 * sold.sum(axis=(0, 1)) / (seen.sum(axis=(0, 1)) + TINY) + TINY)[:, None]
        off = 1 - np.float32(0.75) * promoted
        plain = weight * off / yardstick
        shape = (decayed(sold * plain, 0.97) + 0.3) / (decayed(plain * rough[:, None], 0.97) + 0.3)
        lift = _lift(counted, weight * shape, promoted, yardstick[:, 0])

        lifted = 1 + promoted * (lift[1] - 1)
        level = nearby(counted * off) / (nearby(weight * off * lifted * shape) + TINY)
        weekday = _weekdays(sold * plain, plain * lifted * level[:, None], shape, weight * off)
        factor = lifted * weekday[1]
        level = nearby(counted * off) / (nearby(weight * off * factor) + TINY)
        expected = level[:, None] * factor * seen
        return cls(weekday=weekday, lift=lift, factor=factor, level=level, expected=expected, yardstick=yardstick)


def _lift(sold: Array, exposure: Array, promoted: Array, yardstick: Array) -> Array:
    """The Mantel-Haenszel rate ratio of days on promotion to the others, with each week's neighbourhood a stratum."""
    if not promoted.any():
        return np.full((2, sold.shape[2]), _USUAL_LIFT, np.float32)
    sold_on, exposure_on, total = nearby(sold * promoted), nearby(exposure * promoted), nearby(exposure)
    sold_off, exposure_off = (nearby(sold) - sold_on).clip(0), (total - exposure_on).clip(0)
    weight = 1 / ((total + TINY) * yardstick)
    above, below = sold_on * exposure_off * weight, sold_off * exposure_on * weight
    lifts = [(decayed(above, rate) + _USUAL_LIFT) / (decayed(below, rate) + 1) for rate in (0.9, 0.99)]
    return np.stack(lifts).clip(0.5, 30)


def _weekdays(sold: Array, exposure: Array, shape: Array, weight: Array) -> Array:
    """Ratios of sold to exposure, shrunk toward 1 by signal / (signal + noise), as James and Stein would."""
    squares = decayed(((sold - exposure * shape) ** 2).sum(axis=1), 0.95)
    variance = (squares + 0.1) / (0.7 * decayed(weight.sum(axis=1), 0.95) + 1)
    factors = []
    for rate in (0.7, 0.92, 0.98):
        days = decayed(exposure, rate) + 1e-3
        raw = (decayed(sold, rate) + 1e-3) / days
        noise = variance / days * (1 / (1 + rate) if rate < 0.9 else 0.7)
        trust = days / days.sum(axis=0)
        raw /= (raw * trust).sum(axis=0) + TINY
        signal = np.maximum((trust * ((raw - 1) ** 2 - noise)).sum(axis=0), 0) + 0.01
        shrunk = 1 + (raw - 1) * signal / (signal + noise)
        factors.append(shrunk / (shrunk.mean(axis=0) + TINY))
    return np.stack(factors)
