"""Rolling origins of a history, read once by the starter, so that each trial only has to run the adapter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from coldcast.domain.arrays import Array, Index
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metrics import quantile_loss
from coldcast.models.network import Adapter, ordered
from coldcast.models.scale import Scale
from coldcast.models.spec import WEEKLY
from coldcast.models.training import rolling_origins


@dataclass(frozen=True)
class Origins:
    """A row for each series and origin. Tensors are on the device that trains."""

    outputs: Tensor  # (rows, horizons, all levels)
    states: Tensor  # (rows, horizons, STATE)
    targets: Tensor  # (rows, horizons, 2)
    week: Index  # (rows, horizons); which of the history's weeks is forecast
    actual: Array  # (rows, horizons); NaN past the history's end
    scale: Array  # (rows, 3); the fields of Scale

    @classmethod
    def of(cls, history: History, weeks: range, device: torch.device) -> Self:
        tensors, arrays = [], []
        for each in rolling_origins(history, weeks, WEEKLY):
            tensors.append((*Forecaster.starter().read(each.inputs), torch.from_numpy(each.targets()).nan_to_num()))
            week = np.tile(each.weeks + np.arange(WEEKLY.horizons), (len(each.actual), 1))
            arrays.append((week, each.actual, np.hstack([*vars(each.inputs.scale).values()])))
        outputs, states, targets = (torch.cat(column).to(device) for column in zip(*tensors, strict=True))
        return cls(outputs, states, targets, *(np.concatenate(column) for column in zip(*arrays, strict=True)))

    def since(self, week: int) -> Self:
        """The forecasts whose first week is `week` or later."""
        first = np.searchsorted(self.week[:, 0], week)
        return type(self)(*(column[first:] for column in vars(self).values()))

    @torch.no_grad()
    def quantiles(self, adapter: Adapter | None) -> Array:
        normalised = ordered(self.outputs + adapter(self.states) if adapter else self.outputs, WEEKLY)
        return Scale(*np.hsplit(self.scale, 3)).demand(normalised[..., WEEKLY.published].cpu().numpy())

    def loss(self, adapter: Adapter | None) -> float:
        """The total quantile loss, in units of demand."""
        losses = quantile_loss(actual=self.actual, quantiles=self.quantiles(adapter))
        return float(losses[~np.isnan(self.actual)].sum())
