"""How the errors of a forecast's days, or of its weeks, go together. It decides the spread of their sum.

They follow a Gaussian copula. Step t has the normal score z = e[t] + drift * w[t] + swing * s[t], rescaled to unit
variance, where e is white noise, w a random walk that began three steps before the first, and s an AR(1) of unit
variance. Each network gives a series' drift and swing, as logarithms.
"""

import numpy as np

from coldcast.domain.arrays import Array

LOWEST, HIGHEST = np.array([-4.5, -2.0]), np.array([1.5, 2.0])  # of the logarithms of drift and swing
_SWING_KEPT = 0.65  # from one step to the next


def covariances(steps: int) -> Array:
    """(2, steps, steps), of w and of s."""
    step = np.arange(steps)
    return np.stack([np.minimum.outer(step, step) + 3.0, _SWING_KEPT ** np.abs(np.subtract.outer(step, step))])
