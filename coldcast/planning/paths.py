"""Sample paths of daily demand. They rest on the same quasi-random draws for all series, so none depends on its batch.

A period's draws are its PATHS evenly spaced quantiles. The copula of models/dependence.py only says which path gets
which, so each day keeps its forecast distribution while sums of days get their spread.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import ndtri

from coldcast.domain.arrays import Array, Index
from coldcast.models.dependence import HIGHEST, LOWEST, covariances
from coldcast.models.quantile_function import interpolation
from coldcast.models.spec import WEEKLY
from coldcast.planning.days import Days
from coldcast.planning.ratio import ratio

PATHS = 256
MAX_DAYS = 256  # from the first day that is not over
_STEPS = 126  # of the copula, which then starts again
_GRID = np.array([19, 7])  # values of drift and of swing, for which the order of the paths is worked out
_SLOW = 5  # a mean below which whole units are kept whole


def demand(days: Days, rows: Index, day: int) -> Array:
    """(rows, paths)."""
    periods, period = days.periods, days.period[day]
    mean = periods.mean[rows, period].astype(np.float32)
    knots = periods.knots[rows, period].astype(np.float32)
    knots[:, -1] = np.where(knots[:, -1] > 0, knots[:, -1], mean)  # else only the highest paths can carry the mean
    rising = np.maximum(knots @ interpolation(PATHS), 0)
    rising *= ratio(mean, rising.mean(axis=1)).astype(np.float32)[:, None]
    if (slow := np.flatnonzero(periods.whole[rows] & (mean < _SLOW))).size:
        rising[slow] = np.diff(np.rint(rising[slow].cumsum(axis=1)), prepend=np.float32(0))  # keeps the mean
    cell = np.rint((periods.dependence[rows] - LOWEST) / (HIGHEST - LOWEST) * (_GRID - 1)).astype(int)
    ranks = _ranks(*days.steps[day].tolist())[cell[:, 0], cell[:, 1]]
    drawn: Array = rising.take(ranks + PATHS * np.arange(len(rows))[:, None])
    if days.weekly[day]:
        week, weekday = divmod(days.weekday + day, 7)
        share = 1 + days.unevenness[rows, None] * (_splits(week)[weekday] - 1)
        drawn *= share * ratio(days.mean[rows, day], mean)[:, None]
    return drawn


def quantiles(days: Days, count: int) -> Array:
    """(series, the first `count` days, levels)."""
    if days.weekly[0]:
        rows, places = np.arange(len(days.mean)), (np.array(WEEKLY.levels) * PATHS).astype(int)
        return np.stack([np.sort(demand(days, rows, day))[:, places] for day in range(count)], axis=1)
    return days.periods.quantiles[:, :count]


@cache
def _ranks(first: int, stop: int) -> Index:
    """(drifts, swings, paths): each path's rank, by the sum of these steps' normal scores."""
    return np.asarray(_scores()[:, :, np.arange(first, stop) % _STEPS].sum(axis=2).argsort().argsort(), np.uint8)


@cache
def _scores() -> Array:
    """(drifts, swings, steps, paths)."""
    from scipy.stats import qmc  # slow to load, and only stock needs it

    normals = ndtri(qmc.Sobol(_STEPS, seed=0).random(PATHS).T)  # unscrambled, the first would be the worst on every day
    logs = np.array(list(product(*map(np.linspace, LOWEST, HIGHEST, _GRID))))
    covariance = np.eye(_STEPS) + np.tensordot(np.exp(2 * logs), covariances(_STEPS), 1)
    return np.asarray(np.linalg.cholesky(covariance) @ normals, np.float32).reshape(*_GRID, _STEPS, PATHS)


@cache
def _splits(week: int) -> Array:
    """(7, paths): a week's total cut at random, as multiples of an even share. Each day's have a mean of 1."""
    shares = np.random.default_rng(week).exponential(size=(7, PATHS))
    for axis in (1, 0) * 5:
        shares /= shares.mean(axis=axis, keepdims=True)
    return shares.astype(np.float32)
