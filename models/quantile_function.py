"""From a forecast's few quantiles, the knots, to its whole distribution."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from coldcast.domain.arrays import Array
from coldcast.models.spec import WEEKLY


@cache
def interpolation(count: int) -> Array:
    """(knots, count): weights for evenly spaced quantiles, on straight lines between the knots' normal scores."""
    edges, scores = ndtri(WEEKLY.all_levels), ndtri((np.arange(count) + 0.5) / count)
    below = np.searchsorted(edges[1:-1], scores)
    share, unit = (scores - edges[below]) / np.diff(edges)[below], np.eye(len(edges))
    return np.asarray(unit[:, below] * (1 - share) + unit[:, below + 1] * share, np.float32)


AREA = interpolation(1024).mean(axis=1)  # each knot's weight in the area under the quantile function
