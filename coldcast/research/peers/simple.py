"""The two rules that any imputer must beat. Hours before a site's first reading stay NaN."""

import numpy as np

from coldcast.domain.arrays import Array


def carry_forward(readings: Array) -> Array:
    last = np.maximum.accumulate(np.arange(len(readings))[:, None] * ~np.isnan(readings))
    return np.take_along_axis(readings, last, 0)


def interpolate(readings: Array) -> Array:
    filled = carry_forward(readings)
    for site, column in enumerate(readings.T):
        if len(read := np.flatnonzero(~np.isnan(column))):
            filled[:, site] = np.interp(np.arange(len(column)), read, column[read], left=np.nan)
    return filled
