"""The promotion gate: a candidate must beat the live model on recent weeks that neither has learnt from."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import HORIZONS, History
from coldcast.models.metrics import quantile_loss
from coldcast.models.network import PUBLISHED
from coldcast.models.training import rolling_origins

MARGIN = 0.01  # of the live model's loss
STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Contest:
    """Quantile losses of each of the gate's weeks, over all horizons, as shares of all their demand."""

    candidate: Array
    live: Array

    @property
    def gain(self) -> float:
        return float(1 - self.candidate.sum() / self.live.sum()) if self.live.any() else 0.0

    @property
    def won(self) -> bool:
        """Series share their good and bad weeks, so luck is judged from week to week, however many series there are."""
        ahead = self.live - self.candidate
        luck = STANDARD_ERRORS * ahead.std(ddof=1) / np.sqrt(len(ahead))
        return self.gain > MARGIN and bool(ahead.mean() > luck)


def contest(history: History, *, candidate: Forecaster, live: Forecaster, weeks: int) -> Contest:
    """Both forecast the history's last `weeks` weeks, from each origin among them and the one just before."""
    losses, demand = np.zeros((2, weeks + HORIZONS)), 0.0
    first = history.weeks - weeks
    for each in rolling_origins(history, range(first, history.weeks)):
        quantiles = np.stack([model.quantiles(each.inputs)[..., PUBLISHED] for model in (candidate, live)])
        loss = np.where(np.isnan(each.actual), 0, quantile_loss(actual=each.actual, quantiles=quantiles))
        losses[:, each.weeks - first :][:, :HORIZONS] += loss.sum(axis=1)
        demand += float(np.nansum(each.actual))
    return Contest(*losses[:, :weeks] / (demand or 1))
