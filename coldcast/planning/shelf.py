"""Plays the stock on hand against many courses of demand: what runs out, what spoils, and what to buy.

Goods leave in order of expiry, and demand that finds none is lost. The courses are the same quasi-random draws for
every series, so a result does not depend on what else is planned with it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from coldcast.domain.arrays import Array, Index
from coldcast.planning.days import DAYS, Days
from coldcast.planning.ratio import ratio

_COURSES = 256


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
    return Prospect(
        run_out_chance=(short > 0).mean(axis=1),
        shortfall=short.mean(axis=1),
        expiring=wasted.mean(axis=1),
        buy=_purchase(needed, sellable, shelf.case_size, service_level),
    )


def _purchase(needed: Array, sellable: Array, case_size: Array, service_level: float) -> Array:
    """Whole cases that reach the service level, less those that would mostly be bought for the bin."""
    cases: Array = np.ceil(np.quantile(needed, service_level, axis=1) / case_size - 1e-4)
    return cases * case_size + 0.0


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
