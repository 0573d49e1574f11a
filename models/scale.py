"""Puts every series on one scale, so that one network serves pallets and grams, steady lines and wild ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coldcast.domain.arrays import Array, Mask

_OFFSET = 0.3  # of the level; keeps the logarithm of an empty week near that of a poor one


def last(values: Array | Mask, weeks: int, fill: float = 0) -> Array:
    """The end of axis 1, filled at the front to a length of `weeks`."""
    kept = np.full((len(values), weeks, *values.shape[2:]), fill, np.float32)
    kept[:, -values.shape[1] :] = values[:, -weeks:]
    return kept


def average(values: Array, weights: Array | Mask, *, prior: float = 1e-9) -> Array:
    """(series, weeks) to (series, 1). `prior` is the weight of one more value, of 0."""
    weights = weights.astype(np.float32, copy=False)
    mean: Array = np.einsum("sw,sw->s", values, weights) / (np.einsum("sw->s", weights) + prior)
    return mean[:, None]


def fading(seen: Mask, rate: float) -> Array:
    """Weights for `average` that shrink by `rate` with each week of age."""
    weights: Array = (rate ** np.arange(seen.shape[1])[::-1]).clip(1e-12).astype(np.float32)
    return weights * seen


@dataclass(frozen=True)
class Scale:
    """score = (log(demand / level + offset) - centre) / spread. Each field is (series, 1)."""

    level: Array
    centre: Array
    spread: Array

    @classmethod
    def of(cls, demand: Array, seen: Mask) -> Self:
        """Both are (series, weeks), with a demand of 0 where it was not seen."""
        slow = fading(seen, 0.98)
        # An item out of season keeps a level from its last one.
        level = np.maximum(average(demand, fading(seen, 0.85)), 0.2 * average(demand, slow)) + 1e-9
        logs = np.log(demand / level + _OFFSET)
        centre = average(logs, fading(seen, 0.7))
        # A young series has shown little of its range, so it starts from a wide one.
        steps = average(np.abs(np.diff(logs)) - 0.3, fading(seen[:, :-1], 0.93), prior=0.3) + 0.3
        return cls(level, centre, 0.8 * steps + 0.2 * average(np.abs(logs - centre), slow) + 0.005)

    def score(self, demand: Array) -> Array:
        """(series, any) to the same."""
        return (np.log(demand / self.level + _OFFSET) - self.centre) / self.spread

    def demand(self, score: Array) -> Array:
        """The inverse of `score`, for (series, ...). Scores below that of no demand give 0."""
        logs = score.reshape(len(score), -1).astype(float) * self.spread + self.centre
        return np.reshape(self.level * (np.exp(logs.clip(max=8)) - _OFFSET).clip(0), score.shape)
