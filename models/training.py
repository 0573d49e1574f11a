"""Examples cut from a history at rolling origins, and the loss that every network here is trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from coldcast.domain.arrays import Array
from coldcast.models.features import Features, features
from coldcast.models.history import HORIZONS, History
from coldcast.models.network import ALL_LEVELS


@dataclass(frozen=True)
class Examples:
    """Every series that had begun, as it was known after `weeks` weeks."""

    weeks: int
    inputs: Features
    actual: Array  # (series, HORIZONS); NaN past the history's end

    def targets(self) -> Array:
        """(series, HORIZONS, 2): the actual score, and the score of no demand."""
        score = self.inputs.scale.score
        return np.stack([score(self.actual), score(np.zeros_like(self.actual))], axis=2, dtype=np.float32)


def rolling_origins(history: History, origins: Iterable[int]) -> Iterator[Examples]:
    for weeks in origins:
        rows = np.flatnonzero(~np.isnan(history.demand[:, weeks - 1]))
        if len(rows):
            actual = history.demand[rows, weeks : weeks + HORIZONS].clip(0)
            actual = np.pad(actual, ((0, 0), (0, HORIZONS - actual.shape[1])), constant_values=np.nan)
            yield Examples(weeks, features(history.select(rows, weeks)), actual)


def pinball(scores: Tensor, targets: Tensor) -> Tensor:
    """The quantile loss (batch, HORIZONS) of scores (batch, HORIZONS, ALL_LEVELS).

    Scores below that of no demand all mean 0, so in an empty week they cost nothing.
    """
    actual, nothing = targets[..., :1], targets[..., 1:]
    miss = actual - scores
    levels = scores.new_tensor(ALL_LEVELS)
    return (miss * torch.where(miss > 0, levels * (actual > nothing), levels - 1)).mean(dim=2)
