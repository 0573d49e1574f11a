"""Projects the stock on hand over sample paths of demand. Goods leave in order of expiry; unmet demand is lost."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.planning.days import DAYS, Days
from coldcast.planning.paths import PATHS, demand


@dataclass(frozen=True, kw_only=True)
class InventoryState:
    """Days count from today, which is 0. Arrays are (series,) unless said otherwise."""

    on_hand: Array
    expiring: Array  # (series, DAYS + 1); how much of the stock is out of date by the start of each day
    arrival: Index  # the day at whose start an order placed now arrives
    next_arrival: Index  # likewise the next order, or the end of this one's life if that is sooner
    spoils: Index  # the first day on which this order would be out of date


@dataclass(frozen=True, kw_only=True)
class Projection:
    """Arrays are (series,)."""

    run_out_chance: Array  # before an order could arrive
    shortfall: Array  # expected demand unmet by then
    expiring: Array  # expected, of the stock on hand
    needed: Array  # (series, PATHS); demand that this order must meet, until the next one arrives
    sellable: Array  # (series, PATHS); demand that it could meet within its life


def project(stock: InventoryState, days: Days) -> Projection:
    on_hand, expiring = stock.on_hand[:, None].astype(np.float32), stock.expiring.astype(np.float32)
    gone = expiring[:, :1].repeat(PATHS, axis=1)  # sold or thrown out; (series, paths), like those below
    wasted = gone.copy()
    short, needed, sellable = np.zeros((3, *gone.shape), np.float32)
    last_expiry = (expiring < expiring[:, -1:]).sum(axis=1)
    until = np.maximum(np.where(stock.spoils < DAYS, stock.spoils, stock.next_arrival), last_expiry)
    for day in range(min(DAYS, until.max(initial=0))):
        rows = np.flatnonzero(day < until)
        wanted = gone[rows] + demand(days, rows, day)
        taken = np.minimum(wanted, on_hand[rows])
        unmet, arrived = wanted - taken, day >= stock.arrival[rows, None]
        short[rows] += unmet * ~arrived
        needed[rows] += unmet * (arrived & (day < stock.next_arrival[rows, None]))
        sellable[rows] += unmet * (arrived & (day < stock.spoils[rows, None]))
        gone[rows] = np.maximum(taken, expiring[rows, day + 1, None])
        wasted[rows] += gone[rows] - taken
    sellable[stock.spoils >= DAYS] = np.inf
    return Projection(
        run_out_chance=(short > 0).mean(axis=1),
        shortfall=short.mean(axis=1),
        expiring=wasted.mean(axis=1),
        needed=needed,
        sellable=sellable,
    )
