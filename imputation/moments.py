"""Running moments of a series' readings: its range, how it moves beyond its ledger, and how it did just now."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, column
from coldcast.imputation.ring import STALE_HOURS

REGRESSED = 21  # the candidates on which the innovation is regressed
_OUTLIER_RATIO = 4  # of a reading to the highest so far; a delivery seldom lifts stock so much
_SAMPLE_SIZE = 300  # the means are of all readings until there are so many, and then exponential
_RECENT_ALPHAS = np.array([[1], [1], [0.15], [0.2], [1]], np.float32)


@dataclass(kw_only=True)
class RunningMoments(Columns):
    readings: Array = column("readings")
    extremes: Array = column("extremes", 2, 2)  # in this fortnight and the last: the top level, and minus the lowest
    suspect: Array = column("doubted")  # the highest reading of this fortnight that was taken for an outlier
    variances: Array = column("variances", 2)  # by the hour: of the move beyond the ledger, and of the profile's miss
    move_means: Array = column("manner", 4)  # of the move, its size, its sign, and of there being none
    recent: Array = column("lately", 5)  # the last move and miss; recent misses and |innovations|; the last offset
    regression: Array = column("record", 2, REGRESSED)  # means of each candidate times the innovation, and squared

    def bounds(self) -> tuple[Array, Array]:
        top, minus_bottom = np.maximum(*self.extremes)
        return -minus_bottom, top

    def sample_size(self) -> Array:
        return self.readings.clip(1, _SAMPLE_SIZE)

    def update_range(self, *, hour: int, reading: Array, last_reading: Array, observed: Array) -> Array:
        """Returns the new top. A reading far above all others is believed only when a second one is like it."""
        top = self.bounds()[1]
        outlier = observed * (reading > _OUTLIER_RATIO * np.maximum(top, self.suspect))
        self.suspect = np.maximum(self.suspect, outlier * reading)
        level = np.where(observed > outlier, reading, np.minimum(last_reading, top))
        signed = np.array([level, -level])
        if hour % STALE_HOURS:
            np.maximum(self.extremes[0], signed, out=self.extremes[0])
        else:
            self.extremes, self.suspect = np.array([signed, self.extremes[0]]), outlier * reading
        return np.maximum(top, level)

    def update(self, *, observed: Array, gap: Array, errors: list[Array], offset: Array, candidates: Array) -> None:
        """mean += (value - mean) / sample size. `errors` are the ledger's, the profile's, and the innovation."""
        move, miss, innovation = errors
        self.readings += observed
        alpha = observed / self.sample_size()
        top = self.bounds()[1]
        sign = np.sign(move) * (np.abs(move) > 1e-5 * top)  # float32 leaves crumbs in a ledger that is exact
        variances = np.square([move, miss]) / gap
        self.variances += alpha * (variances - self.variances)
        self.variances = np.minimum(self.variances, top * top)
        move_means = np.array([move / gap, np.sqrt(variances[0]), sign, 1 - sign * sign])
        self.move_means += alpha * (move_means - self.move_means)
        recent = np.array([move_means[0], miss / gap, miss / gap, np.abs(innovation), offset])
        self.recent += observed * _RECENT_ALPHAS * (recent - self.recent)
        regressed = candidates[:REGRESSED]
        self.regression += alpha * (np.array([regressed * innovation, regressed * regressed]) - self.regression)
