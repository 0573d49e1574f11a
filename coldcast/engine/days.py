"""The `days` table: the daily forecast, under what the planner knows."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.outputs import OUTPUTS, QUANTILES
from coldcast.engine.holders import Holders
from coldcast.models.history import Forecast
from coldcast.models.spec import DAILY
from coldcast.planning import paths

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

DAYS = OUTPUTS["days"].schema


def forecast(state: Holders, model: "Forecaster", series: Index) -> Forecast:
    """From the first day that is not over."""
    count = DAILY.horizons
    baseline = state.forecasts.days(model, series, state.watermark, count)
    days = range(state.today, state.today + count)
    factor, firm = state.overlay.days(series, days, baseline.mean, today=state.today)
    quantiles: Array = factor[..., None] * paths.quantiles(baseline, count) + firm[..., None]
    return Forecast(mean=factor * baseline.mean + firm, quantiles=quantiles)


def rows(state: Holders, model: "Forecaster", series: Index, count: int = DAILY.horizons) -> pl.DataFrame:
    if not len(series):
        return DAYS.to_frame()
    found, horizon = forecast(state, model, series), np.tile(np.arange(1, count + 1), len(series))
    values = np.dstack([found.mean, found.quantiles])[:, :count].reshape(len(horizon), -1).astype(float).round(4)
    columns = {
        "origin": state.today - 1,
        "horizon": horizon,
        "day": state.today - 1 + horizon,
        **dict(zip(["mean", *QUANTILES], values.T, strict=True)),
        "model": model.name,
    }
    return state.catalog.series[series.repeat(count)].hstack(pl.DataFrame(columns)).cast(DAYS)
