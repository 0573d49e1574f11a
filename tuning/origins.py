"""Rolling origins of a history, read once by the starter, so that each trial only has to run the adapter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from coldcast.domain.arrays import Array, Index
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import HORIZONS, History
from coldcast.models.metrics import quantile_loss
from coldcast.models.network import PUBLISHED, Adapter, ordered
from coldcast.models.scale import Scale
from coldcast.models.training import rolling_origins


@dataclass(frozen=True)
class Origins:
    """A row for each series and origin. Tensors are on the device that trains."""

    outputs: Tensor  # (rows, HORIZONS, ALL_LEVELS)
    states: Tensor  # (rows, HORIZONS, STATE)
    targets: Tensor  # (rows, HORIZONS, 2)
    week: Index  # (rows, HORIZONS); which of the history's weeks is forecast
    actual: Array  # (rows, HORIZONS); NaN past the history's end
    scale: Array  # (rows, 3); the fields of Scale

    @classmethod
    def of(cls, history: History, weeks: range, device: torch.device) -> Self:
        tensors, arrays = [], []
        for each in rolling_origins(history, weeks):
            tensors.append((*Forecaster.starter().read(each.inputs), torch.from_numpy(each.targets()).nan_to_num()))
            week = np.tile(each.weeks + np.arange(HORIZONS), (len(each.actual), 1))
            arrays.append((week, each.actual, np.hstack([*vars(each.inputs.scale).values()])))
        outputs, states, targets = (torch.cat(column).to(device) for column in zip(*tensors, strict=True))
        return cls(outputs, states, targets, *(np.concatenate(column) for column in zip(*arrays, strict=True)))

    def since(self, week: int) -> Self:
        """The forecasts whose first week is `week` or later."""
        first = np.searchsorted(self.week[:, 0], week)
        return type(self)(*(column[first:] for column in vars(self).values()))

    @torch.no_grad()
    def quantiles(self, adapter: Adapter | None) -> Array:
        scores = ordered(self.outputs + adapter(self.states) if adapter else self.outputs)[..., PUBLISHED]
        return Scale(*np.hsplit(self.scale, 3)).demand(scores.cpu().numpy())

    def loss(self, adapter: Adapter | None) -> float:
        """The total quantile loss, in units of demand."""
        losses = quantile_loss(actual=self.actual, quantiles=self.quantiles(adapter))
        return float(losses[~np.isnan(self.actual)].sum())
