"""Scores of forecasts against actual demand. A score that has no meaning, such as a share of nothing, is NaN."""

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.models.spec import WEEKLY, Spec


def quantile_loss(*, actual: Array, quantiles: Array, spec: Spec = WEEKLY) -> Array:
    """2 * mean over levels q of max(q e, (q - 1) e), where e = actual - quantile. Levels are the last axis."""
    miss, levels = actual[..., None] - quantiles, np.array(spec.levels)
    return np.asarray(2 * np.maximum(levels * miss, (levels - 1) * miss).mean(axis=-1))


def point_scores(*, actual: Array, forecast: Array) -> dict[str, float]:
    """Both are flat. RPD is the spread of demand over the spread of the error."""
    error = forecast - actual
    mse = float(np.mean(error**2))
    return {
        "wape": _share(np.abs(error).sum(), actual.sum()),
        "bias": _share(error.sum(), actual.sum()),
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.abs(error).mean()),
        "r2": 1 - _share(mse, actual.var()),
        "rpd": _share(actual.std(), error.std()),
    }


def quantile_scores(*, actual: Array, quantiles: Array) -> dict[str, float]:
    """(rows,) and (rows, levels). Coverage is that of q10 to q90, and should be near 0.8."""
    return {
        "quantile_loss": _share(quantile_loss(actual=actual, quantiles=quantiles).sum(), actual.sum()),
        "coverage": float(np.mean((quantiles[:, 0] <= actual) & (actual <= quantiles[:, -1]))),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan
