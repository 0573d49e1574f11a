"""The stock now: the newest reading or estimate, carried on by what came and went since, and the lots that it is in."""

from dataclasses import replace

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import INSTANT, Kind
from coldcast.domain.time import DAY, HOUR, day_numbers, days_of, hours_into, start_of, week_of
from coldcast.engine.demand.journal import MICRO
from coldcast.engine.holders import Holders
from coldcast.engine.inventory.balances import SOURCES
from coldcast.imputation.online import STALE_HOURS
from coldcast.planning.lots import ON_HAND, Lots, in_turn
from coldcast.planning.ratio import ratio

TRADING_HOURS = range(8, 20)  # stand in where orders have only dates
CARRIED = 2 * DAY  # a stock from longer before the plan does not say what is there now
_CARRIED_IF_IDLE = 5 * DAY  # over a long weekend: no more than two of the days since had sales
_DAYS = STALE_HOURS // 24 + 1  # before today, on which the last reading can lie
_RECENT_HOURS = (CARRIED + DAY) // HOUR + 2  # hold any reading that is carried on
_USUAL_WEEKS = 4


def known_until(state: Holders, today: int) -> int:
    """Later readings and receipts have not happened yet. Today may be over before the watermark knows."""
    return start_of(today + 1, state.site.zone) + HOUR


def booked_after(hours: Array) -> Mask:
    """Whether an order leaves after so many hours of its due day. Nothing says when, so in the middle of trading."""
    later: Mask = hours <= (TRADING_HOURS.start + TRADING_HOURS.stop) // 2
    return later


def stock(
    state: Holders, series: Index, today: int, *, shelf_life: Array, spare_days: Array, empty_at: Index | None = None
) -> tuple[pl.DataFrame, Lots]:
    """The outlook's columns of stock, with `now`, `out_of_date` and `oversold`, and the lots that can be sold.

    Customers want `spare_days` of a lot's life left. A series with no reading had none at `empty_at`, unless that is 0.
    """
    zone, until, days = state.site.zone, known_until(state, today), range(today - _DAYS, today + 1)
    starts = np.array([start_of(day, zone) for day in days])
    newest, bins = state.balances.latest(series, until=until)
    if empty_at is not None:
        unread = pl.when(pl.col("read_at").is_null() & pl.Series(empty_at > 0))
        stand_in = pl.DataFrame({"quantity": 0.0, "time": empty_at, "read_at": empty_at})
        newest = newest.select(unread.then(each).otherwise(each.name) for each in stand_in)
    now = max(state.watermark.orders or 0, start_of(today, zone))
    time, read_at = newest["time"].fill_null(0).to_numpy(), newest["read_at"].fill_null(now).to_numpy()
    deliveries, held = _deliveries(state, series, days, starts, after=read_at, now=now), newest["quantity"].to_numpy()
    if (time > read_at).any():
        time, held = _before_awaited(state, series, today, deliveries, time=time, held=held, read_at=read_at)
    if (estimated := (time > read_at) & (read_at >= now - CARRIED)).any():
        # The estimate knows nothing of lines that have only a date, so where there are any the reading is carried on.
        blind = estimated & _dated_flows(state, series, deliveries, starts, after=read_at, until=now)
        time, held = np.where(blind, read_at, time), np.where(blind, _last_readings(state, series), held)
    time = np.where(time >= now - _CARRIED_IF_IDLE, time, until)

    # What left on each of the days since. An estimate allows for the lines up to its time, but for no booked order.
    read_hours = hours_into(np.array(days), read_at[:, None], zone)
    booked = state.weeks.booked(series, days, today=today) * booked_after(read_hours)
    booked[:, -1] = 0  # today's is demand still to come
    unreported, behind = _unreported(state, series, days, read_hours)
    sold = _sold(state, series, days, starts, after=time, until=now) + unreported + booked
    recent = (time < until) & ((time >= now - CARRIED) | ((sold > 0).sum(axis=1) * DAY <= CARRIED))
    held = np.where(recent, held, np.nan)

    came = deliveries.filter(pl.col("time") > pl.lit(pl.Series(time)).gather("row"))
    moved = _totals(came, "quantity", len(series)) - sold.sum(axis=1)
    carried, oversold = abs(moved) > 1e-9, (-held - moved).clip(0)
    held = np.where(carried, (held + moved).clip(0).round(4), held)
    stock_time = np.where(carried, np.maximum(time, now), time)

    left, sold = np.nan_to_num(held).clip(0), sold.clip(0) * recent[:, None]
    lots, explained = _lots(left + sold.sum(axis=1), deliveries, bins, today, shelf_life, spare_days)
    lots = _after_sales(lots, sold, left)
    out_of_date = lots.where(lots.spoils <= 0).total(len(series))
    columns = {
        "on_hand": (held - out_of_date).round(6),
        "out_of_date": out_of_date,
        "oversold": oversold,
        "unusable": np.where(np.isnan(held), np.nan, out_of_date + _totals(bins, "unusable", len(series))).round(6),
        "stock_time": stock_time,
        # What a warehouse has sold today and not reported is still to be taken off its stock.
        "now": np.where(
            behind, np.maximum(read_at, start_of(today, zone)), np.where(np.isnan(held), now, np.maximum(time, now))
        ),
        "read_at": newest["read_at"],
        "ageless": (left > 0) & ~explained & np.isfinite(shelf_life),
    }
    known = pl.when(pl.col("on_hand").is_not_null())
    source = (pl.col("stock_time") != pl.col("read_at")).fill_null(True) | pl.Series(carried)
    frame = pl.DataFrame(columns, nan_to_null=True).with_columns(
        stock_time=known.then(pl.col("stock_time").cast(INSTANT)),
        source=known.then(source.cast(pl.UInt8).cat.to(SOURCES)),
        read_at=pl.col("read_at").cast(INSTANT),
    )
    return frame, lots.where((lots.spoils > 0) & (lots.quantity > 0))


def _deliveries(state: Holders, series: Index, days: range, starts: Index, *, after: Index, now: int) -> pl.DataFrame:
    """The receipts. Where there are none, a purchase that was received and due since the reading came on that day."""
    receipts = state.receipts.deliveries(series, until=known_until(state, days[-1]))
    time = pl.col("time")
    purchases = (
        state.receipts.received_purchases(series, days)
        .join(receipts, on="row", how="anti")
        .with_columns(time=pl.lit(pl.Series(starts)).gather(pl.col("day") - days.start))
        .filter(time > pl.lit(pl.Series(after)).gather("row"), time < max(now, state.balances.closed_at))
    )
    return pl.concat([receipts, purchases.select(receipts.columns)])


def _before_awaited(
    state: Holders, series: Index, today: int, deliveries: pl.DataFrame, *, time: Index, held: Array, read_at: Index
) -> tuple[Index, Array]:
    """The time and the stock from before a purchase was due that has not come, today or yesterday.

    With no receipts to go by, the estimate since then holds the usual delivery, and the purchase would count twice.
    """
    awaited = state.receipts.open_purchases(series)
    row, due = np.searchsorted(series, awaited["series"].to_numpy()), day_numbers(awaited["due"])
    since, unreceipted = time.copy(), ~np.isin(row, deliveries["row"].to_numpy())
    for day in (today - 1, today):
        np.minimum.at(since, row[unreceipted & (due == day)], start_of(day, state.site.zone))
    if not (since < time).any():
        return time, held
    estimates = state.balances.recent(series, _RECENT_HOURS)["revised"][:, ::-1]
    then = estimates[np.arange(len(series)), ((state.balances.closed_at - since) // HOUR).clip(0, _RECENT_HOURS - 1)]
    then = np.where(since > read_at, then.round(4), _last_readings(state, series))
    earlier = (since < time) & (read_at < time)
    return np.where(earlier, np.maximum(since, read_at), time), np.where(earlier, then, held)


def _dated_flows(
    state: Holders, series: Index, deliveries: pl.DataFrame, starts: Index, *, after: Index, until: int
) -> Mask:
    """(series,); whether a sale or a delivery that has only a date falls between the instants."""
    last = np.full(len(state.catalog), until * state.watermark.weekly)
    for lines in state.lines.journals[Kind.ORDERS].between(until - CARRIED - DAY, until - 1):
        own, time = lines.remove("timed").select("series", "time")
        np.maximum.at(last, own.to_numpy(), time.to_numpy() + TRADING_HOURS.stop * HOUR)
    row, time = deliveries.filter(pl.col("time").is_in(starts.tolist())).select("row", "time")
    np.maximum.at(last, series[row.to_numpy()], time.to_numpy())
    found: Mask = last[series] > after
    return found


def _last_readings(state: Holders, series: Index) -> Array:
    readings = state.balances.recent(series, _RECENT_HOURS)["reading"][:, ::-1]
    return np.asarray(readings[np.arange(len(series)), np.isfinite(readings).argmax(axis=1)])


def _sold(state: Holders, series: Index, days: range, starts: Index, *, after: Index, until: int) -> Array:
    """(series, days), between the instants. Weekly totals do not say, so for them it is the usual."""
    hours = hours_into(np.array(days), np.append(after, until)[:, None], state.site.zone)
    if state.watermark.weekly:
        weeks = state.weeks.demand(series, state.complete_weeks[-_USUAL_WEEKS:])
        usual = ratio(np.nansum(weeks, axis=(1, 2)), np.isfinite(weeks).sum(axis=(1, 2)))
        shares = _rest_of_day(hours[:-1]) - _trading_after(hours[-1])
        return np.asarray(usual[:, None] * shares.clip(0))
    since, (rest, sold) = np.full(len(state.catalog), until), np.zeros((2, len(state.catalog), len(starts)))
    since[series], rest[series] = after, _rest_of_day(hours[:-1])
    for lines in state.lines.journals[Kind.ORDERS].between(int(after.min(initial=until)) - DAY, until - 1):
        own, time, timed, quantity = (lines[name].to_numpy() for name in ("series", "time", "timed", "quantity"))
        day = np.searchsorted(starts, time, side="right") - 1
        np.add.at(sold, (own, day), quantity * np.where(timed, since[own] < time, rest[own, day]))
    return sold[series] / MICRO


def _unreported(state: Holders, series: Index, days: range, read_hours: Array) -> tuple[Array, Mask]:
    """(series, days): the usual demand after the reading on past days that the warehouse has not reported.

    Also whether it has not reported today. `read_hours` are from the start of each day to the reading.
    """
    outages, where = state.lost_sales.outages, state.catalog.series["warehouse"].gather(series)
    down = outages.on(where, np.array(days))
    if not down.any():
        return np.zeros(down.shape), down[:, -1]
    weeks = range(week_of(days[0]), week_of(days[-1]) + 1)
    usual = np.nan_to_num(state.weeks.demand(series, weeks) - state.weeks.sold(series, weeks))
    share = down * _rest_of_day(read_hours)
    for day in np.flatnonzero(outages.beside(where, np.array(days)).any(axis=0)):
        hours = outages.hours_beside(where, np.array([days[day]]))[:, 0, TRADING_HOURS]
        after = (np.array(TRADING_HOURS) + 1 - read_hours[:, day, None]).clip(0, 1) * (read_hours[:, day, None] != 0)
        share[:, day] += ratio((hours * after).sum(axis=1), hours.sum(axis=1))
    return usual[:, np.isin(days_of(weeks), days)] * share, down[:, -1]


def _trading_after(hours: Array) -> Array:
    return ((TRADING_HOURS.stop - hours) / len(TRADING_HOURS)).clip(0, 1)


def _rest_of_day(hours: Array) -> Array:
    """The share of a day's sales after a reading so many hours into it. One with only a date includes them all."""
    rest: Array = _trading_after(hours) * (hours != 0)
    return rest


def _lots(
    held: Array, deliveries: pl.DataFrame, bins: pl.DataFrame, today: int, shelf_life: Array, spare_days: Array
) -> tuple[Lots, Mask]:
    """What is held is the freshest of a dated stock list and the deliveries since, or else the latest deliveries.

    The rest counts as new. Also returns the series of which any has a known age.
    """
    listed = bins.filter(pl.col("expires").count().over("row") > 0, pl.col("quantity") > 0)
    counted_at = np.zeros(len(held), int)
    np.maximum.at(counted_at, listed["row"].to_numpy(), listed["time"].to_numpy())
    since = deliveries.filter(pl.col("time") > pl.lit(pl.Series(counted_at)).gather("row"))
    listed = listed.with_columns(time=pl.lit(0, pl.Int64), day=pl.lit(today, pl.Int32)).select(since.columns)
    known = pl.concat([since.filter(pl.col("quantity") > 0), listed])
    known = known.sort("row", "time", "expires", descending=[False, True, True])
    row, quantity = known["row"].to_numpy(), known["quantity"].to_numpy()
    last_day = day_numbers(known["expires"])
    spoils = np.where(np.isnan(last_day), known["day"].to_numpy() + shelf_life[row], last_day + 1) - today
    total = np.bincount(row, quantity, len(held))
    rows = np.concatenate([row, np.arange(len(held))])
    lots = Lots(
        row=rows,
        quantity=np.concatenate([in_turn(held, row, quantity), np.maximum(held - total, 0)]).round(6),
        arrives=np.full(len(rows), ON_HAND),
        spoils=np.concatenate([spoils, shelf_life]) - spare_days[rows],
    )
    return lots, total > 0


def _after_sales(lots: Lots, sold: Array, held: Array) -> Lots:
    """Each day's sales, up to today's, take what expires first of the lots that were in date. `held` is left."""
    lots = lots.where(lots.quantity > 0)
    lots = lots.where(np.lexsort((lots.spoils, lots.row)))
    for day in np.flatnonzero(sold.any(axis=0)):
        in_date = lots.spoils > day + 1 - sold.shape[1]
        lots = replace(lots, quantity=lots.quantity - in_turn(sold[:, day], lots.row, lots.quantity * in_date))
    sold_late = in_turn(lots.total(len(held)) - held, lots.row, lots.quantity)
    return replace(lots, quantity=(lots.quantity - sold_late).round(6))


def _totals(frame: pl.DataFrame, name: str, count: int) -> Array:
    return np.bincount(frame["row"].to_numpy(), frame[name].fill_null(0).to_numpy(), count).astype(float)
