"""What the clock explains: how stock moved, beyond its ledger, over these same hours on each earlier day.

The days are averaged under six views: all days, this type of day, this weekday, the last few days, the days most like
today at this site, and those most like it across the SKU. Each day's move is also regressed on the level that it
started from, which gives the pull back toward the usual level. The day being filled never takes part.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, clip, column, product
from coldcast.imputation.history import DAYS, Earlier

ALL_DAYS, DAY_TYPE, ALIKE_IN_SKU = 0, 1, 5
_PRIOR_DAYS = 0.4  # each view leans this much on a broader one, and the broadest on no move at all


@dataclass(frozen=True, kw_only=True)
class Usual:
    """Means over the earlier days. Arrays of two axes are (views, series)."""

    move: Array  # since the hour of the last reading
    offset: Array  # that day's ledger less today's
    days: Array  # the weight of days behind each view
    pull: Array  # the share of an offset that is made good by now; for the first two views
    variance: Array  # of the move, after the pull; for the first two views
    offset_variance: Array
    hour_move: Array  # in this hour alone
    hour_variance: Array
    weight: Array  # (DAYS, series); how well each day's level is known at this hour


@dataclass(kw_only=True)
class Precedents(Columns):
    """Arrays are (DAYS, series), yesterday first."""

    move: Array = column(DAYS)
    start_weight: Array = column(DAYS)  # how well the day's level is known at the hour of the last reading
    distance: Array = column(DAYS, fill=1)  # how unlike today's the day's recent moves were

    def recall(
        self,
        earlier: Earlier,
        *,
        flow: Array,
        ledger: Array,
        limit: Array,
        unit: Array,
        weekday: int,
        sku_distance: Array,
    ) -> Usual:
        """Add one hour. `flow` is the earlier days' as far as it is believed, and `ledger` is today's level by it."""
        change = earlier.level - np.maximum(earlier.level_before + flow, 0)
        # A day beyond the limit holds a wild reading or flow, or belongs to another season.
        sane = (np.maximum(np.abs(change), earlier.level) <= limit).astype(np.float32)
        weight = earlier.weight * sane
        change *= sane
        self.start_weight *= sane
        self.move += change
        offset = earlier.level - self.move - ledger
        terms = np.empty((14, *change.shape), np.float32)
        np.minimum(weight, self.start_weight, out=terms[0])
        np.multiply(terms[0], offset, out=terms[1])
        np.multiply(terms[0], self.move, out=terms[2])
        np.multiply(terms[1], offset, out=terms[3])
        np.multiply(terms[1:3], self.move, out=terms[4:6])
        np.multiply(terms[0], change, out=terms[6])
        np.multiply(terms[6], change, out=terms[7])
        nearness = 1 / (0.3 + self.distance + np.square(offset * (0.3 / unit)))
        np.multiply(terms[:3], np.square(nearness), out=terms[8:11])
        np.multiply(terms[:3], np.square(np.square(1 / (0.05 + sku_distance))), out=terms[11:])
        sums = product(_calendar_weights(weekday), terms)  # (terms, calendar weights, series)

        broad = sums[:8, :2] / (sums[0, :2] + _PRIOR_DAYS)
        broad[:, DAY_TYPE] += broad[:, ALL_DAYS] * (1 - broad[0, DAY_TYPE])
        alike = sums[8:, 4].reshape(2, 3, -1).swapaxes(0, 1)
        narrow = np.concatenate([sums[:3, 2:4], alike / (alike[0] + 1e-12) * sums[0, 4]], 1)
        means = (narrow[1:] + _PRIOR_DAYS * broad[1:3, DAY_TYPE, None]) / (narrow[0] + _PRIOR_DAYS)

        _, x, y, xx, xy, yy, hour, hour_squared = broad
        xx, xy, yy = np.maximum(xx - x * x, 0), xy - x * y, np.maximum(yy - y * y, 0)
        ridge = (10 * yy + unit * unit) / (sums[0, :2] + _PRIOR_DAYS)
        pull = clip(-xy / (xx + ridge), -0.5, 1.2)
        return Usual(
            move=np.concatenate([y, means[1]]),
            offset=np.concatenate([x, means[0]]),
            days=np.concatenate([sums[0, :4], alike[0] / (sums[0, 4] + 1e-3)]),
            pull=pull,
            variance=np.maximum(yy + pull * xy, 0),
            offset_variance=xx[DAY_TYPE],
            hour_move=hour[DAY_TYPE],
            hour_variance=np.maximum(hour_squared - hour * hour, 0)[DAY_TYPE],
            weight=weight,
        )

    def settle(self, *, move: Array, scale: Array, usual: Usual, seen: Array) -> None:
        """Where `seen` is 1, today's `move` is known, and each day starts afresh from this hour."""
        apart = np.minimum(np.square((self.move - move) / scale), 12)
        self.distance += (0.1 * seen) * usual.weight * (apart - self.distance)
        self.start_weight += seen * (usual.weight - self.start_weight)
        self.move *= 1 - seen


@cache
def _calendar_weights(weekday: int) -> Array:
    """(5, DAYS): the first four views, and what the last two start from."""
    ago = np.arange(1, DAYS + 1)
    day = (weekday - ago) % 7
    same_type = np.where(day == weekday, 1.5, ((day >= 5) == (weekday >= 5)) * (0.4 if weekday >= 5 else 1))
    recent = 0.5 ** (ago / 21)
    views = [recent, recent * same_type, recent * (day == weekday), 2 * 0.5 ** (ago / 2) * (same_type + 0.2)]
    return np.array([*views, recent * (same_type + 0.3)], np.float32)
