"""Division for items that may have sold nothing."""

import numpy as np

from coldcast.domain.arrays import Array


def ratio(part: Array, whole: Array) -> Array:
    """0 where the whole is nothing."""
    return part / np.where(whole > 1e-12, whole, np.inf)
