"""Gathers what the outlook is made from: the stock now, the deliveries it came in, and the days just past."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import INSTANT, Kind
from coldcast.domain.outputs import KEY, OUTPUTS
from coldcast.domain.time import DAY, HOUR, REVISABLE_WEEKS, day_of, days_of, monday_of, start_of
from coldcast.engine.demand.journal import MICRO, SIGNED
from coldcast.engine.holders import Holders
from coldcast.engine.inventory.balances import SOURCES
from coldcast.planning.days import PAST_WEEKS, Days, split
from coldcast.planning.outlook import SHOWN_DAYS, TERMS, Lots, outlook
from coldcast.planning.settings import Buying

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

_FIGURES = ("days_of_cover", "run_out_chance", "shortfall", "expiring", "buy")
OUTLOOK = OUTPUTS["outlook"].schema
_CARRIED = 2 * DAY  # balances that end longer before the orders do not say what is there now
_KEEPS_DAYS = (-365, 3650)  # an expiry further from its delivery, such as 1900-01-01 or 9999-12-31, stands for none
_SERIES_AT_ONCE = 1_000  # their sample paths of demand stay in the processor's cache


def today(state: Holders) -> int:
    """The first day planned: the later of the orders' day and the stock's."""
    zone = state.site.zone
    return max(state.today, day_of(state.balances.closed_at, zone))


def days(state: Holders, model: "Forecaster", series: Index) -> Days:
    forecast = state.forecasts.latest(model, series, state.watermark)
    week = state.complete_weeks.stop
    promoted = state.promotions.promoted(
        state.catalog.series[series], range(week - PAST_WEEKS, week + model.spec.horizons)
    )
    return split(forecast, _past(state, series), promoted, today(state) - monday_of(week))


def rows(state: Holders, model: "Forecaster", series: Index, buying: Buying) -> pl.DataFrame:
    if not len(series):
        return OUTLOOK.to_frame()
    first_day, ahead = today(state), days(state, model, series)
    held_at = max(state.balances.closed_at, start_of(first_day, state.site.zone))
    stock = _stock(state, series, held_at)
    items = pl.concat([state.catalog.described(series).select(*KEY, *TERMS), stock], how="horizontal")
    deliveries, frames = _deliveries(state, first_day, held_at), []
    for start in range(0, len(series), _SERIES_AT_ONCE):
        part = slice(start, start + _SERIES_AT_ONCE)
        lots, left = _lots(deliveries, series[part]), _day_left(state, series[part], first_day)
        frames.append(outlook(items[part], lots, ahead.select(part), left, buying))
    table = pl.concat(frames).with_columns(date=pl.lit(first_day).cast(pl.Date))
    if first_day >= monday_of(state.complete_weeks.stop + model.spec.horizons):
        note = "the orders end too long before the stock readings"
        table = table.with_columns(**dict.fromkeys((*_FIGURES, *SHOWN_DAYS), pl.lit(None)), note=pl.lit(note))
    return table.select(OUTLOOK.names()).cast(OUTLOOK)


def _stock(state: Holders, series: Index, held_at: int) -> pl.DataFrame:
    """The last closed hour's, plus the receipts and less the sales from then until the plan starts."""
    stock, closed_at = state.balances.latest(series), state.balances.closed_at
    if closed_at < held_at - _CARRIED:
        return stock.clear(len(series))
    change = np.zeros(len(state.catalog))
    for kind, direction in ((Kind.RECEIPTS, 1), (Kind.ORDERS, -1)):
        # A line with only a date stands at its day's start, so a reading on that day is taken to include it.
        for since in state.lines.journals[kind].between(closed_at, held_at - 1):
            np.add.at(change, since["series"].to_numpy(), direction * since["quantity"].to_numpy())
    moved, on_hand = pl.Series(change[series] / MICRO), pl.col("on_hand")
    carried = pl.when(on_hand.is_not_null() & (moved != 0))
    return stock.with_columns(
        stock_time=carried.then(pl.lit(held_at).cast(INSTANT)).otherwise("stock_time"),
        on_hand=carried.then((on_hand + moved).clip(0).round(4)).otherwise(on_hand),
        source=carried.then(pl.lit("imputed", SOURCES)).otherwise("source"),
    )


def _past(state: Holders, series: Index) -> Array:
    week = state.complete_weeks.stop
    weeks = range(week - PAST_WEEKS, week + 1)
    past = state.weeks.demand(series, weeks).astype(float)
    days = days_of(weeks)
    known = (days >= monday_of(state.complete_weeks.start)) & (days < state.today)
    return np.where(known & (not state.watermark.weekly), past, np.nan)


def _day_left(state: Holders, series: Index, day: int) -> Array:
    hour = max(state.balances.closed_at - start_of(day, state.site.zone), 0) // HOUR
    week = state.complete_weeks.stop
    by_hour = state.lost_sales.by_hour(series, range(week - PAST_WEEKS, week)).clip(0) + 1e-6
    left: Array = by_hour[:, hour:].sum(axis=1) / by_hour.sum(axis=1)
    return left


def _deliveries(state: Holders, day: int, held_at: int) -> pl.DataFrame:
    """Those that the latest stock can hold, newest first."""
    time, expires = pl.col("time"), pl.col("expires").cast(pl.Int32)
    held = pl.col("day") > day - 7 * REVISABLE_WEEKS, (time <= state.balances.closed_at) | (time < held_at)
    last_day = pl.when((expires - pl.col("day")).is_between(*_KEEPS_DAYS)).then(expires - day)
    entries = [each.lazy().filter(*held) for each in state.lines.journals[Kind.RECEIPTS].entries()]
    if not entries:
        return pl.DataFrame(schema=dict.fromkeys(("series", "quantity", "received", "last_day"), pl.Int64))
    return (
        pl.concat(entries)
        .group_by("series", received=pl.col("day") - day, last_day=last_day)
        .agg(SIGNED.sum() / MICRO)
        .filter(pl.col("quantity") > 0)
        .sort("series", "received", "last_day", descending=[False, True, True])
        .collect()
    )


def _lots(deliveries: pl.DataFrame, series: Index) -> Lots:
    own = deliveries.filter(np.isin(deliveries["series"].to_numpy(), series))
    return Lots(
        row=np.searchsorted(series, own["series"].to_numpy()),
        quantity=own["quantity"].cast(pl.Float64).to_numpy(),
        received=own["received"].to_numpy(),
        last_day=own["last_day"].cast(pl.Float64).to_numpy(),
    )
