"""Sample paths of daily demand: the same quasi-random draws for every series, so no result depends on its batch."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from coldcast.domain.arrays import Array, Index
from coldcast.planning.days import Days
from coldcast.planning.ratio import ratio

PATHS = 256
MAX_DAYS = 256  # from the first day that is not over


def demand(days: Days, rows: Index, day: int) -> Array:
    """(rows, paths)."""
    mean = days.mean[rows, day]
    level, noise = (ratio(each[rows, day], mean**2) for each in (days.level_variance, days.noise_variance))
    factor = _gamma(level, _normals()[0]) * _gamma(noise, _normals()[day + 1])
    return factor * ratio(mean, factor.mean(axis=1)).astype(np.float32)[:, None]


def _gamma(variance: Array, normals: Array) -> Array:
    """Gamma draws with a mean near 1, by Wilson and Hilferty's cube."""
    ninth = (np.minimum(variance, 9) / 9).astype(np.float32)[:, None]
    root = np.maximum(1 - ninth + np.sqrt(ninth) * normals, 0)
    cube: Array = root * root * root
    return cube


@cache
def _normals() -> Array:
    """(the level and then each day, paths)."""
    from scipy.stats import qmc  # slow to load, and only stock needs it

    points = qmc.Sobol(MAX_DAYS + 1, seed=0).random(PATHS)  # unscrambled, the first would be the worst on every day
    normals: Array = ndtri(points.T).astype(np.float32)
    return normals
