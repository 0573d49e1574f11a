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

GATE_WEEKS = 6
# Of an adapter's correction. Half way is the average of two models that err apart, and beyond it tends to lose.
SHARES = (0, 0.125, 0.25, 0.5)
_GATE_WEIGHT = 3


@dataclass(frozen=True)
class Validated:
    """An adapter, and the part of the starter's loss that its settings saved on so many validating weeks."""

    adapter: Adapter
    gain: float
    weeks: int


@dataclass(frozen=True)
class Challenger:
    predictor: Predictor
    share: float
    losses: Array  # (GATE_WEEKS,); the quantile loss, in units of demand


def trusted_share(by_share: Array, validated: Validated) -> int:
    """The place in (SHARES, weeks) with the lowest sum of the weeks' losses, the gate's and the validating ones.

    loss = 3 * 6 * (gate's loss / that of share 0) - weeks * gain * share / 0.5. Six weeks alone are too few to go by,
    but each counts three times, as they are the latest, and the search has not seen them.
    """
    on_gate = (by_share.sum(axis=1) + 1e-30) / (by_share[0].sum() + 1e-30)
    earlier = validated.weeks * validated.gain * np.array(SHARES) / SHARES[-1]
    return int(np.nan_to_num(_GATE_WEIGHT * GATE_WEEKS * on_gate - earlier, nan=np.inf).argmin())


def shrunk(
    history: History, starter: Predictor, site: SiteIndex, validated: Validated | None, device: torch.device
) -> Challenger:
    """The starter with the site's index, and the trusted share of the adapter."""
    if validated is None:
        return Challenger(starter, 0, gate_losses(history, starter, site))
    spec, adapter = starter.network.spec, validated.adapter
    cells = Cells.of(history, _origins(history, spec), starter, site, device)
    if not len(cells := cells.select(cells.near & (cells.week < history.weeks))):
        return Challenger(starter, 0, np.zeros(GATE_WEEKS))
    week = cells.week.cpu().numpy() - (history.weeks - GATE_WEEKS)
    by_share = np.array(
        [np.bincount(week, each, GATE_WEEKS) for each in losses(adapter, cells, spec, SHARES)[:, 0].cpu()]
    )
    share = SHARES[place := trusted_share(by_share.astype(float), validated)]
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
