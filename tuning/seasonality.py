"""Finds how much of the site's season to take out of each series before the weekly network reads it."""

from dataclasses import replace

import numpy as np

from coldcast.models.history import History
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import LEAST_SEASON_WEEKS, SiteIndex
from coldcast.tuning.gate import weekly_losses

_POWERS = (0.0, 0.4, 0.8)
_WEEKS, _APART = 104, 4  # how far back origins go, and the weeks between them, so that each week is forecast once
_LEAST_ORIGINS = 6


def seasonality(history: History, starter: Predictor, site: SiteIndex) -> float:
    """The power with the lowest mean(d) + sd(d) / sqrt(origins), where d is an origin's excess loss over power 0."""
    first = max(history.weeks - _WEEKS, int(np.isnan(site.over(history)).argmin()) // 7 + LEAST_SEASON_WEEKS)
    count = (history.weeks - first) // _APART
    if count < _LEAST_ORIGINS:
        return _POWERS[0]
    origins = range(7 * (history.weeks - count * _APART), 7 * history.weeks, 7 * _APART)
    losses = np.array([weekly_losses(history, origins, starter, replace(site, seasonality=each)) for each in _POWERS])
    excess = (losses - losses[0])[:, -count * _APART :].reshape(len(_POWERS), count, _APART).sum(axis=2)
    return _POWERS[np.argmin(excess.mean(axis=1) + excess.std(axis=1, ddof=1) / np.sqrt(count))]
