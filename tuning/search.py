"""Bayesian optimisation by "expected improvement per second plus".

One Gaussian process with a squared-exponential kernel models the loss, and a second the logarithm of a trial's cost.
The next trial is the one that promises most improvement for its cost, over the lowest posterior mean "plus" a
small offset: equations 16 to 21 of the BO-BiLSTM paper.

skopt's own Optimizer takes its incumbent from losses and log-seconds together, so this loop uses only its parts.
"""

import warnings
from collections.abc import Callable, Sequence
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

DIVERGED = 1e9  # the loss recorded in place of one that is not finite
_OPENING = 5  # trials before the processes have enough to go on
_CANDIDATES = 1000  # random points at which the expected improvement is compared
_OFFSET = 0.01  # the paper's "plus", in standard deviations of the ranked loss


def search(
    objective: Objective, space: Space, *, trials: int, seed: int, timed: bool = False, earlier: Sequence[Trial] = ()
) -> list[Trial]:
    """Dimensions need `transform="normalize"`. The best `earlier` trials are tried again first, on today's data."""
    random = np.random.default_rng(seed)
    names = space.dimension_names
    fitting = [each for each in earlier if list(each.settings) == names and list(each.settings.values()) in space]
    opening = [list(each.settings.values()) for each in sorted(fitting, key=lambda each: each.loss)[:2]]
    opening += space.inverse_transform(qmc.LatinHypercube(space.n_dims, seed=random).random(_OPENING - len(opening)))
    done: list[Trial] = []
    for number in range(trials):
        point = opening[number] if number < _OPENING else _propose(done, space, random)
        settings = dict(zip(names, map(float, point), strict=True))
        started = perf_counter()
        loss, work = objective(settings)
        cost = perf_counter() - started if timed else work
        done.append(Trial(settings, float(loss) if abs(loss) < DIVERGED else DIVERGED, cost))
    return done


def best(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda each: each.loss)


def _propose(done: list[Trial], space: Space, random: np.random.Generator) -> list[float]:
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
    choice = candidates[None, (gaussian_ei(candidates, process, incumbent, xi=-_OFFSET) / cost).argmax()]
    point: list[float] = space.inverse_transform(choice)[0]
    return point


def _fit(points: Array, values: Array) -> GaussianProcessRegressor:
    kernel = ConstantKernel(1, (0.1, 10)) * RBF(np.full(points.shape[1], 0.5), (0.15, 3))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a length at its bound is an answer
        return GaussianProcessRegressor(kernel, noise="gaussian").fit(points, values)
