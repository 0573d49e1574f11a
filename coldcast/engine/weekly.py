"""The `forecasts` table: the weekly forecast, under what the planner knows."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.time import monday_of
from coldcast.engine.holders import Holders
from coldcast.engine.horizons import by_horizon
from coldcast.engine.invalidation import Result
from coldcast.engine.overlay import SHAPE_DAYS
from coldcast.models.history import Forecast

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

FORECASTS = OUTPUTS["forecasts"].schema


def baseline(state: Holders, model: "Forecaster", series: Index) -> Forecast:
    return state.forecasts.latest(model, series, state.watermark).first(state.site.horizon_weeks)


def forecast(state: Holders, model: "Forecaster", series: Index) -> Forecast:
    """A week is scaled as its days are, each weighted by its share of the week."""
    own, rows = baseline(state, model, series), np.flatnonzero(_touched(state, series))
    if not len(rows):
        return own
    days, horizons = _days(state), state.site.horizon_weeks
    coming = state.forecasts.days(model, series[rows], state.watermark, len(days) + SHAPE_DAYS).mean
    over = state.today - days.start  # for these, the same weekdays of the next week stand in
    by_day = np.hstack([coming[:, 7 - over : 7], coming])
    weeks = by_day[:, : len(days)].reshape(len(rows), horizons, 7) + 1e-12
    shares = weeks / weeks.sum(axis=2, keepdims=True)
    by_day[:, : len(days)] = (shares * own.mean[rows, :, None]).reshape(len(rows), -1)
    found = state.overlay.days(series[rows], range(days.start, days.start + by_day.shape[1]), by_day, today=state.today)
    factor, firm = (each[:, : len(days)].reshape(shares.shape) for each in found)
    factor, firm = (factor * shares).sum(axis=2), firm.sum(axis=2)
    mean, quantiles = own.mean.astype(float), own.quantiles.astype(float)
    mean[rows], quantiles[rows] = factor * mean[rows] + firm, factor[..., None] * quantiles[rows] + firm[..., None]
    return Forecast(mean=mean, quantiles=quantiles)


def take(state: Holders, model: "Forecaster") -> pl.DataFrame:
    """The rows that changed, which also go on the track record."""
    complete = state.complete_weeks
    started = state.history.started(complete)
    split_anew = state.dirty.take(Result.WEEKS_SPLIT, started)
    series = np.union1d(state.dirty.take(Result.PUBLISHED_FORECAST, started), split_anew[_touched(state, split_anew)])
    if not len(series):
        return FORECASTS.to_frame()
    own, final = baseline(state, model, series), forecast(state, model, series)
    state.record.add(series, complete.stop, baseline=own, final=final, early=state.today == _days(state).start)
    items, origin = state.catalog.series[series], monday_of(complete[-1])
    return by_horizon("forecasts", items, final, origin=origin, model=model.name, baseline=own.mean)


def _days(state: Holders) -> range:
    first = monday_of(state.complete_weeks.stop)
    return range(first, first + 7 * state.site.horizon_weeks)


def _touched(state: Holders, series: Index) -> Mask:
    return state.overlay.touches(series, _days(state), today=state.today) if len(series) else np.zeros(0, bool)
