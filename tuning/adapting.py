"""Trains an adapter on a user's own weeks."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch
from skopt.space import Integer, Real, Space

from coldcast.domain.arrays import Array
from coldcast.models.network import STATE, Adapter, ordered
from coldcast.models.spec import WEEKLY
from coldcast.models.training import pinball
from coldcast.tuning.origins import Origins
from coldcast.tuning.search import Hyperparameters

_SHRINKAGE = "trust"  # as models store it: the factor on the learnt correction, so 1 applies all of it
_HALF_LIFE_WEEKS = 104  # of an example's weight; last year's season must still count
SPACE = Space(
    [
        Integer(8, 64, "log-uniform", transform="normalize", name="hidden"),
        Real(3e-4, 3e-2, "log-uniform", transform="normalize", name="learning_rate"),
        Real(1e-7, 1e-2, "log-uniform", transform="normalize", name="l2"),
        Real(0.2, 1, transform="normalize", name=_SHRINKAGE),
    ]
)
_BATCH, _STAGES, _STEPS = 128, 3, 50


def stage_work(settings: Hyperparameters) -> float:
    """Counted work that is about proportional to a stage's time."""
    return 1 + settings["hidden"] * (STATE + settings["hidden"]) / 3000


def adapt(origins: Origins, settings: Hyperparameters, *, weeks: int, seed: int) -> Iterator[Adapter]:
    """Learn from the history's first `weeks` weeks, and give the adapter as it stands after each stage."""
    chances, weights = _importance(origins, weeks)
    batches = np.random.default_rng(seed).choice(len(chances), (_STAGES, _STEPS, _BATCH), p=chances)
    device = origins.states.device
    weight = torch.from_numpy(weights).to(device)
    adapter = Adapter(int(settings["hidden"]), seed).to(device)
    optimiser = torch.optim.Adam(
        adapter.parameters(), settings["learning_rate"], weight_decay=settings["l2"], fused=True
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, _STAGES * _STEPS)
    for stage in torch.from_numpy(batches).to(device):
        for rows in stage:
            optimiser.zero_grad()
            quantiles = ordered(origins.outputs[rows] + adapter(origins.states[rows]), WEEKLY)
            torch.autograd.backward((pinball(quantiles, origins.targets[rows], WEEKLY) * weight[rows]).mean())
            optimiser.step()
            schedule.step()
        yield _shrunk(adapter, settings[_SHRINKAGE])


def _importance(origins: Origins, weeks: int) -> tuple[Array, Array]:
    """How often to draw each row, and each horizon's weight within it, by stakes = sqrt(q90 - q10) * decay with age."""
    quantiles = origins.quantiles(None)
    stakes = np.sqrt(quantiles[..., -1] - quantiles[..., 0] + 1e-9) * (origins.week < weeks)
    stakes *= 0.5 ** ((weeks - origins.week) / _HALF_LIFE_WEEKS)
    row = stakes.mean(axis=1, keepdims=True)
    return row[:, 0] / row.sum(), (stakes / (row + 1e-12)).astype(np.float32)


@torch.no_grad()
def _shrunk(adapter: Adapter, shrinkage: float) -> Adapter:
    shrunk = deepcopy(adapter)
    for weights in shrunk.head.parameters():
        weights.mul_(shrinkage)
    return shrunk
