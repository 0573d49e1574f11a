"""The demand that a plan must meet: the model's baseline, under what the planner knows."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.planning import paths
from coldcast.planning.days import Days


@dataclass(frozen=True, kw_only=True)
class Demand:
    """demand = factor * baseline + firm. Arrays are (series, days), and day 0 is today."""

    baseline: Days
    first: int  # today's place among the baseline's days
    factor: Array
    firm: Array

    @property
    def mean(self) -> Array:
        mean: Array = self.factor * self.baseline.mean[:, self.first : self.first + self.firm.shape[1]] + self.firm
        return mean

    def paths(self, rows: Index, day: int) -> Array:
        """(rows, PATHS)."""
        drawn = paths.demand(self.baseline, rows, self.first + day)
        factor, firm = (each[rows, day, None].astype(np.float32) for each in (self.factor, self.firm))
        demand: Array = drawn * factor + firm
        return demand
