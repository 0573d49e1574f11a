"""The promotion gate: the challenger must beat the champion, the live model, on weeks that neither has learnt from."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metrics import quantile_loss
from coldcast.models.training import rolling_origins

MARGIN = 0.01  # of the champion's loss; less is not worth a change of model
STANDARD_ERRORS = 2  # a challenger that is no better passes about 1 time in 20, if its 6 weeks are independent


@dataclass(frozen=True)
class Comparison:
    """Quantile losses of each of the gate's weeks, over all horizons, as shares of all their demand."""

    challenger: Array
    champion: Array

    @property
    def gain(self) -> float:
        return float(1 - self.challenger.sum() / self.champion.sum()) if self.champion.any() else 0.0

    @property
    def won(self) -> bool:
        """A paired t-test by week, since series share their good and bad weeks: mean(d) > 2 sd(d) / sqrt(weeks)."""
        ahead = self.champion - self.challenger
        return self.gain > MARGIN and bool(ahead.mean() > STANDARD_ERRORS * ahead.std(ddof=1) / np.sqrt(len(ahead)))


def compare(history: History, *, challenger: Forecaster, champion: Forecaster, weeks: int) -> Comparison:
    """Both forecast the history's last `weeks` weeks, from each origin among them and the one just before."""
    first, horizons = history.weeks - weeks, min(challenger.spec.horizons, champion.spec.horizons)

    def shares(model: Forecaster) -> Array:
        losses, demand, spec = np.zeros(weeks + horizons), 0.0, model.spec
        for each in rolling_origins(history, range(first, history.weeks), spec):
            actual, quantiles = each.actual[:, :horizons], model.quantiles(each.inputs)[:, :horizons, spec.published]
            loss = np.where(np.isnan(actual), 0, quantile_loss(actual=actual, quantiles=quantiles, spec=spec))
            losses[each.weeks - first :][:horizons] += loss.sum(axis=0)
            demand += float(np.nansum(actual))
        return losses[:weeks] / (demand or 1)

    return Comparison(shares(challenger), shares(champion))
