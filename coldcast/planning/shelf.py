"""Plays the stock on hand against many courses of demand: what runs out, what spoils, and what to buy.

Goods leave in order of expiry, and demand that finds none is lost. The courses are the same quasi-random draws for
every series, so a result does not depend on what else is planned with it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.planning.days import DAYS, Days
from coldcast.planning.ratio import ratio

_COURSES = 256
_MOST_CASES = 2**50  # doubles count exactly up to here
_WASTE_WEIGHT = 8  # at a service level of 0.95, a sale saved is then worth 2.4 units thrown out


@dataclass(frozen=True, kw_only=True)
class Shelf:
    """Days count from today, which is 0. Arrays are (series,) unless said otherwise."""

    on_hand: Array
    expiring: Array  # (series, DAYS + 1); how much of the stock is out of date by the start of each day
    arrival: Index  # the day at whose start an order placed now arrives
    next_arrival: Index  # likewise the next order, or the end of this one's life if that is sooner
    spoils: Index  # the first day on which this order would be out of date
    case_size: Array


@dataclass(frozen=True, kw_only=True)
class Prospect:
    """Arrays are (series,)."""

    run_out_chance: Array  # before an order could arrive
    shortfall: Array  # expected demand unmet by then
    expiring: Array  # expected, of the stock on hand
    buy: Array
    held_back: Mask  # the service level asked for more, which would have risked too much waste


def play(shelf: Shelf, days: Days, service_level: float) -> Prospect:
    on_hand, expiring = shelf.on_hand[:, None].astype(np.float32), shelf.expiring.astype(np.float32)
    gone = expiring[:, :1].repeat(_COURSES, axis=1)  # sold or thrown out; (series, courses), like those below
    wasted = gone.copy()
    short, needed, sellable = np.zeros((3, *gone.shape), np.float32)
    last_expiry = (expiring < expiring[:, -1:]).sum(axis=1)
    until = np.maximum(np.where(shelf.spoils < DAYS, shelf.spoils, shelf.next_arrival), last_expiry)
    for day in range(min(DAYS, until.max(initial=0))):
        rows = np.flatnonzero(day < until)
        wanted = gone[rows] + _demand(days, rows, day)
        taken = np.minimum(wanted, on_hand[rows])
        unmet, arrived = wanted - taken, day >= shelf.arrival[rows, None]
        short[rows] += unmet * ~arrived
        needed[rows] += unmet * (arrived & (day < shelf.next_arrival[rows, None]))
        sellable[rows] += unmet * (arrived & (day < shelf.spoils[rows, None]))
        gone[rows] = np.maximum(taken, expiring[rows, day + 1, None])
        wasted[rows] += gone[rows] - taken
    sellable[shelf.spoils >= DAYS] = np.inf
    case_size = shelf.case_size[:, None].astype(np.float32)
    asked = np.ceil(np.sort(needed, axis=1)[:, int(service_level * _COURSES), None] / case_size - 1e-4)
    asked = asked.clip(0, _MOST_CASES) + 0.0
    cases = _worthwhile(asked, needed / case_size, sellable / case_size, service_level)
    return Prospect(
        run_out_chance=(short > 0).mean(axis=1),
        shortfall=short.mean(axis=1),
        expiring=wasted.mean(axis=1),
        buy=cases[:, 0] * shelf.case_size,
        held_back=(cases < asked)[:, 0],
    )


def _worthwhile(asked: Array, needed: Array, sellable: Array, service_level: float) -> Array:
    """The most cases, up to those asked for, of which the last saves enough sales for the waste that it risks.

    Everything is in cases. `needed` is the demand until the next delivery, and `sellable` that within this one's life.
    """
    low, high = np.zeros(asked.shape), asked.astype(float)
    tried = high
    while len(rows := np.flatnonzero(low < high)):
        case = tried[rows].astype(np.float32)
        saved, spoiled = (each.clip(0, 1).mean(axis=1) for each in (needed[rows] - case + 1, case - sellable[rows]))
        worth = saved * service_level >= spoiled * (1 - service_level) * _WASTE_WEIGHT
        low[rows[worth]], high[rows[~worth]] = tried[rows[worth]], tried[rows[~worth]] - 1
        tried = np.ceil((low + high) / 2)
    return low


def _demand(days: Days, rows: Index, day: int) -> Array:
    """(rows, courses)."""
    mean = days.mean[rows, day]
    level, noise = (ratio(each[rows, day], mean**2) for each in (days.level_variance, days.noise_variance))
    factor = _gamma(level, _normals()[0]) * _gamma(noise, _normals()[day + 1])
    return factor * ratio(mean, factor.mean(axis=1)).astype(np.float32)[:, None]


def _gamma(variance: Array, normals: Array) -> Array:
    """Gamma draws with a mean near 1, by Wilson and Hilferty's cube."""
    ninth = (np.minimum(variance, 9) / 9).astype(np.float32)[:, None]
    root = np.maximum(1 - ninth + np.sqrt(ninth) * normals, 0)
    cube: Array = root * root * root
    return cube


@cache
def _normals() -> Array:
    """(the level and then each day, courses)."""
    from scipy.stats import qmc  # slow to load, and only stock needs it

    points = qmc.Sobol(DAYS + 1, scramble=False).random(_COURSES) + 0.5 / _COURSES
    normals: Array = ndtri(points.T).astype(np.float32)
    return normals
