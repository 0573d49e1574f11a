"""BPMF, BTMF and BTRMF: one Gibbs sampler, with three priors on the factors. There is no weight to tune."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from scipy.stats import wishart

from coldcast.domain.arrays import Array
from coldcast.research.peers.matrix import LAGS, Autoregression, Gaussians, diagonals, evidence, lagged, own_lags
from coldcast.research.peers.simple import interpolate

_VAGUE = 1e-6  # the shape and rate of the Gamma prior on the noise precision


def bpmf(readings: Array, *, rank: int, sweeps: int, seed: int = 0) -> Array:
    """Hours are drawn from one Gaussian, so their order plays no part."""

    def redraw(rng: Generator, factors: Array, known: Gaussians) -> None:
        factors[:] = (known + _population(rng, factors)).draw(rng)

    return _sample(readings, redraw, rank, sweeps, seed)


def btmf(readings: Array, *, rank: int, sweeps: int, lags: Sequence[int] = LAGS, seed: int = 0) -> Array:
    """A vector autoregression with full matrices, under a matrix-normal inverse-Wishart prior."""

    def redraw(rng: Generator, factors: Array, known: Gaussians) -> None:
        now = factors[max(lags) :]
        before = lagged(factors, lags).reshape(len(now), -1)
        spread = np.linalg.inv(np.eye(before.shape[1]) + before.T @ before)
        mean = spread @ before.T @ now
        missed = now - before @ mean
        precision = _wishart(rng, missed.T @ missed + mean.T @ mean, len(now))
        noise = np.linalg.cholesky(spread) @ rng.normal(size=mean.shape) @ np.linalg.inv(np.linalg.cholesky(precision))
        weights = (mean + noise).reshape(len(lags), rank, rank)
        _follow(rng, factors, known, Autoregression(lags=lags, weights=weights, precision=precision))

    return _sample(readings, redraw, rank, sweeps, seed)


def btrmf(readings: Array, *, rank: int, sweeps: int, lags: Sequence[int] = LAGS, seed: int = 0) -> Array:
    """As TRMF, each factor follows its own lags; their weights have Gaussian priors."""
    precision: Array = np.eye(rank)

    def redraw(rng: Generator, factors: Array, known: Gaussians) -> None:
        nonlocal precision
        own, noise = own_lags(factors, lags), np.diag(precision)[:, None]
        weights = diagonals(
            Gaussians(noise[..., None] * own.precision + np.eye(len(lags)), noise * own.information).draw(rng)
        )
        missed = Autoregression(lags=lags, weights=weights, precision=precision).residuals(factors)
        precision = _wishart(rng, missed.T @ missed, len(missed))
        _follow(rng, factors, known, Autoregression(lags=lags, weights=weights, precision=precision))

    return _sample(readings, redraw, rank, sweeps, seed)


def _sample(
    readings: Array, redraw: Callable[[Generator, Array, Gaussians], None], rank: int, sweeps: int, seed: int
) -> Array:
    """The mean of the last half of the draws."""
    rng = np.random.default_rng(seed)
    factors, loadings = _principal(readings, rank)
    total, kept = np.zeros(readings.shape), (sweeps + 1) // 2
    for left in reversed(range(sweeps)):
        squares = np.square(readings - factors @ loadings.T)
        noise = rng.gamma(_VAGUE + np.isfinite(squares).sum() / 2, 1 / (_VAGUE + np.nansum(squares) / 2))
        loadings = (evidence(readings.T, factors, noise) + _population(rng, loadings)).draw(rng)
        redraw(rng, factors, evidence(readings, loadings, noise))
        total += factors @ loadings.T * (left < kept)
    return total / kept


def _principal(readings: Array, rank: int) -> tuple[Array, Array]:
    """A start from the interpolated matrix spares the chain a long burn-in. The factors have unit variance."""
    left, sizes, right = np.linalg.svd(
        np.nan_to_num(interpolate(interpolate(readings)[::-1])[::-1]), full_matrices=False
    )
    return left[:, :rank] * np.sqrt(len(left)), (right.T * sizes)[:, :rank] / np.sqrt(len(left))


def _population(rng: Generator, rows: Array) -> Gaussians:
    """Draws the mean and precision that all rows share, under a Gaussian-Wishart prior."""
    count, mean = len(rows), rows.mean(0)
    precision = _wishart(rng, (rows - mean).T @ (rows - mean) + count / (count + 1) * np.outer(mean, mean), count)
    centre = Gaussians((count + 1) * precision, count * precision @ mean).draw(rng)
    return Gaussians(precision, precision @ centre)


def _wishart(rng: Generator, scatter: Array, count: int) -> Array:
    scale = np.linalg.inv(np.eye(len(scatter)) + scatter)
    return np.atleast_2d(wishart.rvs(len(scatter) + count, scale, random_state=rng))


def _follow(rng: Generator, factors: Array, known: Gaussians, prior: Autoregression) -> None:
    rank = factors.shape[1]
    known.precision[: max(prior.lags)] += np.eye(rank)  # the first hours follow nothing, and are standard normal
    prior.update(factors, known, lambda rows: rows.draw(rng))
