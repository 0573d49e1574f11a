"""The outlook table: a row for each warehouse and SKU, which says what it could not work out and why."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Mask
from coldcast.domain.inputs import MAX_LEAD_DAYS
from coldcast.planning.demand import Demand
from coldcast.planning.lots import ON_HAND, Lots
from coldcast.planning.order import Terms, order
from coldcast.planning.policy import waste_cost
from coldcast.planning.projection import EXPIRY_DAYS, TRACE, Cycle, expected_course
from coldcast.planning.ratio import ratio
from coldcast.planning.schedule import REACH, Schedule

SHOWN_DAYS = [f"day{number}" for number in range(1, 15)]
NO_STOCK = "no recent stock reading"
NO_LEAD_TIME = "no lead time"
NO_CASE_SIZE = "no case size"
NO_PURCHASES = "no purchases given, and an earlier order may be on its way"
TOO_FAR = f"no delivery within reach; a lead time may be up to {MAX_LEAD_DAYS} days"
_PARTS = ("cover_demand", "safety_stock", "expected_waste")


@dataclass(frozen=True, kw_only=True)
class Position:
    """All that a plan is made from. Arrays are (series,), and days count from today."""

    today: int
    items: pl.DataFrame  # the terms, `on_hand`, and `out_of_date`: null where unknown
    lots: Lots
    pipeline_known: Mask  # whether `lots` holds all that is on its way
    schedule: Schedule
    life: Array  # the days on which a delivery can be sold; infinite for goods that do not spoil
    demand: Demand  # what is still to come of it
    day_left: Array  # the share of today's traffic that is still to come
    hands_over: Array  # the day on which a successor takes its demand over, or NaN
    leftover: Lots  # what it leaves to that

    @property
    def cycle(self) -> Cycle:
        arrival = self.schedule.arrival * self.timely
        spoils = arrival + self.life
        end = np.minimum(self.schedule.following * self.timely, spoils).astype(int)
        return Cycle(arrival=arrival, end=end, spoils=np.where(self.timely, spoils, 0))

    @property
    def timely(self) -> Mask:
        return timely(self.items, self.schedule)


def timely(items: pl.DataFrame, schedule: Schedule) -> Mask:
    """Whether it is known when an order would arrive, and the one after it."""
    return (items["lead_time_days"].to_numpy() <= MAX_LEAD_DAYS) & (schedule.following < REACH)


def outlook(position: Position) -> pl.DataFrame:
    items, lots, cycle, known = position.items, position.lots, position.cycle, position.pipeline_known
    on_hand, case, level = (items[name].to_numpy() for name in ("on_hand", "case_size", "service_level"))
    cost = waste_cost(cost=items["unit_cost"].to_numpy(), price=items["unit_price"].to_numpy(), service_level=level)
    minimum = items["min_quantity"].fill_null(0).to_numpy()
    terms = Terms(service_level=level, case_size=np.nan_to_num(case, nan=1), minimum=minimum, waste_cost=cost)
    stocked, mean = ~np.isnan(on_hand), position.demand.mean
    found = order(lots, position.demand, cycle, terms, wanted=np.flatnonzero(stocked), known=known)

    foreseen = stocked & position.timely & known
    buyable = foreseen & (case > 0)
    dated = np.isfinite(position.life) | (items["out_of_date"].to_numpy() > 0)
    dated[lots.row[np.isfinite(lots.spoils) & (lots.arrives == ON_HAND)]] = True
    watched = mean[:, : cycle.end.max(initial=EXPIRY_DAYS)]
    short = expected_course(lots, watched)["unmet"] > TRACE * watched
    short &= np.arange(watched.shape[1]) < np.maximum(cycle.end, EXPIRY_DAYS)[:, None]
    figures = {
        "days_of_cover": _cover(np.maximum(on_hand, 0), mean[:, :EXPIRY_DAYS], position.day_left),
        "expiring": np.where(dated, found["expiring"] + items["out_of_date"].to_numpy(), np.nan),
        "buy": np.where(buyable, found["buy"], np.nan),
        "top_up_to": np.where(position.timely, sum(found[name] for name in _PARTS), np.nan),
        **{name: np.where(position.timely, found[name], np.nan) for name in _PARTS},
        **{name: np.where(foreseen, found[name], np.nan) for name in ("run_out_chance", "shortfall", "arriving")},
    }
    days = {
        "arrives": np.where(position.timely, cycle.arrival, np.nan),
        "next_arrives": np.where(position.timely, position.schedule.following, np.nan),
        "run_out_date": np.where(foreseen & short.any(axis=1), short.argmax(axis=1), np.nan),
    }
    has_lead_time = items["lead_time_days"].is_not_null().to_numpy()
    notes = {
        NO_STOCK: ~stocked,
        NO_LEAD_TIME: ~has_lead_time,
        NO_CASE_SIZE: np.isnan(case),
        TOO_FAR: has_lead_time & ~position.timely,
        NO_PURCHASES: stocked & position.timely & ~known,
        "the next order makes the same delivery": buyable & (cycle.end == cycle.arrival),
        "one more case would risk too much waste": buyable & (found["held_back"] > 0),
    }
    said = [pl.when(pl.Series(rows)).then(pl.lit(text)) for text, rows in notes.items()]
    return items.with_columns(
        *pl.DataFrame({name: each.round(4) + 0.0 for name, each in figures.items()}, nan_to_null=True),
        *pl.DataFrame({name: each + position.today for name, each in days.items()}, nan_to_null=True)
        .cast(pl.Int32)
        .cast(pl.Date),
        note=pl.concat_str(*said, "note", separator="; ", ignore_nulls=True).replace("", None),
    )


def course(position: Position, days: int, *, buy: Array) -> dict[str, Array]:
    """The `stock`, `deliveries`, `waste` and `unmet` demand of up to `days` days, at mean demand.

    `buy` is ordered now, and nothing later. NaN where the stock, or what is on its way, is not known.
    """
    cycle, known = position.cycle, position.items["on_hand"].is_not_null().to_numpy() & position.pipeline_known
    bought = Lots(row=np.arange(len(buy)), quantity=buy, arrives=cycle.arrival, spoils=cycle.spoils)
    found = expected_course(position.lots + bought.where(buy > 0), position.demand.mean[:, :days])
    return {name: np.where(known[:, None], each, np.nan) for name, each in found.items()}


def _cover(on_hand: Array, mean: Array, day_left: Array) -> Array:
    """Days until mean demand has used up the stock, at the mean pace beyond the forecast. NaN if it never would."""
    on_hand = on_hand[:, None]
    before = mean.cumsum(axis=1) - mean
    used = np.where(mean > 0, ratio(on_hand - before, mean).clip(0, 1), on_hand > before)
    used[:, 0] *= day_left
    pace = mean.mean(axis=1)
    days = used.sum(axis=1) + ratio(np.maximum(on_hand[:, 0] - mean.sum(axis=1), 0), pace)
    return np.where(((pace > 1e-4) | (on_hand[:, 0] == 0)) & ~np.isnan(on_hand[:, 0]), days, np.nan)
