"""The seasonal profile: how stock moved, beyond its ledger, over these same hours on each earlier day.

Day d moved by y_d, from a level x_d above today's. Six views weigh the days by w_d: all days, this type of day, this
weekday, the last few days, the days most like today at this site, and those most like it across the SKU.

    mean      = (sum w_d y_d + k prior) / (sum w_d + k)         k = _PRIOR_DAYS, and the prior is a broader view's mean
    reversion = -cov(x, y) / (var(x) + ridge)                   ridge = (_RIDGE var(y) + unit^2) / (sum w_d + k)

The expected move is mean(y) + reversion * mean(x). The day being filled never takes part.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, column, product
from coldcast.imputation.ring import DAYS, EarlierDays

ALL_DAYS, DAY_TYPE, ALIKE_IN_SKU = 0, 1, 5  # views
_BROAD, _NARROW, _SIMILAR = slice(0, 2), slice(2, 4), 4  # rows of `_calendar_weights`
_MOMENTS = 8  # weighted sums: of 1, x, y, xx, xy, yy, h and hh
_PRIOR_DAYS = 0.4  # each view leans this much on a broader one, and the broadest on no move at all
_RIDGE = 10  # a few days can show reversion by chance, the more so the noisier their moves
_HALF_LIFE_DAYS = 21  # so the oldest day still counts for 0.4 of yesterday
_DISTANCE_ALPHA, _MAX_DISTANCE = 0.1, 12  # some ten readings make a day similar, and no single one rules it out


@dataclass(frozen=True, kw_only=True)
class SeasonalMeans:
    """Over the earlier days. Arrays of two axes are (views, series)."""

    move: Array  # y: since the hour of the last reading
    offset: Array  # x: that day's ledger less today's
    days: Array  # the weight of days behind each view
    reversion: Array  # the share of an offset that is made good by now; for the two broad views
    variance: Array  # of the move, after reversion; for the two broad views
    offset_variance: Array
    hour_move: Array  # h: in this hour alone
    hour_variance: Array
    weight: Array  # (DAYS, series); how well each day's level is known at this hour


@dataclass(kw_only=True)
class SeasonalProfile(Columns):
    """Arrays are (DAYS, series), yesterday first."""

    move: Array = column("move", DAYS)
    start_weight: Array = column("start_weight", DAYS)  # how well the day's level is known at the last reading's hour
    distance: Array = column("distance", DAYS, fill=1)  # the running mean square of the day's moves less today's

    def advance(
        self, earlier: EarlierDays, *, ledger: Array, limit: Array, unit: Array, weekday: int, sku_distance: Array
    ) -> SeasonalMeans:
        """Add one hour. `earlier` holds flows as far as they are believed, and `ledger` is today's level by them."""
        h = earlier.level - np.maximum(earlier.level_before + earlier.flow, 0)
        # A day beyond the limit holds an outlier, or belongs to another season.
        inlier = (np.maximum(np.abs(h), earlier.level) <= limit).astype(np.float32)
        weight = earlier.weight * inlier
        h *= inlier
        self.start_weight *= inlier
        self.move += h
        x, y = earlier.level - self.move - ledger, self.move
        terms = np.empty((_MOMENTS + 2 * 3, *h.shape), np.float32)  # filled in place: copies add a fifth to a step
        w, wx, wy, wxx, wxy, wyy, wh, whh = terms[:_MOMENTS]
        np.minimum(weight, self.start_weight, out=w)
        for out, a, b in (wx, w, x), (wy, w, y), (wh, w, h), (wxx, wx, x), (wxy, wx, y), (wyy, wy, y), (whh, wh, h):
            np.multiply(a, b, out=out)
        # The last terms are w, wx and wy times each similarity. Its floor keeps one day from taking all the weight.
        np.multiply(terms[:3], np.square(1 / (0.3 + self.distance + np.square(x * (0.3 / unit)))), out=terms[-6:-3])
        np.multiply(terms[:3], np.square(np.square(1 / (0.05 + sku_distance))), out=terms[-3:])
        sums = product(_calendar_weights(weekday), terms)  # (terms, calendar weights, series)
        moments, days = sums[:_MOMENTS], sums[0]

        broad = moments[:, _BROAD] / (days[_BROAD] + _PRIOR_DAYS)
        broad[:, DAY_TYPE] += broad[:, ALL_DAYS] * (1 - broad[0, DAY_TYPE])
        # The other four views need only w, wx and wy. Similarity shifts weight among the days, and adds none.
        similar = sums[_MOMENTS:, _SIMILAR].reshape(2, 3, -1).swapaxes(0, 1)
        narrow = np.concatenate([moments[:3, _NARROW], similar / (similar[0] + 1e-12) * days[_SIMILAR]], 1)
        narrow_x, narrow_y = (narrow[1:] + _PRIOR_DAYS * broad[1:3, DAY_TYPE, None]) / (narrow[0] + _PRIOR_DAYS)

        _, x, y, xx, xy, yy, h, hh = broad  # now their means
        var_x, cov, var_y = np.maximum(xx - x * x, 0), xy - x * y, np.maximum(yy - y * y, 0)
        ridge = (_RIDGE * var_y + unit * unit) / (days[_BROAD] + _PRIOR_DAYS)
        reversion = (-cov / (var_x + ridge)).clip(-0.5, 1.2)
        return SeasonalMeans(
            move=np.concatenate([y, narrow_y]),
            offset=np.concatenate([x, narrow_x]),
            days=np.concatenate([days[:_SIMILAR], similar[0] / (days[_SIMILAR] + 1e-3)]),
            reversion=reversion,
            variance=np.maximum(var_y + reversion * cov, 0),
            offset_variance=var_x[DAY_TYPE],
            hour_move=h[DAY_TYPE],
            hour_variance=np.maximum(hh - h * h, 0)[DAY_TYPE],
            weight=weight,
        )

    def update(self, *, move: Array, scale: Array, weight: Array, observed: Array) -> None:
        """Where `observed` is 1, today's `move` is known, and each day starts afresh from this hour."""
        apart = np.minimum(np.square((self.move - move) / scale), _MAX_DISTANCE)
        self.distance += (_DISTANCE_ALPHA * observed) * weight * (apart - self.distance)
        self.start_weight += observed * (weight - self.start_weight)
        self.move *= 1 - observed


@cache
def _calendar_weights(weekday: int) -> Array:
    """(5, DAYS): the first four views, and what the two by similarity start from."""
    ago = np.arange(1, DAYS + 1)
    day = (weekday - ago) % 7
    same_type = np.where(day == weekday, 1.5, ((day >= 5) == (weekday >= 5)) * (0.4 if weekday >= 5 else 1))
    recent = 0.5 ** (ago / _HALF_LIFE_DAYS)
    views = [recent, recent * same_type, recent * (day == weekday), 2 * 0.5 ** (ago / 2) * (same_type + 0.2)]
    return np.array([*views, recent * (same_type + 0.3)], np.float32)
