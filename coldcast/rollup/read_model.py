"""The present state of all shards, as the few tables that the workbook and the page share."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import INSTANT
from coldcast.domain.settings import Site
from coldcast.domain.time import HOUR, date_of, days_of, monday_of
from coldcast.engine import outlook
from coldcast.engine.engine import Engine
from coldcast.engine.parts import Arrays
from coldcast.engine.reference.catalog import KEY
from coldcast.engine.track_record import Errors
from coldcast.imputation.online import STALE_HOURS
from coldcast.planning.days import LOW_MIDDLE_HIGH
from coldcast.planning.settings import Buying
from coldcast.rollup.exceptions import exceptions

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

LAST_WEEKS = ["four_ago", "three_ago", "two_ago", "last"]
_USUAL_WEEKS = 8  # before the last
_SERIES_AT_ONCE = 5_000


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    engines: Sequence[Engine]  # all at the same complete week
    model: "Forecaster | None"  # None when there is nothing to forecast
    items: pl.DataFrame  # a row for every series of each engine in turn: its outlook, names, demand and feeds
    exceptions: pl.DataFrame
    warehouses: pl.DataFrame  # the state of each one's data
    record: pl.DataFrame  # Errors by week
    notes: Sequence[str]  # on how the data was read

    @property
    def site(self) -> Site:
        return self.engines[0].site

    @property
    def weeks(self) -> range:
        return self.engines[0].complete_weeks

    @property
    def today(self) -> date:
        return date_of(max(map(outlook.today, self.engines)))

    def outlook(self) -> pl.DataFrame:
        return self.items.filter(pl.col("date").is_not_null()).select(outlook.OUTLOOK.names()).sort(KEY)


def survey(
    engines: Sequence[Engine], model: "Forecaster | None", buying: Buying, notes: Sequence[str] = ()
) -> ReadModel:
    items = pl.concat(_items(engine, model, buying) for engine in engines).with_row_index("item")
    scored = [
        (date_of(monday_of(week)), *errors)
        for engine in engines
        for week, errors in engine.forecasts.record.errors(engine.complete_weeks).items()
    ]
    record = pl.DataFrame(scored, {"week": pl.Date} | dict.fromkeys(Errors._fields, pl.Float64), orient="row")
    return ReadModel(
        engines=engines,
        model=model,
        items=items,
        exceptions=exceptions(items, engines[0].watermark, engines[0].site),
        warehouses=_warehouses(items, engines[0].losses.outages.frame),
        record=record.group_by("week").sum().sort("week"),
        notes=notes,
    )


def _items(engine: Engine, model: "Forecaster | None", buying: Buying) -> pl.DataFrame:
    everything, started = np.arange(len(engine.catalog)), engine.started()
    coming, planned = np.full((len(everything), len(LOW_MIDDLE_HIGH)), np.nan), outlook.OUTLOOK.to_frame()
    if model and len(started):
        coming[started] = engine.forecasts.latest(model, started, engine.watermark).quantiles[:, 0, LOW_MIDDLE_HIGH]
        planned = outlook.rows(engine, model, started, buying)
    pieces = np.array_split(everything, len(everything) // _SERIES_AT_ONCE + 1)
    figures = pl.concat(
        pl.DataFrame(_demand(engine, series) | _feed(engine, series), nan_to_null=True) for series in pieces
    )
    unplanned, stock = pl.col("date").is_null(), engine.stock.latest(everything)
    return (
        engine.catalog.described(everything)
        .select(*KEY, "name", "unit")
        .hstack(pl.DataFrame(dict(zip(("low", "middle", "high"), coming.T, strict=True)), nan_to_null=True))
        .hstack(figures)
        .join(planned, on=KEY, how="left", maintain_order="left")
        .with_columns(
            *(pl.when(unplanned).then(each).otherwise(each.name).alias(each.name) for each in stock),
            pl.col("last_order").cast(pl.Int32).cast(pl.Date),
            (engine.stock.closed_at - pl.col("unread_hours").cast(pl.Int64) * HOUR).cast(INSTANT).alias("last_reading"),
            note=pl.when(unplanned).then(pl.lit("no complete week of orders yet")).otherwise("note"),
        )
    )


def _demand(engine: Engine, series: Index) -> dict[str, Array]:
    complete = engine.complete_weeks
    weeks = range(complete.stop - _USUAL_WEEKS - 1, complete.stop + 1)
    sold, last = engine.weeks.sold(series, weeks), complete[-len(LAST_WEEKS) :]
    demand = engine.weeks.demand(series, weeks).sum(axis=2, dtype=float)
    demand = np.where(np.array(weeks) >= complete.start, demand, np.nan)[:, :-1]
    return {
        **dict(zip(LAST_WEEKS, demand[:, -len(LAST_WEEKS) :].T.round(4), strict=True)),
        "usual": demand[:, :-1].mean(axis=1),
        "scatter": demand[:, :-1].std(axis=1, ddof=1),
        "lost": np.nansum(engine.weeks.demand(series, last) - engine.weeks.sold(series, last), axis=(1, 2)),
        "last_order": np.fmax.reduce(np.where(sold > 0, days_of(weeks), np.nan), axis=(1, 2)),
    }


def _feed(engine: Engine, series: Index) -> Arrays:
    """Of the hours that can still change."""
    cells = engine.stock.recent(series, STALE_HOURS)
    measured = ~np.isnan(cells["reading"])
    return {
        "ever_read": engine.stock.ever_read(series),
        "measured_hours": measured.sum(axis=1),
        "filled_hours": (~measured & ~np.isnan(cells["revised"])).sum(axis=1),
        "unread_hours": np.where(measured.any(axis=1), measured[:, ::-1].argmax(axis=1), np.nan),
    }


def _warehouses(items: pl.DataFrame, silent_days: pl.DataFrame) -> pl.DataFrame:
    filled, lost = pl.col("filled_hours").sum(), pl.col("lost").sum()
    return (
        items.group_by("warehouse")
        .agg(
            pl.len().alias("items"),
            pl.col("middle").count().alias("forecast"),
            pl.col("buy").count().alias("planned"),
            pl.col("last_order", "last_reading").max(),
            filled=filled / (filled + pl.col("measured_hours").sum()),
            lost=pl.when(pl.col("ever_read").any() | (lost > 0)).then(lost / pl.sum_horizontal(LAST_WEEKS).sum()),
        )
        .fill_nan(None)
        .join(silent_days.group_by("warehouse").len("silent_days"), on="warehouse", how="left")
        .with_columns(pl.col("silent_days").fill_null(0))
        .sort("warehouse")
    )
