"""What the network is shown of one series in one hour. Nothing here has a unit, so any scale of stock looks the same.

A candidate is the correction that some simple rule would make to the base estimate, over the scale of its error. The
other features tell the network which to believe. Any change here, even of order or of a constant, needs a pretraining.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import soften
from coldcast.imputation.ledger import Ledger
from coldcast.imputation.moments import REGRESSED, RunningMoments
from coldcast.imputation.seasonal import ALL_DAYS, DAY_TYPE, SeasonalMeans

CANDIDATES = REGRESSED + 8
FEATURES = CANDIDATES + REGRESSED + 31
_SKU_WEIGHT = 2  # in a site's regressions, the SKU's mean counts for so many sites
_RIDGE = 30  # holds a slope near 0 until its candidate's squares sum to about this


@dataclass(frozen=True, kw_only=True)
class BaseEstimate:
    """Before the network corrects it: the last reading, the ledger, the seasonal profile and the factors."""

    level: Array
    last_reading: Array
    gap: Array  # hours since then
    seasonal: Array  # the profile's part
    common: Array  # (2, series); the factors' part: all of it, and that of the last few hours
    implied: Array  # this hour's innovation, as the other sites imply it
    explained: Array  # the share of its variance that they explain
    unit: Array  # the size of an hour's move
    scale: Array  # of the error
    hour_scale: Array  # of the error that one hour adds
    width_scale: Array  # the unit of the interval's widths


def features(base: BaseEstimate, usual: SeasonalMeans, ledger: Ledger, moments: RunningMoments, pooled: Array) -> Array:
    """(FEATURES, series), candidates first. `pooled` is the mean of `moments.regression` over the SKU's sites."""
    scale, unit, offset = base.scale, base.unit, usual.offset[DAY_TYPE]
    drift, size, rising, still = moments.move_means
    last_move, last_miss, recent_miss, recent_innovation, last_offset = moments.recent
    bottom, top = moments.bounds()
    span = top - bottom + unit
    room = np.array([top - base.level, base.level - bottom, base.level])  # to the highest, the lowest and empty

    # Each view of the earlier days enters as its difference from the view by type of day.
    move, offsets = usual.move - usual.move[DAY_TYPE], usual.offset - offset
    move[DAY_TYPE], offsets[DAY_TYPE] = base.seasonal, offset
    regressed = [*move, *offsets, *(usual.reversion * offset), last_move, last_miss, recent_miss]
    regressed += [*(ledger.reported * ledger.trust)]
    others = [base.common[0], offset - last_offset, base.common[1], usual.hour_move, drift * base.gap, ledger.unfilled]
    near_bounds = np.minimum(room[:2] - 2 * scale, 0)
    candidates = soften(np.array([*regressed, *others, scale, *near_bounds]) / scale, 8)

    # The one part of the weighing that is learned while running: a ridge regression of the innovation u on each
    # candidate c alone, over the last n readings. slope = mean(c u) / (mean(c^2) + _RIDGE / n).
    cross, square = moments.regression + _SKU_WEIGHT * pooled
    slopes = cross / (square + _RIDGE / moments.sample_size())
    fitted = soften(np.asarray(sum(slopes * candidates[:REGRESSED])), 4)

    # The small terms keep the logs finite, and the factors bring every feature to a spread of about 1.
    sizes = [base.gap, scale / unit, base.hour_scale / scale, span / unit, 1 + base.last_reading / span]
    noise = [size / unit + 0.01, np.sqrt(moments.variances[1]) / unit + 0.01]
    experience = [1 + np.minimum(moments.readings, 500) / 24, 0.1 + recent_innovation]
    spreads = np.sqrt([usual.variance[ALL_DAYS], usual.offset_variance]) / scale + 0.1
    logs = 0.7 * np.log([*sizes, *noise, *experience, *spreads, *(usual.days[1:] + 0.2)])
    shares = soften(np.array([*room, base.last_reading - bottom, ledger.booked]) / span, 2)
    bounded = [base.gap == 1, rising, still, 2 * base.explained, base.implied, np.minimum(ledger.evidence[1], 1)]
    parts: list[Any] = [candidates, [fitted], 2 * slopes, logs, shares, bounded, 2 * usual.reversion, ledger.trust - 1]
    return np.concatenate(parts, dtype=np.float32)
