"""Sets the mean right in total. The gate judges quantiles alone, and misses a bias from rare large days."""

import numpy as np
import torch

from coldcast.models.adapter import Adapter
from coldcast.models.predictor import Predictor
from coldcast.tuning.cells import Cells

_WEEKS = 52
_TRIMMED = 0.05  # of the weeks, at each end, so that no one bulk order counts
_LEAST_WEEKS, _MOST_FACTOR = 8, 1.25


@torch.no_grad()
def mean_factor(cells: Cells, predictor: Predictor) -> float:
    """1 + b * b^2 / (b^2 + s^2), where b = actual / forecast - 1 over the last year, and s is its standard error."""
    if not len(cells):
        return 1
    spec, adapter, change = predictor.network.spec, predictor.adapter, cells.no_change()
    cells = cells.select(cells.near & (cells.week > cells.week.max() - _WEEKS)).to(torch.device("cpu"))
    if isinstance(adapter, Adapter):
        change = adapter(cells.inputs, adapter.places(cells.names.numpy()))[0]
    values = cells.actual(spec)[:, 0], cells.corrected(change.cpu(), spec)[:, -1].clamp(min=0)
    actual, forecast = (np.bincount(cells.week.numpy(), (each * cells.unit).numpy()) for each in values)
    weeks = np.flatnonzero(forecast > 0)
    if len(weeks) < _LEAST_WEEKS:
        return 1
    cut = int(np.ceil(_TRIMMED * len(weeks)))
    weeks = weeks[np.argsort(actual[weeks] / forecast[weeks])][cut:-cut]
    bias = actual[weeks].sum() / forecast[weeks].sum() - 1
    variance = (actual[weeks] / forecast[weeks]).var() / len(weeks)
    return float(np.float32(np.clip(1 + bias**3 / (bias**2 + variance + 1e-12), 1 / _MOST_FACTOR, _MOST_FACTOR)))
