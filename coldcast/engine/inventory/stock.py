"""The stock now: the newest reading or estimate, carried on by what came and went since, and the lots that it is in."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import INSTANT, Kind
from coldcast.domain.time import DAY, HOUR, day_of, days_of, start_of, week_of
from coldcast.engine.demand.journal import MICRO
from coldcast.engine.holders import Holders
from coldcast.engine.inventory.balances import SOURCES
from coldcast.imputation.online import STALE_HOURS
from coldcast.planning.lots import ON_HAND, Lots

TRADING_HOURS = range(8, 20)  # stand in where orders have only dates
CARRIED = 2 * DAY  # a stock from longer before the plan does not say what is there now


def stock(
    state: Holders, series: Index, today: int, *, shelf_life: Array, spare_days: Array
) -> tuple[pl.DataFrame, Lots]:
    """The outlook's columns of stock, with `now` and `out_of_date`, and the lots that can be sold.

    Customers want `spare_days` of a lot's life left.
    """
    zone = state.site.zone
    until = start_of(today + 1, zone) + HOUR  # today may be over before the watermark knows
    newest, bins = state.balances.latest(series, until=until)
    now = max(state.watermark.orders or 0, start_of(today, zone))
    time = newest["time"].fill_null(0).to_numpy()
    held = np.where(time >= now - CARRIED, newest["quantity"].to_numpy(), np.nan)
    time = np.where(np.isnan(held), until, time)
    deliveries = state.receipts.deliveries(series, until=until)
    came = deliveries.filter(pl.col("time") > pl.lit(pl.Series(time)).gather("row"))
    moved = _totals(came, "quantity", len(series)) - _sold(state, series, after=time, until=now, today=today)
    read_at = newest["read_at"].fill_null(now).to_numpy()
    unreported, behind = _unreported(state, series, read_at=read_at, today=today)
    moved -= unreported
    carried = abs(moved) > 1e-9
    held = np.where(carried, (held + moved).clip(0).round(4), held)
    stock_time = np.where(carried, np.maximum(time, now), time)

    lots, unexplained = _lots(np.nan_to_num(held).clip(0), deliveries, bins, today, shelf_life, spare_days)
    out_of_date = lots.where(lots.spoils <= 0).total(len(series))
    columns = {
        "on_hand": (held - out_of_date).round(6),
        "out_of_date": out_of_date,
        "unusable": np.where(np.isnan(held), np.nan, out_of_date + _totals(bins, "unusable", len(series))).round(6),
        "stock_time": stock_time,
        # What a warehouse has sold today and not reported is still to be taken off its stock.
        "now": np.where(
            behind, np.maximum(read_at, start_of(today, zone)), np.where(np.isnan(held), now, np.maximum(time, now))
        ),
        "read_at": newest["read_at"],
        "ageless": unexplained & np.isfinite(shelf_life),
    }
    known = pl.when(pl.col("on_hand").is_not_null())
    source = (pl.col("stock_time") != pl.col("read_at")).fill_null(True) | pl.Series(carried)
    frame = pl.DataFrame(columns, nan_to_null=True).with_columns(
        stock_time=known.then(pl.col("stock_time").cast(INSTANT)),
        source=known.then(source.cast(pl.UInt8).cat.to(SOURCES)),
        read_at=pl.col("read_at").cast(INSTANT),
    )
    return frame, lots.where((lots.spoils > 0) & (lots.quantity > 0))


def _sold(state: Holders, series: Index, *, after: Index, until: int, today: int) -> Array:
    zone, first = state.site.zone, int(after.min(initial=until))
    since, sold = np.full(len(state.catalog), until), np.zeros(len(state.catalog))
    since[series] = after
    for lines in state.lines.journals[Kind.ORDERS].between(first - DAY, until - 1):
        own, time, timed, quantity = (lines[name].to_numpy() for name in ("series", "time", "timed", "quantity"))
        hours = (since[own] - time) / HOUR
        np.add.at(sold, own, quantity * np.where(timed, hours < 0, _rest_of_day(hours)))
    days = range(min(day_of(first, zone), today), today)
    later = np.array([start_of(day, zone) for day in days], int) > after[:, None]
    found: Array = sold[series] / MICRO + (state.weeks.booked(series, days, today=today) * later).sum(axis=1)
    return found


def _unreported(state: Holders, series: Index, *, read_at: Index, today: int) -> tuple[Array, Mask]:
    """The usual demand since the reading on past days that the warehouse has not reported, and whether today is one."""
    weeks = range(week_of(today) - STALE_HOURS // (7 * 24) - 1, week_of(today) + 1)
    days = days_of(weeks)
    down = state.lost_sales.outages.on(state.catalog.series["warehouse"].gather(series), days)
    if not down.any():
        return np.zeros(len(series)), np.zeros(len(series), bool)
    starts = np.reshape([start_of(day, state.site.zone) for day in days.ravel().tolist()], days.shape)
    usual = np.nan_to_num(state.weeks.demand(series, weeks) - state.weeks.sold(series, weeks)) * down
    return (usual * _rest_of_day((read_at[:, None, None] - starts) / HOUR)).sum(axis=(1, 2)), down[:, days == today][
        :, 0
    ]


def _rest_of_day(hours: Array) -> Array:
    """The share of a day's sales after a reading so many hours into it. One with only a date includes them all."""
    rest: Array = ((TRADING_HOURS.stop - hours) / len(TRADING_HOURS)).clip(0, 1) * (hours != 0)
    return rest


def _lots(
    held: Array, deliveries: pl.DataFrame, bins: pl.DataFrame, today: int, shelf_life: Array, spare_days: Array
) -> tuple[Lots, Array]:
    """What is held is the freshest of a dated stock list and the deliveries since, or else the latest deliveries.

    The rest counts as new. Also returns the series of which nothing has a known age.
    """
    listed = bins.filter(pl.col("expires").count().over("row") > 0, pl.col("quantity") > 0)
    counted_at = np.zeros(len(held), int)
    np.maximum.at(counted_at, listed["row"].to_numpy(), listed["time"].to_numpy())
    since = deliveries.filter(pl.col("time") > pl.lit(pl.Series(counted_at)).gather("row"))
    listed = listed.with_columns(time=pl.lit(0, pl.Int64), day=pl.lit(today, pl.Int32)).select(since.columns)
    known = pl.concat([since.filter(pl.col("quantity") > 0), listed])
    known = known.sort("row", "time", "expires", descending=[False, True, True])
    row, quantity = known["row"].to_numpy(), known["quantity"].to_numpy()
    last_day = known["expires"].cast(pl.Int32).cast(pl.Float64).to_numpy()
    spoils = np.where(np.isnan(last_day), known["day"].to_numpy() + shelf_life[row], last_day + 1) - today
    total = np.bincount(row, quantity, len(held))
    newer = quantity.cumsum() - quantity - (total.cumsum() - total)[row]
    rows = np.concatenate([row, np.arange(len(held))])
    lots = Lots(
        row=rows,
        quantity=np.concatenate([np.clip(held[row] - newer, 0, quantity), np.maximum(held - total, 0)]).round(6),
        arrives=np.full(len(rows), ON_HAND),
        spoils=np.concatenate([spoils, shelf_life]) - spare_days[rows],
    )
    return lots, (held > 0) & (total == 0)


def _totals(frame: pl.DataFrame, name: str, count: int) -> Array:
    return np.bincount(frame["row"].to_numpy(), frame[name].fill_null(0).to_numpy(), count).astype(float)
