"""The `days` table: the daily forecast, under what the planner knows."""

from typing import TYPE_CHECKING

import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.outputs import OUTPUTS
from coldcast.engine.holders import Holders
from coldcast.engine.horizons import by_horizon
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
    whole = forecast(state, model, series)
    found = Forecast(mean=whole.mean[:, :count], quantiles=whole.quantiles[:, :count])
    return by_horizon("days", state.catalog.series[series], found, origin=state.today - 1, model=model.name)
