"""Puts every series on one scale, so that one network serves pallets and grams, steady lines and erratic ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coldcast.domain.arrays import Array, Mask

_OFFSET = 0.3  # of the level; keeps the logarithm of an empty week near that of a poor one
SLOW_DECAY, FAST_DECAY = 0.98, 0.85  # for each week of age: half-lives of 34 weeks and of 4
_PRIOR_STEP = 0.3  # a young series has shown little of its range, so it starts from this wide weekly change in logs
Named = dict[str, Array]


def last(values: Array | Mask, weeks: int, fill: float = 0) -> Array:
    """The end of axis 1, filled at the front to a length of `weeks`."""
    kept = np.full((len(values), weeks, *values.shape[2:]), fill, np.float32)
    kept[:, -values.shape[1] :] = values[:, -weeks:]
    return kept


def average(values: Array, weights: Array | Mask, *, prior: float = 1e-9) -> Array:
    """sum(w x) / (sum(w) + prior), from (series, weeks) to (series, 1). The prior shrinks it toward 0."""
    weights = weights.astype(np.float32, copy=False)
    mean: Array = np.einsum("sw,sw->s", values, weights) / (np.einsum("sw->s", weights) + prior)
    return mean[:, None]


def decay(seen: Mask, rate: float) -> Array:
    """Weights for `average`: rate ** age in weeks, and 0 where unseen."""
    return np.asarray((rate ** np.arange(seen.shape[1])[::-1]).clip(1e-12), np.float32) * seen


def correlation(x: Array, y: Array) -> Array:
    """2 sum(xy) / sqrt((sum(xx) + 1) (sum(yy) + 1)), as (series, 1): about 0, and shrunk where little is known."""
    return np.asarray(2 * np.vecdot(x, y) / np.sqrt((np.vecdot(x, x) + 1) * (np.vecdot(y, y) + 1)))[:, None]


def variogram(values: Array, seen: Mask) -> Named:
    """How far a level wanders, and how soon: g(k) = mean |x[t] - x[t - k]|, as log g(1) and log(g(k) / g(1)).

    A young series is drawn toward g(1) = 1, and toward the same at every lag.
    """
    values, weights = values.clip(-8, 8), decay(seen, 0.99)

    def moved(lag: int, usual: Array | float) -> Array:
        apart = np.abs(values[:, lag:] - values[:, :-lag]) - usual
        return np.asarray(average(apart, weights[:, lag:] * seen[:, :-lag], prior=3) + usual)

    step = moved(1, 1) + 0.02
    return {"variogram_1": np.log(step)} | {
        f"variogram_{lag}": 3 * np.log(moved(lag, step) / step) for lag in (3, 8, 20)
    }


def in_whole_units(demand: Array) -> Mask:
    """(series,), from (series, weeks or days). Estimates of lost sales make some of a counted item's fractional."""
    sold = demand > 0
    return np.asarray((sold & (demand == np.rint(demand))).sum(axis=1) > 0.6 * sold.sum(axis=1))


@dataclass(frozen=True)
class DayScale:
    """normalised = asinh((demand - base) / spread). It is fine near a steady item's base, and still reaches 0."""

    base: Array  # (series, horizons); the level times the weekday's factor
    spread: Array  # (series, 1)

    @property
    def unit(self) -> Array:
        """The demand that a small step from a normalised 0 stands for, for each unit of the step."""
        return self.spread

    def normalise(self, demand: Array) -> Array:
        return np.asarray(np.arcsinh((demand - self.base) / self.spread))

    def demand(self, normalised: Array) -> Array:
        """The inverse of `normalise`, for (series, horizons, outputs)."""
        return np.asarray(self.base[..., None] + self.spread[..., None] * np.sinh(normalised.clip(-12, 12))).clip(0)


@dataclass(frozen=True)
class Scale:
    """normalised = (log(demand / level + offset) - centre) / spread. Each field is (series, 1)."""

    level: Array
    centre: Array
    spread: Array

    @classmethod
    def of(cls, demand: Array, seen: Mask) -> Self:
        """Both are (series, weeks), with a demand of 0 where it was not seen."""
        slow = decay(seen, SLOW_DECAY)
        # An item out of season keeps a level from its last one.
        level = np.maximum(average(demand, decay(seen, FAST_DECAY)), 0.2 * average(demand, slow)) + 1e-9
        logs = np.log(demand / level + _OFFSET)
        centre = average(logs, decay(seen, 0.7))
        steps = average(np.abs(np.diff(logs)) - _PRIOR_STEP, decay(seen[:, :-1], 0.93), prior=0.3) + _PRIOR_STEP
        return cls(level, centre, 0.8 * steps + 0.2 * average(np.abs(logs - centre), slow) + 0.005)

    @property
    def unit(self) -> Array:
        """As DayScale's."""
        return np.asarray(self.level * np.exp(self.centre) * self.spread)

    def normalise(self, demand: Array) -> Array:
        return (np.log(demand / self.level + _OFFSET) - self.centre) / self.spread

    def demand(self, normalised: Array) -> Array:
        """The inverse of `normalise`, for (series, ...). Values below that of no demand give 0."""
        logs = normalised.reshape(len(normalised), -1).astype(float) * self.spread + self.centre
        return np.reshape(self.level * (np.exp(logs.clip(max=8)) - _OFFSET).clip(0), normalised.shape)
