"""Bayesian optimisation by "expected improvement per second plus".

One Gaussian process with a squared-exponential kernel models the loss, and a second the logarithm of a trial's cost.
The next trial is the one that promises most improvement for its cost, over the lowest posterior mean "plus" a
small offset: equations 16 to 21 of the BO-BiLSTM paper.

skopt's own Optimizer takes its incumbent from losses and log-seconds together, so this loop uses only its parts.
"""

import warnings
from collections.abc import Callable, Sequence
from threading import Lock
from time import perf_counter

import numpy as np
from scipy.stats import norm, qmc, rankdata
from sklearn.exceptions import ConvergenceWarning
from skopt.acquisition import gaussian_ei
from skopt.learning import GaussianProcessRegressor
from skopt.learning.gaussian_process.kernels import RBF, ConstantKernel
from skopt.space import Space

from coldcast.domain.arrays import Array
from coldcast.models.metadata import Trial

Hyperparameters = dict[str, float]
# Gives the loss, which may be NaN, and the work done in any unit.
Objective = Callable[[Hyperparameters], tuple[float, float]]
BatchObjective = Callable[[Sequence[Hyperparameters]], list[tuple[float, float]]]

DIVERGED = 1e9  # the loss recorded in place of one that is not finite
_OPENING = 5  # trials before the processes have enough to go on
_CANDIDATES = 1000  # random points at which the expected improvement is compared
_APART = 0.4  # within about this distance of one trial, another of its batch promises little more
_OFFSET = 0.01  # the paper's "plus", in standard deviations of the ranked loss
_WARNINGS = Lock()  # their filters are the whole process's, and searches run side by side


def search(
    objective: Objective, space: Space, *, trials: int, seed: int, timed: bool = False, earlier: Sequence[Trial] = ()
) -> list[Trial]:
    """One trial at a time."""
    return search_batches(
        lambda batch: [objective(*batch)], space, trials=trials, batch=1, seed=seed, timed=timed, earlier=earlier
    )


def search_batches(
    objective: BatchObjective,
    space: Space,
    *,
    trials: int,
    batch: int,
    seed: int,
    timed: bool = False,
    earlier: Sequence[Trial] = (),
) -> list[Trial]:
    """Dimensions need `transform="normalize"`. The best `earlier` trials are tried again first, on today's data."""
    random, names, opened = np.random.default_rng(seed), space.dimension_names, batch * -(-_OPENING // batch)
    fitting = [each for each in earlier if list(each.settings) == names and list(each.settings.values()) in space]
    opening = [list(each.settings.values()) for each in sorted(fitting, key=lambda each: each.loss)[:2]]
    opening += space.inverse_transform(qmc.LatinHypercube(space.n_dims, seed=random).random(opened - len(opening)))
    done: list[Trial] = []
    for first in range(0, trials, batch):
        count = min(batch, trials - first)
        points = opening[first : first + count] if first < opened else _propose(done, space, random, count)
        settings = [dict(zip(names, map(float, point), strict=True)) for point in points]
        started = perf_counter()
        results = objective(settings)
        seconds = (perf_counter() - started) / count
        for each, (loss, work) in zip(settings, results, strict=True):
            done.append(
                Trial(each, float(loss) if abs(loss) < DIVERGED else DIVERGED, float(seconds if timed else work))
            )
    return done


def best(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda each: each.loss)


def _propose(done: list[Trial], space: Space, random: np.random.Generator, count: int) -> list[list[float]]:
    tried = space.transform([list(each.settings.values()) for each in done])
    # By rank, so that one diverged trial does not flatten the differences among the good ones.
    losses = norm.ppf((rankdata([each.loss for each in done]) - 0.5) / len(done))
    nearby = tried[losses.argmin()] + random.normal(0, 0.1, (_CANDIDATES // 4, space.n_dims))
    candidates = np.vstack([random.random((_CANDIDATES, space.n_dims)), nearby.clip(0, 1)])
    costs = np.log([each.cost for each in done])
    cost = np.exp(_fit(tried, costs - costs.mean()).predict(candidates))
    process = _fit(tried, losses)
    incumbent = process.predict(np.vstack([tried, candidates])).min()
    # skopt subtracts its offset, and the paper adds it.
    promise, chosen = gaussian_ei(candidates, process, incumbent, xi=-_OFFSET) / cost + 1e-300, []
    for _ in range(count):
        chosen.append(candidates[promise.argmax()])
        promise *= -np.expm1(-(((candidates - chosen[-1]) / _APART) ** 2).sum(axis=1))
    points: list[list[float]] = space.inverse_transform(np.array(chosen))
    return points


def _fit(points: Array, values: Array) -> GaussianProcessRegressor:
    kernel = ConstantKernel(1, (0.1, 10)) * RBF(np.full(points.shape[1], 0.5), (0.15, 3))
    # A length at its bound is an answer.
    with _WARNINGS, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianProcessRegressor(kernel, noise="gaussian").fit(points, values)
