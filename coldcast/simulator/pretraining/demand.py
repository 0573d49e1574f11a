"""Simulated demand of every kind that we can think of. It is all that the starter weights are trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.simulator.pretraining.calendar import invent_festivals
from coldcast.simulator.pretraining.forces import Dice, availability, daily, drift, fade, holidays, seasons, wander


@dataclass(frozen=True, kw_only=True)
class Market:
    """Series under one calendar. The fields mean what the forecaster's history means by them."""

    sku: Index
    demand: Array
    days: Array
    price_types: Array
    price: Array
    promotion: Array
    discount: Array
    calendar: Mask


@dataclass(frozen=True, kw_only=True)
class _Deals:
    """All are (series, days)."""

    lift: Array  # on log demand
    depth: Array
    featured: Mask  # planned ahead; any other deal is a markdown


def simulate_market(random: Generator, *, series: int, weeks: int) -> Market:
    sizes = random.choice([1, 2, 3, 4, 7, 12, 25], series, p=[0.65, 0.15, 0.06, 0.06, 0.04, 0.025, 0.015])
    dice = Dice(random, np.repeat(np.arange(series), sizes)[:series], weeks)
    festivals = invent_festivals(random, dice.days)
    unrest = np.where(dice.chance(0.75), dice.sized(0.07, 0.5), dice.sized(0.012, 0.1)) * np.exp(0.2 * dice.own())
    wholesale = dice.chance(0.14)  # a few orders of very uneven size, on a rate that moves little
    unrest = np.where(wholesale, dice.sized(0.06, 0.25), unrest)
    available = availability(dice, unrest) * _launch(dice)
    deals = _deals(dice, unrest, available)
    dearness = fade(dice.normal(weeks), dice.sized(1, 30)) * np.sqrt(unrest) * dice.sized(0.02, 0.2)
    logs = drift(dice, unrest) + seasons(dice, unrest) + deals.lift - daily(dearness) * dice.between(0, 1.8)
    rate = np.exp(logs.clip(-8, 5)) * holidays(dice, unrest, festivals) * available
    rate = np.where(dice.chance(0.015), rate > 0, rate)  # standing orders
    sold, lines = _orders(dice, rate * _weekdays(dice), unrest, wholesale)

    def by_week(values: Array | Mask) -> Array:
        return values.reshape(series, weeks, 7).astype(np.float32) @ np.ones(7, np.float32)

    demand = by_week(sold)
    weekly_totals, daily_totals = dice.chance(0.3), dice.chance(0.45)
    lines = np.where(daily_totals, lines > 0, lines)
    marked_down = np.where(deals.depth > 0, ~deals.featured, daily(_clearance(dice)))
    types = np.stack(
        [by_week(lines * share) for share in (~deals.featured * (1 - marked_down), deals.featured, marked_down)], 2
    )
    types = np.where(dice.chance(0.55)[..., None], types, types.sum(axis=2, keepdims=True) * [1, 0, 0])
    types = np.where(weekly_totals[..., None], (types == types.max(axis=2, keepdims=True)) & (types > 0), types)
    # Large orders are often cheaper by the unit, and gluts cheaper still.
    bargain = (
        dice.between(0, 0.25) * dice.chance(0.5) * np.log(demand / (demand.mean(axis=1, keepdims=True) + 1e-9) + 0.3)
    )
    inflation = fade(dice.normal(weeks), dice.sized(3, 100)) * dice.sized(0.002, 0.05)
    price = np.exp(dearness + inflation - bargain + dice.sized(0.002, 0.05) * dice.own(weeks)) * (
        1 - by_week(deals.depth) / 7
    )
    planned = deals.featured & dice.chance(0.75)
    started = np.cumsum(demand, axis=1) > 0
    return Market(
        sku=dice.sku,
        demand=np.where(started, demand, np.nan),
        days=np.where(weekly_totals, np.nan, sold).reshape(series, weeks, 7),
        price_types=types,
        price=np.where(dice.chance(0.7) & (demand > 0), price, np.nan),
        promotion=by_week(planned) / 7,
        discount=by_week(planned * deals.depth) / 7 * dice.chance(0.5),
        calendar=festivals.marks.reshape(weeks, 7, -1),
    )


def _deals(dice: Dice, unrest: Array, available: Array) -> _Deals:
    weeks, together = dice.weeks, dice.between(0.7, 1.6)
    high_low = dice.chance(0.17) & (unrest > 0.07)  # sells mostly on deals, at many times its usual rate
    often = np.where(high_low, dice.between(0.1, 0.5), dice.sized(0.03, 0.4) * dice.chance(0.35))
    begins = dice.uniform(weeks, together) < often
    begins &= ~(np.roll(begins, 1, axis=1) & dice.chance(0.5))
    depth = begins * dice.between(0.15, 0.5) * (0.15 + 0.85 * dice.uniform(weeks, together))
    featured = begins & (dice.uniform(weeks, together) < dice.between(0.3, 1.5))
    featured |= begins & (depth > dice.between(0.2, 0.6))
    for _ in range(2):
        runs_on = (dice.uniform(weeks, together) < dice.between(-0.3, 0.6)) & (depth == 0)
        depth = np.where(runs_on, np.roll(depth, 1, axis=1), depth)
        featured = np.where(runs_on, np.roll(featured, 1, axis=1), featured)
    response = np.where(high_low, dice.sized(2.5, 8), dice.sized(0.7, 4) * (unrest / 0.2).clip(max=1) ** 0.5)
    response *= np.exp(0.15 * dice.own())
    lift = response * (-np.log1p(-depth) + dice.between(0, 0.15) * featured)
    lift *= np.exp(dice.between(0.1, 0.45) * np.where(high_low, dice.normal(weeks, 0.9), dice.normal(weeks)))
    before = np.roll(lift, 1, axis=1)
    lift -= before * np.where(lift > 0, dice.between(0, 0.55), dice.between(-0.08, 0.15))
    first_day = dice.random.integers(7) * dice.chance(0.25)
    on = (np.tile(np.arange(7), weeks) >= first_day) & (daily(available[:, ::7] > 0) | dice.chance(0.3))
    return _Deals(lift=daily(4 * np.tanh(lift / 4)) * on, depth=daily(depth) * on, featured=daily(featured) & on)


def _clearance(dice: Dice) -> Array:
    """(series, weeks): the share of lines marked down near their date, which says little of demand."""
    share = dice.sized(0.02, 0.3) * np.exp(wander(dice.own(dice.weeks), dice.sized(1, 10))) * dice.chance(0.5)
    return share.clip(max=0.6)


def _weekdays(dice: Dice) -> Array:
    shape = np.exp(dice.sized(0.03, 0.4) * dice.normal(7))
    shape[:, 5:] *= np.where(dice.chance(0.25), dice.uniform(2, 1) < 0.35, dice.between(0.7, 1.6))
    shape = np.where(dice.chance(0.04), shape == shape.max(axis=1, keepdims=True), shape)
    fortnightly = 1 + dice.between(0.3, 1.5).clip(max=1) * dice.chance(0.02) * (-1) ** np.arange(dice.weeks)
    # Sales also shift among a week's days, which says nothing of the weeks to come.
    shifted = shape[:, None] * np.exp(dice.sized(0.02, 0.25) * dice.normal(dice.days)).reshape(dice.series, -1, 7)
    shares = (shifted / shifted.mean(axis=2, keepdims=True)).reshape(dice.series, -1)
    fixed = np.tile(shape / shape.mean(axis=1, keepdims=True), dice.weeks)
    factor: Array = np.where(dice.chance(0.7), shares, fixed) * daily(fortnightly)
    return factor


def _launch(dice: Dice) -> Array:
    """Records begin at any time. Some then show a new item, which builds up or opens with a burst."""
    age = np.arange(dice.days) - dice.uniform(1, dice.between(0.5, 2)) * dice.days * 0.9 * dice.chance(0.45)
    novelty = dice.between(-2, 1.8) * dice.chance(0.5) * np.exp(-age.clip(0) / dice.sized(5, 200))
    return np.where(age >= 0, np.exp(novelty), 0)


def _orders(dice: Dice, rate: Array, unrest: Array, wholesale: Mask) -> tuple[Array, Array]:
    """Quantities and counts of order lines, (series, days). A day's total varies less the more lines it has."""
    usual_lines = dice.sized(1, 200) * (0.25 / unrest) ** 1.5 * np.exp(dice.between(0.2, 1.5) * dice.own())
    usual_lines *= np.where(dice.chance(0.12), dice.sized(0.005, 0.1), 1)
    usual_lines = np.where(wholesale, dice.sized(0.2, 5) * np.exp(0.8 * dice.own()), usual_lines)
    # Demand moves partly through the number of lines, and partly through their size.
    busy = rate ** dice.between(0.6, 1.3).clip(max=1)
    lines = np.where(dice.chance(0.04), np.ceil(usual_lines * busy), dice.random.poisson(usual_lines * busy))
    variety = np.where(wholesale | dice.chance(0.2), dice.between(0.9, 1.7), dice.between(-0.2, 0.9).clip(0))
    variance = np.log1p(np.expm1(variety**2) / np.maximum(lines, 1))
    sold = lines * np.exp(np.sqrt(variance) * dice.own(dice.days) - variance / 2) * (rate + 1e-9) / (busy + 1e-9)
    bulk = dice.random.random(rate.shape) < dice.sized(0.001, 0.015) * dice.chance(0.2) * (rate > 0)
    sold += bulk * usual_lines * np.exp(dice.between(1, 3) + dice.own(dice.days))
    sold = np.where(dice.chance(0.6), np.ceil(sold - 1e-3), sold)
    return sold * np.where(dice.chance(0.5), 1, dice.sized(0.2, 50)), lines + bulk
