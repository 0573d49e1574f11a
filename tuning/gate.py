"""The promotion gate: how much of an adapter to apply, and whether the result beats the champion, the live model.

Both are judged on the history's last weeks, which neither has learnt from. The daily network forecasts from each of
their days. Losses are added up by the week that was forecast, since series and origins share their good and bad weeks.
"""

from dataclasses import dataclass

import numpy as np
import torch

from coldcast.domain.arrays import Array
from coldcast.models.adapter import Adapter
from coldcast.models.history import History
from coldcast.models.metrics import quantile_loss
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import Spec
from coldcast.models.training import rolling_origins
from coldcast.tuning.adapting import losses
from coldcast.tuning.cells import Cells, judged

GATE_WEEKS = 6  # enough for a standard error
# Of an adapter's correction. Half way is the average of two models that err apart, and beyond it tends to lose.
SHARES = (0, 0.125, 0.25, 0.5)


@dataclass(frozen=True)
class Challenger:
    predictor: Predictor
    share: float
    losses: Array  # (GATE_WEEKS,); the quantile loss, in units of demand


def trusted_share(by_share: Array) -> int:
    """The last place in (SHARES, weeks) that beats share 0, and is within a standard error of the best.

    The adapter has already gained on many validating weeks, so these few cut its share only where they show a loss.
    """
    excess = by_share - by_share[np.nan_to_num(by_share.mean(axis=1), nan=np.inf).argmin()]
    behind, error = excess.mean(axis=1), excess.std(axis=1, ddof=1) / np.sqrt(excess.shape[1])
    return int(np.flatnonzero((behind <= error) & (behind < behind[0])).max(initial=0))


def shrunk(
    history: History, starter: Predictor, site: SiteIndex, adapter: Adapter | None, device: torch.device
) -> Challenger:
    """The starter with the site's index, and the trusted share of the adapter."""
    if adapter is None:
        return Challenger(starter, 0, gate_losses(history, starter, site))
    spec = starter.network.spec
    cells = Cells.of(history, _origins(history, spec), starter, site, device)
    if not len(cells := cells.select(cells.near & (cells.week < history.weeks))):
        return Challenger(starter, 0, np.zeros(GATE_WEEKS))
    week = cells.week.cpu().numpy() - (history.weeks - GATE_WEEKS)
    by_share = np.array(
        [np.bincount(week, each, GATE_WEEKS) for each in losses(adapter, cells, spec, SHARES)[:, 0].cpu()]
    )
    share = SHARES[place := trusted_share(by_share.astype(float))]
    return Challenger(
        Predictor(starter.network, adapter.shrunk(spec, share) if share else None), share, by_share[place]
    )


def gate_losses(history: History, predictor: Predictor, site: SiteIndex | None) -> Array:
    return weekly_losses(history, _origins(history, predictor.network.spec), predictor, site)[-GATE_WEEKS:]


def weekly_losses(history: History, origins: range, predictor: Predictor, site: SiteIndex | None) -> Array:
    """(weeks,): the quantile loss from these origins, by the week that was forecast."""
    spec, by_week = predictor.network.spec, np.zeros(history.weeks + judged(predictor.network.spec))
    for each in rolling_origins(history, origins, spec, site):
        near = np.s_[:, : judged(spec)]
        quantiles = predictor.distribution(each.history, each.inputs).knots[..., spec.published][near]
        loss = np.nansum(quantile_loss(actual=each.actual[near], quantiles=quantiles), axis=0)
        np.add.at(by_week, (each.day + np.arange(len(loss)) * (1 if spec.daily else 7)) // 7, loss)
    return by_week[: history.weeks]


def _origins(history: History, spec: Spec) -> range:
    return range(7 * (history.weeks - GATE_WEEKS), 7 * history.weeks, 1 if spec.daily else 7)
