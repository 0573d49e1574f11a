"""Trains the starter on simulated demand alone: python -m coldcast.models.pretrain out/starter.safetensors"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import date
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor

from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.muon import Muon
from coldcast.models.network import Head, Network, network_of, ordered
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import DAILY, WEEKLY, Spec
from coldcast.models.training import Examples, mean_loss, pinball, rolling_origins, sums_loss
from coldcast.simulator.pretraining.demand import simulate_market

_BATCH, _RATE = 256, 4e-3
_WEEKS, _SERIES, _ORIGINS = 180, 128, 24  # of one market
_MARKETS, _PASSES = 32, 2  # shuffled together, and read so often: making them takes as long as reading them
_MEAN_WEIGHT = 0.15  # beside the quantile loss
_SUMMED = 32  # series of a batch that train the dependence


def simulated_history(random: np.random.Generator, *, series: int, weeks: int, weekly_share: float = 0.3) -> History:
    """Series that never sell are all NaN."""
    market = simulate_market(random, series=series, weeks=weeks + WEEKLY.horizons, weekly_share=weekly_share)
    names = np.column_stack([np.zeros(series, int), market["sku"], np.arange(series)])
    history = History(first_week=date(2024, 1, 1), names=names, open_days=np.zeros((series, 0)), **market)
    return history.select(slice(None), weeks, WEEKLY.horizons)


def _market(random: np.random.Generator, spec: Spec) -> Iterator[Examples]:
    """Two thirds of the origins have a site's index: of few or many series, and up to 100 days out of date."""
    history = simulated_history(random, series=_SERIES, weeks=_WEEKS, weekly_share=0 if spec.daily else 0.3)
    for pooled in (0, int(2 ** random.uniform(1, 7)), _SERIES):
        days = 7 + ((7 * _WEEKS - 35) * random.random(_ORIGINS // 3) ** 1.25).astype(int)
        days = days if spec.daily else days // 7 * 7
        if not pooled:
            yield from rolling_origins(history, days, spec)
            continue
        site = SiteIndex.of(history.select(slice(pooled)))
        for day in days:
            known = replace(site, values=site.values[: max(day - int(100 * random.random() ** 2), 7)])
            yield from rolling_origins(history, [day], spec, known)


def _batches(random: np.random.Generator, spec: Spec, markets: int) -> Iterator[list[Tensor]]:
    """Steps, static features and targets, without end. Items that have long stopped selling are thinned out."""
    while True:
        parts = []
        for each in (each for _ in range(markets) for each in _market(random, spec)):
            rows = (each.history.demand[:, -8:] > 0).any(axis=1) | (random.random(len(each.rows)) < 0.4)
            steps = torch.from_numpy(each.inputs.steps[rows]).bfloat16().contiguous()
            parts.append((steps, torch.from_numpy(each.inputs.static[rows]), torch.from_numpy(each.targets()[rows])))
        columns = [torch.cat(column) for column in zip(*parts, strict=True)]
        order = np.concatenate([random.permutation(len(columns[0])) for _ in range(_PASSES)])
        for batch in torch.split(torch.from_numpy(order), _BATCH)[:-1]:
            yield [column[batch] for column in columns]


def _loss(network: Network, steps: Tensor, static: Tensor, targets: Tensor) -> Tensor:
    spec, known, targets = network.spec, ~targets[..., 0].isnan(), targets.nan_to_num()
    with torch.autocast("cpu", torch.bfloat16):
        outputs, states = network(steps, static)
    quantiles = ordered(outputs, spec)
    # Targets are logarithms, but planners count cases: a step that is expected to be big weighs more. So do near ones.
    q90, horizon = quantiles[..., spec.published.stop - 1].detach(), torch.arange(spec.horizons)
    if spec.daily:
        weight = q90.clamp(-4, 4).cosh().sqrt() * (0.3 + 0.9**horizon)
        weight = weight * (1 + 2 * steps[:, -spec.horizons :, spec.channels.index("holiday")])  # they are rare
    else:
        weight = (0.5 * targets[..., 2] * (q90 - targets[..., 1])).clip(0, 2).exp() * torch.where(horizon < 4, 1, 0.3)
    losses = pinball(quantiles, targets, spec) + _MEAN_WEIGHT * mean_loss(outputs, quantiles, targets, spec)
    assert isinstance(network.head, Head)
    few = np.s_[:_SUMMED]
    sums = sums_loss(network.head.dependence(states[few].detach()), quantiles[few], targets[few], spec)
    return (losses * weight * known).sum() / weight.sum() + (sums * known[few].cummin(dim=1).values).mean()


def train(spec: Spec, steps: int, seed: int) -> Network:
    torch.set_num_threads(1)  # sums, and so the weights, depend on the number of threads
    torch.manual_seed(seed)
    network = network_of(spec)
    named = dict(network.named_parameters())
    matrices = [name for name, each in named.items() if each.ndim == 2 and not name.startswith("head")]
    muon = Muon([named[name] for name in matrices])
    adam = torch.optim.Adam([each for name, each in named.items() if name not in matrices], fused=True)
    batches = _batches(np.random.default_rng(seed), spec, min(_MARKETS, steps))
    for step in range(steps):
        if step % 1000 == 0:
            typer.echo(f"{'Days' if spec.daily else 'Weeks'}: step {step:,} of {steps:,}", err=True)
        network.zero_grad()
        torch.autograd.backward(_loss(network, *next(batches)))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5, error_if_nonfinite=True)
        rate = _RATE * min((step + 1) / 50, 1 - step / steps)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon.step(rate)
    return network


def pretrain(out: Path, weekly_steps: int = 30_000, daily_steps: int = 10_000, seed: int = 0) -> None:
    """Each network trains on a core of its own."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        weekly, daily = map(Predictor, pool.map(train, (WEEKLY, DAILY), (weekly_steps, daily_steps), (seed, seed)))
    out.write_bytes(Forecaster(weekly, daily).to_bytes())


if __name__ == "__main__":
    typer.run(pretrain)
