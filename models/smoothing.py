"""Savitzky-Golay smoothing that never looks ahead.

The usual filter reads its fitted parabola at the window's centre, so a week's value holds the two weeks after it.
This one reads the parabola at the window's end.
"""

import numpy as np

from coldcast.domain.arrays import Array

SMOOTHING_WEEKS, ORDER = 5, 2
# The constant term of a least-squares polynomial in "weeks ago" is its value now.
_WEIGHTS: list[float] = np.linalg.pinv(np.vander(np.arange(SMOOTHING_WEEKS), ORDER + 1))[-1].tolist()


def smooth(values: Array) -> Array:
    """(series, weeks) to the same. Until a series has a whole window, its weeks stay as they are."""
    weeks = values.shape[1]
    padded = np.pad(values, ((0, 0), (SMOOTHING_WEEKS - 1, 0)), constant_values=np.nan)
    fitted = sum(weight * padded[:, SMOOTHING_WEEKS - 1 - ago :][:, :weeks] for ago, weight in enumerate(_WEIGHTS))
    return np.maximum(np.where(np.isnan(fitted), values, fitted), 0)
