"""Examples cut from a history at rolling origins, and the loss that every network here is trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from coldcast.domain.arrays import Array
from coldcast.models.features import Features, features
from coldcast.models.history import History
from coldcast.models.spec import Spec


@dataclass(frozen=True)
class Examples:
    """Every series that had begun, as it was known after `weeks` weeks."""

    weeks: int
    inputs: Features
    actual: Array  # (series, horizons); NaN past the history's end

    def targets(self) -> Array:
        """(series, horizons, 2): the actual demand and no demand, both normalised."""
        both = self.actual, np.zeros_like(self.actual)
        return np.stack([self.inputs.scale.normalise(each) for each in both], axis=2, dtype=np.float32)


def rolling_origins(history: History, origins: Iterable[int], spec: Spec) -> Iterator[Examples]:
    for weeks in origins:
        rows = np.flatnonzero(~np.isnan(history.demand[:, weeks - 1]))
        if len(rows):
            actual = history.demand[rows, weeks : weeks + spec.horizons].clip(0)
            actual = np.pad(actual, ((0, 0), (0, spec.horizons - actual.shape[1])), constant_values=np.nan)
            yield Examples(weeks, features(history.select(rows, weeks), spec), actual)


def pinball(quantiles: Tensor, targets: Tensor, spec: Spec) -> Tensor:
    """The quantile loss (batch, horizons) of normalised quantiles (batch, horizons, all levels).

    Those below that of no demand all mean 0, so in an empty week they cost nothing.
    """
    actual, nothing = targets[..., :1], targets[..., 1:]
    miss = actual - quantiles
    levels = quantiles.new_tensor(spec.all_levels)
    return (miss * torch.where(miss > 0, levels * (actual > nothing), levels - 1)).mean(dim=2)
