"""The latest forecast of every series, made again when its inputs change, and the record of earlier ones."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.calendar import day_marks
from coldcast.domain.outputs import OUTPUTS, QUANTILES
from coldcast.domain.settings import Site
from coldcast.domain.time import date_of, days_of, monday_of, week_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.by_week import padded
from coldcast.engine.demand.weeks import KEPT_WEEKS, Weeks
from coldcast.engine.invalidation import Change, DirtySets, Result
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.promotions import Promotions
from coldcast.engine.track_record import TrackRecord
from coldcast.models.history import Forecast, History
from coldcast.models.spec import WEEKLY
from coldcast.planning.days import PAST_WEEKS, Days, split
from coldcast.planning.ratio import ratio
from coldcast.state.store import StateStore

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

FORECASTS = OUTPUTS["forecasts"].schema
_SERIES_AT_ONCE = 5_000  # bounds the memory of a History


class Forecasts:
    def __init__(
        self, site: Site, catalog: Catalog, weeks: Weeks, promotions: Promotions, dirty: DirtySets, store: StateStore
    ) -> None:
        self._site, self._catalog, self._weeks, self._promotions = site, catalog, weeks, promotions
        self.record, self._dirty, self._model = TrackRecord(weeks, store), dirty, ""
        self._latest: Array = np.zeros(0)  # (series, horizons, mean and quantiles); not stored, as it can be made again

    def history(self, series: Index, watermark: Watermark, horizons: int = WEEKLY.horizons) -> History:
        weeks = watermark.complete_weeks(self._site.zone)[-KEPT_WEEKS:]
        span = range(weeks.start, weeks.stop + horizons)
        first_week = date_of(monday_of(weeks.start))
        sales = self._weeks.sales(series, weeks)
        if watermark.weekly:
            sales["days"][:] = np.nan
        return History(
            first_week=first_week,
            sku=np.unique(self._catalog.sku_numbers()[series], return_inverse=True)[1],
            calendar=day_marks(self._site, first_week, 7 * len(span)).reshape(len(span), 7, -1),
            **sales,
            **self._promotions.plan(self._catalog.series[series], span),
        )

    def latest(self, model: "Forecaster", series: Index, watermark: Watermark) -> Forecast:
        """`series` holds all the started warehouses of each of its SKUs."""
        if model.name != self._model:
            self._model, self._latest = model.name, np.zeros((0, model.spec.horizons, 1 + len(model.spec.levels)))
        self._latest = padded(self._latest, len(self._catalog), np.nan)
        self._dirty.invalidate(Change.MODEL, series[np.isnan(self._latest[series, 0, 0])])
        stale = self._dirty.take(Result.COMPUTED_FORECAST, series)
        skus = self._catalog.sku_numbers()[stale]
        batch = np.searchsorted(np.sort(skus), skus) // _SERIES_AT_ONCE
        for rows in (stale[batch == number] for number in np.unique(batch)):
            forecast = model.forecast(self.history(rows, watermark, model.spec.horizons))
            self._latest[rows] = np.dstack([forecast.mean, forecast.quantiles]).astype(float).round(4)
        return Forecast(mean=self._latest[series, :, 0], quantiles=self._latest[series, :, 1:])

    def days(self, model: "Forecaster", series: Index, watermark: Watermark, count: int) -> Days:
        """The baseline of any series, for so many days from the first that is not over. 0 if it has never sold."""
        complete, today = watermark.complete_weeks(self._site.zone), watermark.today(self._site.zone)
        week, started = week_of(today), np.isin(series, self._weeks.started(complete))
        weeks = range(week - PAST_WEEKS, week + 1)
        known = (days_of(weeks) >= monday_of(complete.start)) & (days_of(weeks) < today) & (not watermark.weekly)
        past = np.where(known, self._weeks.demand(series, weeks).astype(float), np.nan)
        selling = np.nan_to_num(past).reshape(len(series), -1).cumsum(axis=1) > 0
        mean = (7 * ratio(np.nansum(past, axis=(1, 2)), selling[:, : 7 * PAST_WEEKS + today - monday_of(week)].sum(1)))[
            :, None
        ].repeat(model.spec.horizons, axis=1)
        quantiles = 2 * mean[..., None] * model.spec.levels
        latest = self.latest(model, series[started], watermark)
        mean[started], quantiles[started] = latest.mean, latest.quantiles
        promoted = self._promotions.promoted(
            self._catalog.series[series], range(weeks.start, week + model.spec.horizons)
        )
        return split(Forecast(mean=mean, quantiles=quantiles), past, promoted, today - monday_of(week), count)

    def take(self, model: "Forecaster", watermark: Watermark) -> pl.DataFrame:
        complete = watermark.complete_weeks(self._site.zone)
        series = self._dirty.take(Result.PUBLISHED_FORECAST, self._weeks.started(complete))
        if not len(series):
            return FORECASTS.to_frame()
        self.record.add(series, complete.stop, self.latest(model, series, watermark))
        origin, horizon = monday_of(complete[-1]), np.tile(np.arange(1, model.spec.horizons + 1), len(series))
        columns = {
            "origin": origin,
            "horizon": horizon,
            "week": origin + 7 * horizon,
            **dict(zip(["mean", *QUANTILES], self._latest[series].reshape(len(horizon), -1).T, strict=True)),
            "model": model.name,
        }
        return self._catalog.series[series.repeat(model.spec.horizons)].hstack(pl.DataFrame(columns)).cast(FORECASTS)
