"""Trains adapters on a user's own history, many settings at once.

All trials of a batch read the same cells, so a step is a few large products, which is what fills a GPU. They share
one optimiser too. Adam's steps do not depend on the gradient's size, so weight = start + rate * parameter gives each
trial, and each kind of input, a learning rate of its own.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from coldcast.models.adapter import CALENDAR, HABITS, HIDDEN, SEASONS, STATIC_RATE, Adapter
from coldcast.models.network import STATE
from coldcast.models.spec import Spec
from coldcast.tuning.cells import Cells

_BATCH, _STEPS, _PASSES = 512, (100, 300), 6  # steps: so many passes over the cells, within these bounds
_HALF_LIFE_WEEKS = 104  # of a cell's weight; last year's season must still count
_STAKES = 0.7  # a cell weighs as its range to this power: large items count for more, and small ones still count
_MEAN_WEIGHT = 0.1
_CELLS_AT_ONCE = 8192


def adapt(cells: Cells, spec: Spec, batch: Sequence[dict[str, float]], seed: int) -> Adapter:
    """An adapter with a trial for each of these settings."""
    device = cells.week.device
    adapter = Adapter(spec, torch.unique(cells.names).cpu(), len(batch), seed).to(device)
    places = adapter.places(cells.names.cpu().numpy()).to(device)
    setting = {name: torch.tensor([each[name] for each in batch], device=device)[:, None, None] for name in batch[0]}
    rates = _rates(setting, spec)
    starts = {name: each.detach() for name, each in adapter.named_parameters()}
    moves = {name: torch.zeros_like(each, requires_grad=True) for name, each in starts.items()}

    starter = cells.corrected(cells.no_change(), spec).clamp(min=0)
    width = starter[:, -3] - starter[:, 1] + 0.3
    chances = (width * cells.unit) ** _STAKES * 0.5 ** ((cells.week.max() - cells.week) / _HALF_LIFE_WEEKS)
    steps = min(max(_PASSES * len(cells) // _BATCH, _STEPS[0]), _STEPS[1])
    drawn = torch.multinomial(
        chances.cpu() + 1e-20, steps * _BATCH, True, generator=torch.Generator().manual_seed(seed)
    )
    optimiser = torch.optim.Adam(moves.values(), 1, eps=1e-12, fused=True)
    for step, rows in enumerate(drawn.to(device).reshape(steps, _BATCH)):
        part, weights = cells.select(rows), {name: starts[name] + rates[name] * moves[name] for name in moves}
        values = part.corrected(adapter(part.inputs, places[rows], weights), spec)
        optimiser.zero_grad()
        values.backward(_gradient(values.detach(), part.actual(spec), width[rows, None], spec))  # type: ignore[no-untyped-call]
        optimiser.param_groups[0]["lr"] = pace = min((step + 1) / 10, 1 - step / steps)
        optimiser.step()
        with torch.no_grad():
            for each in moves.values():
                each.mul_(1 - pace * setting["l2"])
    adapter.load_state_dict({name: starts[name] + rates[name] * moves[name] for name in moves}, strict=False)
    return adapter


@torch.no_grad()
def losses(adapter: Adapter, cells: Cells, spec: Spec, shares: Sequence[float]) -> Tensor:
    """(shares, trials, cells): the quantile loss with each share of the correction."""
    found = []
    for first in range(0, len(cells), _CELLS_AT_ONCE):
        part = cells.select(slice(first, first + _CELLS_AT_ONCE))
        change = adapter(part.inputs, adapter.places(part.names.cpu().numpy()).to(part.week.device))
        found.append(torch.stack([part.losses(share * change, spec) for share in shares]))
    return torch.cat(found, dim=2)


def _rates(setting: dict[str, Tensor], spec: Spec) -> dict[str, Tensor]:
    """Factors on each weight's steps. A hidden unit beyond a trial's number never gets a say."""
    rate = setting["learning_rate"]
    kinds: list[tuple[Tensor | float, int]] = [(1, len(spec.channels)), (STATIC_RATE, len(spec.static)), (1, STATE)]
    kinds += [(setting["calendar"], CALENDAR), (setting["seasons"], SEASONS), (1, HABITS)]
    inputs = torch.cat([(rate * pace).expand(-1, size, 1) for pace, size in kinds], 1)
    used = torch.arange(HIDDEN, device=rate.device)[:, None] < setting["hidden"]
    return {
        "read": inputs,
        "direct": inputs,
        "bias": rate,
        "write": rate * used,
        "habits": 4 * rate * setting["habits"],
    }


def _gradient(values: Tensor, actual: Tensor, width: Tensor, spec: Spec) -> Tensor:
    """Of the pinball loss of each quantile and the squared error of the mean, in units of the starter's range.

    A quantile below 0 means no demand, so it is right where nothing sold. A rare giant pulls the mean only so far.
    """
    quantiles, levels = values[..., :-1], values.new_tensor(spec.all_levels)
    pinball = torch.where(quantiles > actual, 1 - levels, -levels * (actual > 1e-4)) / len(levels)
    squared = _MEAN_WEIGHT * ((values[..., -1:] - actual) / width).clamp(-20, 20)
    return torch.cat([pinball, squared], -1) / width
