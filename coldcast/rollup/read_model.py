"""The present state of all shards, as the few tables that the workbook and the page share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import INSTANT, Kind
from coldcast.domain.inputs import MAX_LEAD_DAYS
from coldcast.domain.outputs import KEY
from coldcast.domain.settings import Site
from coldcast.domain.time import HOUR, date_of, days_of, monday_of
from coldcast.engine.outlook import OUTLOOK, Plan
from coldcast.engine.track_record import Errors
from coldcast.engine.view import View
from coldcast.imputation.online import STALE_HOURS
from coldcast.planning.days import LOW_MIDDLE_HIGH
from coldcast.planning.outlook import Position
from coldcast.planning.settings import Buying
from coldcast.rollup.buying import buying_lines, supplier_orders
from coldcast.rollup.exceptions import exceptions, unassessed
from coldcast.rollup.plan_faults import CHECKED, plan_faults
from coldcast.rollup.totals import PAST_WEEKS, TOTALS, totals
from coldcast.state.codec import Arrays

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

LAST_WEEKS = ["four_ago", "three_ago", "two_ago", "last"]
_COMING = ("baseline", "mean", "low", "middle", "high")  # of the coming week
_TERMS = ("name", "unit", "category", "unit_cost", "unit_price", "min_quantity", "min_order_value", "replaces")
_USUAL_WEEKS = 8  # before the last
_FEWEST_USUAL_WEEKS = 3
_SERIES_AT_ONCE = 5_000


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    views: Sequence[View]  # all at the same complete week
    model: "Forecaster | None"  # None when there is nothing to forecast
    positions: Sequence[Position | None]  # of each view
    items: pl.DataFrame  # a row for every series of each view in turn: its outlook, names, demand and feeds
    buying: pl.DataFrame  # the lines to order now
    suppliers: pl.DataFrame  # the orders that they make
    transfers: pl.DataFrame
    totals: pl.DataFrame
    faults: Mapping[Kind, pl.DataFrame]  # rows of plans
    exceptions: pl.DataFrame
    unassessed: pl.DataFrame
    warehouses: pl.DataFrame  # the state of each one's data
    record: pl.DataFrame  # Errors by week
    notes: Sequence[str]  # on how the data was read
    site: Site
    weeks: range  # the complete ones
    today: date

    @property
    def horizons(self) -> int:
        return self.site.horizon_weeks

    def outlook(self) -> pl.DataFrame:
        return self.items.filter(pl.col("date").is_not_null()).select(OUTLOOK.names()).sort(KEY)


def read_model(
    views: Sequence[View], model: "Forecaster | None", buying: Buying, notes: Sequence[str] = ()
) -> ReadModel:
    plans = [view.plan(model, np.arange(view.count), buying) if model else Plan() for view in views]
    items = pl.concat(_items(view, model, plan.outlook) for view, plan in zip(views, plans, strict=True))
    items = items.with_row_index("item")
    rows = {kind: pl.concat(view.rows[kind] for view in views).unique() for kind in (*CHECKED, Kind.WAREHOUSES)}
    faults = plan_faults(rows, items)
    scored = [(date_of(monday_of(week)), *errors) for view in views for week, errors in view.errors_by_week().items()]
    record = pl.DataFrame(scored, {"week": pl.Date} | dict.fromkeys(Errors._fields, pl.Float64), orient="row")
    lines = buying_lines(items)
    return ReadModel(
        site=views[0].site,
        weeks=views[0].complete_weeks,
        today=date_of(max(view.today for view in views)),
        buying=lines,
        suppliers=supplier_orders(lines, items),
        unassessed=unassessed(items),
        views=views,
        model=model,
        positions=[plan.position for plan in plans],
        items=items,
        transfers=pl.concat(plan.transfers for plan in plans).sort("sku", "from", "to"),
        totals=_totals(views, model),
        faults=faults,
        exceptions=exceptions(items, faults, views[0].watermark, views[0].site),
        warehouses=_warehouses(items, views[0].outage_days),
        record=record.group_by("week").sum().sort("week"),
        notes=notes,
    )


def _totals(views: Sequence[View], model: "Forecaster | None") -> pl.DataFrame:
    started = [(view, series) for view in views if len(series := view.started())]
    if not (model and started):
        return TOTALS.to_frame()
    forecasts, weeks = [view.forecast(model, series) for view, series in started], started[0][0].complete_weeks
    quantiles = np.concatenate([each.quantiles for each in forecasts])
    return totals(
        pl.concat(view.described(series) for view, series in started),
        mean=np.concatenate([each.mean for each in forecasts]),
        low=quantiles[..., 0],
        high=quantiles[..., -1],
        past=np.concatenate([view.demand(series, weeks[-PAST_WEEKS:]).sum(axis=2) for view, series in started]),
        first_week=weeks.stop,
    )


def _items(view: View, model: "Forecaster | None", planned: pl.DataFrame) -> pl.DataFrame:
    everything, started = np.arange(view.count), view.started()
    coming, monday = np.full((len(everything), len(_COMING)), np.nan), monday_of(view.complete_weeks.stop)
    if model and len(started):
        forecast = view.forecast(model, started)
        coming[started] = np.column_stack(
            [view.baseline(model, started).mean[:, 0], forecast.mean[:, 0], forecast.quantiles[:, 0, LOW_MIDDLE_HIGH]]
        )
    lead_days = (
        (planned["arrives"] - planned["date"]).dt.total_days().fill_null(0).to_numpy() if planned.height else None
    )
    pieces = np.array_split(everything, len(everything) // _SERIES_AT_ONCE + 1)
    figures = pl.concat(
        pl.DataFrame(_demand(view, series) | _feed(view, series), nan_to_null=True) for series in pieces
    )
    due = view.open_purchases(everything).group_by(KEY).agg(due_since=pl.min("due"))
    unplanned, stock = pl.col("date").is_null(), view.latest_stock(everything)
    return (
        view.described(everything)
        .select(*KEY, *_TERMS)
        .hstack(pl.DataFrame(dict(zip(_COMING, coming.T, strict=True)), nan_to_null=True))
        .hstack(figures)
        .join(planned, on=KEY, how="left", maintain_order="left")
        .join(due, on=KEY, how="left", maintain_order="left")
        .with_columns(
            view.causes(everything, range(monday - 7, monday)).alias("last_cause"),
            view.causes(everything, range(monday, monday + 7)).alias("coming_cause"),
            view.causes(everything, range(view.today, view.today + MAX_LEAD_DAYS), lead_days).alias("lead_time_cause"),
            *(pl.when(unplanned).then(each).otherwise(each.name).alias(each.name) for each in stock),
            pl.col("last_order").cast(pl.Int32).cast(pl.Date),
            (view.closed_at - pl.col("unread_hours").cast(pl.Int64) * HOUR).cast(INSTANT).alias("last_reading"),
            note=pl.when(unplanned).then(pl.lit("no complete week of orders yet")).otherwise("note"),
        )
    )


def _demand(view: View, series: Index) -> dict[str, Array]:
    complete = view.complete_weeks
    weeks = range(complete.stop - _USUAL_WEEKS - 1, complete.stop + 1)
    sold, last = view.sold(series, weeks), complete[-len(LAST_WEEKS) :]
    demand = view.demand(series, weeks).sum(axis=2, dtype=float)
    demand = np.where(np.array(weeks) >= complete.start, demand, np.nan)[:, :-1]
    enough = np.isfinite(demand[:, :-1]).sum(axis=1) >= _FEWEST_USUAL_WEEKS
    before = np.where(enough[:, None], demand[:, :-1], 0)
    return {
        **dict(zip(LAST_WEEKS, demand[:, -len(LAST_WEEKS) :].T.round(4), strict=True)),
        "usual": np.where(enough, np.nanmean(before, axis=1), np.nan),
        "scatter": np.where(enough, np.nanstd(before, axis=1, ddof=1), np.nan),
        "lost": np.nansum(view.demand(series, last) - view.sold(series, last), axis=(1, 2))
        - view.unreported(series, last),
        "last_order": np.fmax.reduce(
            np.where((sold > 0) & (days_of(weeks) <= view.today), days_of(weeks), np.nan), axis=(1, 2)
        ),
    }


def _feed(view: View, series: Index) -> Arrays:
    """Of the hours that can still change."""
    cells = view.recent_hours(series, STALE_HOURS)
    measured = ~np.isnan(cells["reading"])
    return {
        "ever_read": view.ever_read(series),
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
            lost=pl.when(pl.col("ever_read").any()).then(lost.clip(0) / pl.sum_horizontal(LAST_WEEKS).sum()),
        )
        .fill_nan(None)
        .join(silent_days.group_by("warehouse").len("silent_days"), on="warehouse", how="left")
        .with_columns(pl.col("silent_days").fill_null(0))
        .sort("warehouse")
    )
