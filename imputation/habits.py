"""Running statistics of a series' readings: its range, how it moves beyond its ledger, and how it did just now."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, clip, column
from coldcast.imputation.history import STALE_HOURS

SCORED = 21  # the hints whose track record is kept
_MEMORY_READINGS = 300
_LATELY_RATES = np.array([[1], [1], [0.15], [0.2], [1]], np.float32)


@dataclass(kw_only=True)
class Habits(Columns):
    readings: Array = column()
    extremes: Array = column(2, 2)  # in this fortnight and the last: the highest level, and minus the lowest
    doubted: Array = column()  # the highest reading of this fortnight that was not believed
    variances: Array = column(2)  # by the hour: of the move beyond the ledger, and of the plain filter's miss
    manner: Array = column(4)  # means of the move, its size, its sign, and of there being none
    lately: Array = column(5)  # the last move and miss; recent misses; recent surprises; the last offset from the usual
    record: Array = column(2, SCORED)  # means of each hint times the surprise, and of its square

    def bounds(self) -> tuple[Array, Array]:
        top, minus_bottom = np.maximum(*self.extremes)
        return -minus_bottom, top

    def memory(self) -> Array:
        return clip(self.readings, 1, _MEMORY_READINGS)

    def see_level(self, *, hour: int, reading: Array, last_reading: Array, seen: Array) -> Array:
        """Returns the new top. A reading far above all others is believed only when a second one is like it."""
        top = self.bounds()[1]
        wild = seen * (reading > 4 * np.maximum(top, self.doubted))
        self.doubted = np.maximum(self.doubted, wild * reading)
        level = np.where(seen > wild, reading, np.minimum(last_reading, top))
        signed = np.array([level, -level])
        if hour % STALE_HOURS:
            np.maximum(self.extremes[0], signed, out=self.extremes[0])
        else:
            self.extremes, self.doubted = np.array([signed, self.extremes[0]]), wild * reading
        return np.maximum(top, level)

    def learn(
        self, *, seen: Array, gap: Array, move: Array, miss: Array, surprise: Array, offset: Array, hints: Array
    ) -> None:
        self.readings += seen
        rate = seen / self.memory()
        # float32 leaves crumbs in a ledger that is exact.
        top = self.bounds()[1]
        sign = np.sign(move) * (np.abs(move) > 1e-5 * top)
        variances = np.square([move, miss]) / gap
        self.variances += rate * (variances - self.variances)
        self.variances = np.minimum(self.variances, top * top)
        manner = np.array([move / gap, np.sqrt(variances[0]), sign, 1 - sign * sign])
        self.manner += rate * (manner - self.manner)
        lately = np.array([manner[0], miss / gap, miss / gap, np.abs(surprise), offset])
        self.lately += seen * _LATELY_RATES * (lately - self.lately)
        scored = hints[:SCORED]
        self.record += rate * (np.array([scored * surprise, scored * scored]) - self.record)
