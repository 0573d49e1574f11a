"""Gathers what a plan is made from: the terms, the stock now, what is on its way, and the demand to come."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.inputs import MAX_LEAD_DAYS, WEEKDAYS, Kind
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.time import day_numbers, day_of, hours_into, week_of
from coldcast.engine.holders import Holders
from coldcast.engine.inventory.inherited import Inherited
from coldcast.engine.inventory.stock import CARRIED, TRADING_HOURS, booked_after, known_until, stock
from coldcast.engine.reference.received import Shared
from coldcast.engine.reference.succession import replaced_after
from coldcast.planning.demand import Demand
from coldcast.planning.handover import hand_over
from coldcast.planning.lots import Lots
from coldcast.planning.outlook import SHOWN_DAYS, Position, outlook, timely
from coldcast.planning.projection import EXPIRY_DAYS
from coldcast.planning.schedule import REACH, next_day, schedule
from coldcast.planning.settings import Buying
from coldcast.planning.transfers import transfers

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

OUTLOOK, TRANSFERS = OUTPUTS["outlook"].schema, OUTPUTS["transfers"].schema
OLD_ORDERS = "the orders end too long before the stock readings"
_SETTINGS = ("lead_time_days", "shelf_life_days", "case_size", "service_level")
_OF_DEMAND = (
    *("days_of_cover", "run_out_chance", "shortfall", "expiring", "buy", "run_out_date", "top_up_to", *SHOWN_DAYS),
    *("cover_demand", "safety_stock", "expected_waste"),
)
_UNREPORTED_DAYS = 28  # at most, from the orders' end to the plan
_LATE_SHARE = 0.25  # an overdue purchase is counted on for this share of the lead time, and at least a day
_TRAFFIC_WEEKS = 12


def today(state: Holders) -> int:
    """The first day planned: the later of the orders' day and the stock's."""
    return max(state.today, day_of(state.balances.closed_at, state.site.zone))


class Plan(NamedTuple):
    outlook: pl.DataFrame = OUTLOOK.to_frame()
    transfers: pl.DataFrame = TRANSFERS.to_frame()
    position: Position | None = None  # once the transfers are under way


def plan(state: Holders, model: "Forecaster", series: Index, buying: Buying) -> Plan:
    """`series` is sorted, and holds all the warehouses of each of its SKUs."""
    if not (len(series) and state.today):
        return Plan()
    now, moves = position(state, model, series, buying), TRANSFERS.to_frame()
    blind = today(state) - state.today > _UNREPORTED_DAYS
    if buying.transfer_days is not None and not blind:
        now, moves = transfers(now, buying.transfer_days)
    table = outlook(now)
    if blind:
        table = table.with_columns(**dict.fromkeys(_OF_DEMAND, pl.lit(None)), note=pl.lit(OLD_ORDERS))
    return Plan(table.select(OUTLOOK.names()).cast(OUTLOOK), moves.cast(TRANSFERS), now)


def position(state: Holders, model: "Forecaster", series: Index, buying: Buying) -> Position:
    first_day, every = today(state), buying.order_every_days
    items = state.catalog.described(series).with_columns(
        pl.col(name).fill_null(pl.lit(getattr(buying, name), pl.Float64)) for name in _SETTINGS
    )
    shelf_life = np.floor(items["shelf_life_days"].fill_null(np.inf).to_numpy()).clip(1)
    spare_days = np.minimum(np.ceil(items["min_remaining_days"].fill_null(0).to_numpy()), shelf_life - 1)
    lead_days = np.ceil(items["lead_time_days"].fill_null(0).to_numpy()).clip(0, MAX_LEAD_DAYS).astype(int)
    days = range(first_day - every, first_day + REACH)
    arrivals = schedule(~state.overlay.shut(items, days) & _delivery_days(items, days), lead_days, every)

    inherited = Inherited(state, series, first_day) if state.received[Shared.LOTS].height else None
    empty_at = inherited.read_at if inherited else None
    held, lots = stock(state, series, first_day, shelf_life=shelf_life, spare_days=spare_days, empty_at=empty_at)
    ordered, coming = _purchases(state, series, items, first_day, lead_days, shelf_life)
    lots += replace(coming, spoils=coming.spoils - spare_days[coming.row])
    items = items.hstack(held).hstack(ordered).with_columns(inherits=False)
    if inherited:
        items, left_to_it = inherited.add_to(items)
        lots += left_to_it
    # An order arrives at the start of its day, so any reading after that holds it.
    read_at = held["read_at"].dt.epoch("us").fill_null(0).to_numpy()
    read_hours = hours_into(np.arange(days.start, first_day + 1), read_at[:, None], state.site.zone)[:, -1]
    known = state.receipts.purchases_given | (arrivals.previous < read_hours / 24)

    sold_until = day_numbers(items["last_day"]) - first_day
    replaced = replaced_after(state.rows[Kind.PRODUCTS].frame, state.catalog, items) - first_day
    last_day, hands_over = np.fmin(sold_until, replaced), (replaced + 1).clip(0)  # an order is for the days up to it
    count = int((arrivals.following * timely(items, arrivals)).max()) + 2 * EXPIRY_DAYS
    whole = _demand(state, model, series, range(first_day, first_day + count))
    left = _day_left(state, series, held["now"])
    booked = state.weeks.booked(series, range(first_day, first_day + REACH), today=state.today)
    # Today's booked orders are no lines of today, so only a reading shows that they have left.
    unshipped = booked[:, 0] * booked_after(read_hours)
    factor, firm = whole.factor.copy(), whole.firm.copy()
    factor[:, 0] *= left
    firm[:, 0] = (firm[:, 0] - booked[:, 0]).clip(0) * left + unshipped
    demand = replace(whole, factor=factor, firm=firm)
    lots, leftover = hand_over(lots, demand.mean, day=hands_over, sold_until=sold_until)
    items = items.hstack(pl.DataFrame(whole.mean[:, : len(SHOWN_DAYS)].round(4), SHOWN_DAYS, orient="row"))
    return Position(
        today=first_day,
        items=items.with_columns(
            date=pl.lit(first_day).cast(pl.Date),
            booked=booked.sum(axis=1).round(6),
            note=_notes(state, series, leftover.total(len(series)) > 0),
            transfer_in=pl.lit(None, pl.Float64),
            transfer_out=pl.lit(None, pl.Float64),
        ),
        lots=lots,
        pipeline_known=known,
        schedule=arrivals,
        life=np.fmin(shelf_life - spare_days, (last_day + 1 - arrivals.arrival).clip(1)),
        demand=demand,
        day_left=left,
        hands_over=hands_over,
        leftover=leftover,
    )


def _notes(state: Holders, series: Index, leaves: Mask) -> pl.Expr:
    ordered, started = (
        pl.Series(np.isin(series, each))
        for each in (state.weeks.ordered(), state.history.started(state.complete_weeks))
    )
    old = (pl.col("now") - pl.col("read_at").dt.epoch("us") > CARRIED) & pl.col("on_hand").is_not_null()
    notes: dict[str, pl.Series | pl.Expr] = {
        "never sold": ~ordered & ~started,
        "no complete week of orders yet": ordered & ~started,
        "the stock is an estimate from a reading over two days old": old,
        "no receipts, so the stock is taken to be fresh": pl.col("ageless"),
        "an overdue purchase is no longer counted on": pl.col("given_up"),
        "with the stock and purchases that the item it replaces leaves": pl.col("inherits"),
        "what it leaves counts for the item that replaces it": pl.Series(leaves),
    }
    said = (pl.when(rows).then(pl.lit(text)) for text, rows in notes.items())
    return pl.concat_str(said, separator="; ", ignore_nulls=True).replace("", None)


def _delivery_days(items: pl.DataFrame, days: range) -> Mask:
    """(items, days)."""
    weekdays = items.select(pl.col("delivery_days").str.contains(name).fill_null(True).alias(name) for name in WEEKDAYS)
    delivers: Mask = weekdays.to_numpy()[:, (np.array(days) + 3) % 7]
    return delivers


def _purchases(
    state: Holders, series: Index, items: pl.DataFrame, day: int, lead_days: Index, shelf_life: Array
) -> tuple[pl.DataFrame, Lots]:
    """`on_order`, `overdue` and `given_up`, and the lots that are counted on. An overdue one is expected tomorrow.

    One that is due while the warehouse is shut is due when that opens.
    """
    purchases = state.receipts.open_purchases(series, until=known_until(state, day))
    row, quantity = np.searchsorted(series, purchases["series"].to_numpy()), purchases["quantity"].to_numpy()
    due, last_day = (day_numbers(purchases[name]) - day for name in ("due", "expires"))
    next_open = next_day(~state.overlay.shut(items, range(day - REACH, day + REACH))) - REACH

    def once_open(days: Array) -> Index:
        return np.asarray(next_open[row, days.clip(-REACH, REACH - 1).astype(int) + REACH], int)

    late = -once_open(due)
    arrives = once_open(np.where(late > 0, 1, due))
    spoils = np.where(abs(last_day - due) <= 3650, last_day + 1, arrives + shelf_life[row])
    lots = Lots(row=row, quantity=quantity, arrives=arrives, spoils=spoils)
    counted = late <= np.maximum(_LATE_SHARE * lead_days[row], 1)
    unknown = 0 if state.receipts.purchases_given else np.nan
    columns = {
        "on_order": lots.total(len(series)).round(6) + unknown,
        "overdue": lots.where(late > 0).total(len(series)).round(6) + unknown,
        "given_up": lots.where(~counted).total(len(series)) > 0,
    }
    return pl.DataFrame(columns, nan_to_null=True), lots.where(counted & (due < REACH))


def _demand(state: Holders, model: "Forecaster", series: Index, days: range) -> Demand:
    first = min(days.start - state.today, _UNREPORTED_DAYS)
    baseline = state.forecasts.days(model, series, state.watermark, first + len(days))
    factor, firm = state.overlay.days(series, days, baseline.mean[:, first:], today=state.today)
    return Demand(baseline=baseline, first=first, factor=factor, firm=firm)


def _day_left(state: Holders, series: Index, now: pl.Series) -> Array:
    """The share of a usual day's sales that comes after each series' `now`."""
    day = today(state)
    hours, week = hours_into(day, now.to_numpy(), state.site.zone), week_of(day)
    by_hour = state.lost_sales.by_hour(series, range(week - _TRAFFIC_WEEKS, week)).clip(0)
    by_hour[:, TRADING_HOURS] += 1e-6
    left: Array = (by_hour * (np.arange(1, 25) - hours[:, None]).clip(0, 1)).sum(axis=1) / by_hour.sum(axis=1)
    return left
