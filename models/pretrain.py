"""Trains the starter on simulated demand alone: python -m coldcast.models.pretrain models/starter.safetensors"""

from collections.abc import Iterator
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import typer
from rich.progress import track
from torch import Tensor

from coldcast.models.forecaster import Forecaster
from coldcast.models.history import HORIZONS, History
from coldcast.models.network import Starter, ordered
from coldcast.models.training import pinball, rolling_origins
from coldcast.simulator.pretraining_demand import simulate_market

_BATCH = 256
_WEEKS, _SERIES, _ORIGINS = 190, 128, 32  # of one market
_MARKETS = 24  # shuffled together


def simulated_history(random: np.random.Generator, *, series: int, weeks: int) -> History:
    """Series that never sell are all NaN."""
    market = simulate_market(random, series=series, weeks=weeks + HORIZONS)
    return History(first_week=date(2024, 1, 1), **vars(market)).select(slice(None), weeks)


def _batches(random: np.random.Generator) -> Iterator[list[Tensor]]:
    """Steps, traits and targets, without end."""
    while True:
        parts = []
        for _ in range(_MARKETS):
            history = simulated_history(random, series=_SERIES, weeks=_WEEKS)
            origins = 1 + random.choice(_WEEKS - HORIZONS, _ORIGINS, replace=False)
            parts += [
                (each.inputs.steps, each.inputs.traits, each.targets()) for each in rolling_origins(history, origins)
            ]
        columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]
        for rows in torch.from_numpy(random.permutation(len(columns[0]))).split(_BATCH)[:-1]:
            yield [column[rows] for column in columns]


def pretrain(out: Path, steps: int = 30_000, seed: int = 0) -> None:
    torch.set_num_threads(1)  # sums, and so the weights, depend on the number of threads
    torch.manual_seed(seed)
    network = Starter()
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, steps, pct_start=0.03, anneal_strategy="linear", cycle_momentum=False
    )
    for inputs, traits, targets in track(islice(_batches(np.random.default_rng(seed)), steps), "Pretraining", steps):
        optimiser.zero_grad()
        torch.autograd.backward(pinball(ordered(network(inputs, traits)[0]), targets).mean())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        schedule.step()
    out.write_bytes(Forecaster(network).to_bytes())


if __name__ == "__main__":
    typer.run(pretrain)
