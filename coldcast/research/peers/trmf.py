"""Temporal regularised matrix factorisation: each factor follows an autoregression of its own.

x_t ~ sum over k of theta_k * x_(t - lag k), with a ridge on W, X and theta; checked against xinychen/transdim.
"""

from collections.abc import Sequence

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.research.peers.matrix import LAGS, Autoregression, Gaussians, diagonals, evidence, own_lags, random_start

_STRENGTH = 500  # of all three penalties, as published for the Hangzhou metro
_RIDGE_SHARE = 0.03


def trmf(readings: Array, *, rank: int, sweeps: int, lags: Sequence[int] = LAGS, seed: int = 0) -> Array:
    factors, loadings = random_start(np.random.default_rng(seed), readings, rank)

    def ridge(strength: float, size: int = rank) -> Gaussians:
        return Gaussians(strength * np.eye(size), np.zeros(size))

    for _ in range(sweeps):
        loadings = (evidence(readings.T, factors) + ridge(_STRENGTH)).mean()
        weights = diagonals((own_lags(factors, lags) + ridge(1, len(lags))).mean())
        prior = Autoregression(lags=lags, weights=weights, precision=_STRENGTH * np.eye(rank))
        prior.update(factors, evidence(readings, loadings) + ridge(_STRENGTH * _RIDGE_SHARE), Gaussians.mean)
    return factors @ loadings.T
