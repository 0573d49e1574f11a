"""What becomes of the stock and the open purchases if nothing more is ordered, and what an order could then sell."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.planning.demand import Demand
from coldcast.planning.lots import ON_HAND, Lots, Shelf
from coldcast.planning.paths import PATHS

EXPIRY_DAYS = 28  # how far ahead the stock's waste is counted
_SAMPLED_LIFE = 14  # days after the following delivery. For an order that keeps longer, the rest is mean demand
TRACE = 1e-4  # of a quantity: what is less is the rounding of single precision


@dataclass(frozen=True, kw_only=True)
class Cycle:
    """The days that matter to an order placed now, counted from today. Arrays are (series,)."""

    arrival: Index
    end: Index  # the following delivery, or the end of this one's life if that is sooner
    spoils: Array  # the first day on which it could not be sold


@dataclass(frozen=True, kw_only=True)
class Projection:
    run_out_chance: Array  # (rows,), before the order arrives
    shortfall: Array  # (rows,); expected demand unmet by then
    waste: Array  # (rows,); expected before the cycle's last day
    expiring: Array  # (rows,); expected of the stock on hand, within EXPIRY_DAYS
    demand: Array  # (rows, PATHS), until the cycle ends
    needed: Array  # (rows, PATHS); demand in the cycle that only this order could meet
    sellable: Array  # (rows, PATHS); demand in its life that no older lot meets


def sampled_days(lots: Lots, cycle: Cycle) -> Index:
    """(series,); how far each must be simulated."""
    days = np.where(cycle.spoils <= cycle.end + _SAMPLED_LIFE, cycle.spoils, cycle.end)
    soon = lots.where((lots.arrives == ON_HAND) & (lots.spoils <= EXPIRY_DAYS))
    np.maximum.at(days, soon.row, soon.spoils)
    return days.astype(int)


def project(lots: Lots, demand: Demand, rows: Index, cycle: Cycle, mean: Array) -> Projection:
    """All but `demand` are of these rows alone. `mean` is their mean demand, (rows, days)."""
    count, until = len(rows), sampled_days(lots, cycle)
    shelf = Shelf(lots, count)
    # A fresher lot is sold after the order, so it takes nothing from what the order could sell.
    older = Shelf(lots.where(lots.spoils <= cycle.spoils[lots.row]), count)
    drawn = [demand.paths(rows, day) for day in range(until.max(initial=0))]
    short, total, needed, sellable = np.zeros((4, count, PATHS), np.float32)
    waste, expiring = np.zeros((2, count))
    days = shelf.simulate(drawn.__getitem__, len(drawn), PATHS)
    ahead = (
        older.simulate(drawn.__getitem__, len(drawn), PATHS) if (lots.spoils > cycle.spoils[lots.row]).any() else None
    )
    for day, today in enumerate(days):
        before = next(ahead) if ahead else today
        arrived, covered = day >= cycle.arrival, day < cycle.end
        _add(short, today.unmet, ~arrived)
        _add(total, today.demand, covered)
        _add(needed, today.unmet, arrived & covered)
        _add(sellable, before.unmet, arrived & (day < np.minimum(cycle.spoils, until)))
        slot, row = np.nonzero(today.spoiling)
        thrown = today.left[slot, row].mean(axis=1)
        waste[row] += thrown * (day + 1 < cycle.end[row])
        if day < EXPIRY_DAYS:
            expiring[row] += thrown * shelf.on_hand[slot, row] / shelf.total[slot, row].clip(1e-30)
        if len(last := np.flatnonzero((until == day + 1) & (cycle.spoils > until))):
            kept = (before.left[:, last] * ~before.spoiling[:, last, None]).sum(axis=0)
            sellable[last] += np.maximum(_between(mean[last], day + 1, cycle.spoils[last])[:, None] - kept, 0)
    noticed = TRACE * total.mean(axis=1, keepdims=True) / np.maximum(cycle.end, 1)[:, None]
    return Projection(
        run_out_chance=(short > noticed).mean(axis=1),
        shortfall=short.mean(axis=1),
        waste=waste,
        expiring=expiring,
        demand=total,
        needed=needed * (needed > noticed),
        sellable=sellable,
    )


def expected_course(lots: Lots, mean: Array) -> dict[str, Array]:
    """The `stock` at each day's end, and its `deliveries`, `waste` and `unmet` demand, at mean demand. (rows, days)."""
    count, days = mean.shape
    course: dict[str, Array] = {name: np.zeros((count, days)) for name in ("stock", "deliveries", "waste", "unmet")}
    coming = lots.where((lots.arrives >= 0) & (lots.arrives < days))
    np.add.at(course["deliveries"], (coming.row, coming.arrives), coming.quantity)
    single = mean.astype(np.float32)
    for day, today in enumerate(Shelf(lots, count).simulate(lambda day: single[:, day, None], days, 1)):
        left = today.left[..., 0]
        course["waste"][:, day], course["unmet"][:, day] = (left * today.spoiling).sum(axis=0), today.unmet[:, 0]
        course["stock"][:, day] = (left * ~today.spoiling).sum(axis=0)
    return course


def _add(sums: Array, values: Array, rows: Mask) -> None:
    if rows.all():
        sums += values
    elif rows.any():
        sums += values * rows[:, None]


def _between(mean: Array, first: int, stop: Array) -> Array:
    """Mean demand from a day until `stop`, which may be infinite. Past the 28th from there, at their pace."""
    known = mean[:, first : first + EXPIRY_DAYS]
    within = (known * (first + np.arange(known.shape[1]) < stop[:, None])).sum(axis=1)
    beyond = np.maximum(stop - first - known.shape[1], 0)
    return np.where(np.isinf(stop), np.inf, within + known.mean(axis=1) * np.nan_to_num(beyond, posinf=0))
