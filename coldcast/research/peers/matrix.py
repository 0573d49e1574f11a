"""What the factorisations share: Y ~ X W', where each row of X or of W is the solution of a small linear system."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from coldcast.domain.arrays import Array

LAGS = (1, 2, 24)


@dataclass(frozen=True)
class Gaussians:
    """A Gaussian belief about each row, in the form in which beliefs add."""

    precision: Array  # (rows, rank, rank), or (rank, rank) if the same for all
    information: Array  # (rows, rank); precision times mean

    def __add__(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(self.precision + other.precision, self.information + other.information)

    def mean(self) -> Array:
        return np.linalg.solve(self.precision, self.information[..., None])[..., 0]

    def draw(self, rng: np.random.Generator) -> Array:
        noise = np.linalg.cholesky(self.precision) @ rng.normal(size=(*self.information.shape, 1))
        return Gaussians(self.precision, self.information + noise[..., 0]).mean()


def evidence(readings: Array, other: Array, weight: float = 1.0) -> Gaussians:
    """What `readings`, (rows, columns), say of each row, given the `other` factor, (columns, rank)."""
    weights = weight * ~np.isnan(readings)
    outer = (other[:, :, None] * other[:, None, :]).reshape(len(other), -1)
    rank = other.shape[1]
    return Gaussians((weights @ outer).reshape(-1, rank, rank), (weights * np.nan_to_num(readings)) @ other)


def lagged(factors: Array, lags: Sequence[int]) -> Array:
    """(hours after the longest lag, lags, rank)."""
    return np.stack([factors[max(lags) - lag : len(factors) - lag] for lag in lags], 1)


@dataclass(frozen=True, kw_only=True)
class Autoregression:
    """x_t ~ N(sum over k of x_(t - lag k) A_k, precision^-1), from the longest lag on."""

    lags: Sequence[int]
    weights: Array  # (lags, rank, rank)
    precision: Array  # (rank, rank)

    def residuals(self, factors: Array) -> Array:
        before = lagged(factors, self.lags)
        return factors[max(self.lags) :] - before.reshape(len(before), -1) @ np.concatenate(self.weights)

    def update(self, factors: Array, known: Gaussians, choose: Callable[[Gaussians], Array]) -> None:
        """Set each hour's factors from what is `known` of it, and from the hours that it follows and helps predict.

        Hours a stride apart share no equation, so taking them together is the same as taking them in turn.
        """
        offsets = (0, *self.lags)
        stride = next(n for n in count(2) if len({offset % n for offset in offsets}) == len(offsets))
        roles = list(zip(offsets, (np.eye(len(self.precision)), *-self.weights), strict=True))
        for first in range(stride):
            residuals, hours = self.residuals(factors), np.arange(first, len(factors), stride)
            precision, information = known.precision[hours], known.information[hours]
            for offset, weight in roles:
                equation = hours + offset - max(self.lags)
                there = slice(*np.searchsorted(equation, [0, len(residuals)]))
                rest = residuals[equation[there]] - factors[hours[there]] @ weight
                precision[there] += weight @ self.precision @ weight.T
                information[there] -= rest @ self.precision @ weight.T
            factors[hours] = choose(Gaussians(precision, information))


def own_lags(factors: Array, lags: Sequence[int]) -> Gaussians:
    """What each factor's past says of its own lag weights, for a noise of 1. Gaussians are factors."""
    before = lagged(factors, lags).transpose(2, 0, 1)
    return Gaussians(before.mT @ before, (before * factors[max(lags) :].T[..., None]).sum(1))


def diagonals(weights: Array) -> Array:
    """(rank, lags) to (lags, rank, rank)."""
    return weights.T[..., None] * np.eye(len(weights))


def random_start(rng: np.random.Generator, readings: Array, rank: int) -> tuple[Array, Array]:
    """The factors, (hours, rank), and the loadings, (sites, rank)."""
    return 0.1 * rng.random((readings.shape[0], rank)), 0.1 * rng.random((readings.shape[1], rank))
