"""Rolling origins of a history, read once by the starter, so that a trial only has to run its adapter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from coldcast.models.adapter import adapter_inputs
from coldcast.models.history import History
from coldcast.models.network import mean_of, ordered
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import Spec
from coldcast.models.training import linear, rolling_origins

_FAR_SHARE = 0.3  # of the cells beyond the judged horizons, that are kept


def judged(spec: Spec) -> int:
    """The horizons by which a model is scored: those that most orders rest on."""
    return 14 if spec.daily else 4


@dataclass(frozen=True)
class Cells:
    """A cell is one series, origin and horizon whose demand is known. Tensors are on the device that trains."""

    inputs: Tensor  # (cells, inputs); the adapter's
    names: Tensor  # (cells, 3)
    outputs: Tensor  # (cells, outputs)
    targets: Tensor  # (cells, 3)
    unit: Tensor  # (cells,); of the scale
    origin: Tensor  # (cells,); the history's week that the first horizon lies in
    week: Tensor  # (cells,); the one that is forecast
    near: Tensor  # (cells,); whether the horizon is judged

    @classmethod
    def of(
        cls,
        history: History,
        days: Iterable[int],
        starter: Predictor,
        site: SiteIndex,
        device: torch.device,
        *,
        idle: bool = True,
    ) -> Self:
        spec, random, parts = starter.network.spec, np.random.default_rng(0), []
        for each in rolling_origins(history, days, spec, site, idle=idle):
            outputs, states = starter.read(each.inputs)
            near = np.arange(spec.horizons) < judged(spec)
            row, ahead = np.nonzero(
                ~np.isnan(each.actual) & ~each.inputs.shut & (near | (random.random(each.actual.shape) < _FAR_SHARE))
            )
            week = (each.day + ahead * (1 if spec.daily else 7)) // 7
            names, targets = each.history.names[row], each.targets()[row, ahead]
            unit = (each.inputs.scale.unit[row, 0] * each.inputs.season[ahead]).astype(np.float32)
            inputs = adapter_inputs(states, each.inputs, each.history, spec)[row, ahead]
            more = map(torch.from_numpy, (targets, unit, np.full_like(week, each.day // 7), week, near[ahead]))
            parts.append((inputs, torch.from_numpy(names), outputs[row, ahead], *more))
        return cls(*map(torch.cat, zip(*parts, strict=True))).to(device)

    def __len__(self) -> int:
        return len(self.week)

    def select(self, cells: Tensor | slice) -> Self:
        return type(self)(*(column[cells] for column in vars(self).values()))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(column.to(device) for column in vars(self).values()))

    def no_change(self) -> Tensor:
        return self.outputs.new_zeros(self.outputs.shape[1])

    def corrected(self, change: Tensor, spec: Spec) -> Tensor:
        """(..., cells, all levels and the mean) in the scale's units, after an adapter's change; not cut off at 0."""
        outputs = self.outputs + change
        knots = linear(ordered(outputs, spec), self.targets, spec)
        return torch.cat([knots, mean_of(knots, outputs)[..., None]], -1)

    def actual(self, spec: Spec) -> Tensor:
        """(cells, 1), in the scale's units."""
        return linear(self.targets[:, :1], self.targets, spec)

    def losses(self, change: Tensor, spec: Spec) -> Tensor:
        """(..., cells): the quantile loss, in units of demand."""
        miss = self.actual(spec) - self.corrected(change, spec)[..., spec.published].clamp(min=0)
        return 2 * (miss * (miss.new_tensor(spec.levels) - (miss < 0).float())).mean(dim=-1) * self.unit
