"""Trains the starter on simulated demand alone: python -m coldcast.models.pretrain out/starter.safetensors"""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import torch
import typer
from rich.progress import track
from torch import Tensor

from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.muon import Muon
from coldcast.models.network import Starter, ordered
from coldcast.models.spec import WEEKLY
from coldcast.models.training import pinball, rolling_origins
from coldcast.simulator.pretraining.demand import simulate_market

_BATCH, _RATE = 256, 4e-3
_WEEKS, _SERIES, _ORIGINS = 190, 96, 28  # of one market
_MARKETS = 48  # shuffled together


def simulated_history(random: np.random.Generator, *, series: int, weeks: int) -> History:
    """Series that never sell are all NaN."""
    market = simulate_market(random, series=series, weeks=weeks + WEEKLY.horizons)
    return History(first_week=date(2024, 1, 1), **market).select(slice(None), weeks, WEEKLY.horizons)


def _batches(random: np.random.Generator) -> Iterator[list[Tensor]]:
    """Steps, static, targets and spreads, without end."""
    while True:
        parts = []
        for _ in range(_MARKETS):
            history = simulated_history(random, series=_SERIES, weeks=_WEEKS)
            origins = 1 + random.choice(_WEEKS - WEEKLY.horizons, _ORIGINS, replace=False)
            parts += [
                (each.inputs.steps, each.inputs.static, each.targets(), each.inputs.scale.spread)
                for each in rolling_origins(history, origins, WEEKLY)
            ]
        columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True)]
        for rows in torch.split(torch.from_numpy(random.permutation(len(columns[0]))), _BATCH)[:-1]:
            yield [column[rows] for column in columns]


def pretrain(out: Path, steps: int = 22_000, seed: int = 0) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # sums, and so the weights, depend on the number of threads
    torch.manual_seed(seed)
    network = Starter(WEEKLY)
    matrices = {each for each in network.parameters() if each.ndim == 2 and each is not network.head.weight}
    muon = Muon([*matrices])
    adam = torch.optim.Adam([each for each in network.parameters() if each not in matrices], fused=True)
    batches = _batches(np.random.default_rng(seed))
    for step in track(range(steps), "Pretraining"):
        inputs, static, targets, spread = next(batches)
        network.zero_grad()
        quantiles = ordered(network(inputs, static)[0], WEEKLY)
        # Targets are logarithms, but planners count cases: a week that is expected to be big weighs more.
        q90 = quantiles[..., WEEKLY.published.stop - 1].detach()
        weight = (0.5 * spread * (q90 - targets[..., 1])).clip(0, 2).exp()
        torch.autograd.backward((pinball(quantiles, targets, WEEKLY) * weight).sum() / weight.sum())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        rate = _RATE * min((step + 1) / 50, 1 - step / steps)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon.step(rate)
    out.write_bytes(Forecaster(network).to_bytes())


if __name__ == "__main__":
    typer.run(pretrain)
