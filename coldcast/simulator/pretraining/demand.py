"""Simulated demand of every kind that we can think of. It is all that the starter weights are trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from coldcast.domain.arrays import Array, Mask
from coldcast.simulator.pretraining.calendar import Festivals, invent_festivals
from coldcast.simulator.pretraining.forces import Sampler, ar1, availability, daily, drift, holidays, seasons, unit_ar1


@dataclass(frozen=True, kw_only=True)
class _Deals:
    """All are (series, days)."""

    lift: Array  # on log demand
    depth: Array
    featured: Mask  # planned ahead; any other deal is a markdown


def simulate_market(random: Generator, *, series: int, weeks: int, weekly_share: float = 0.3) -> dict[str, Any]:
    """Series under one calendar, as the fields of the forecaster's History. A share of them has only weekly totals."""
    sizes = random.choice([1, 2, 3, 4, 7, 12, 25], series, p=[0.65, 0.15, 0.06, 0.06, 0.04, 0.025, 0.015])
    draw = Sampler(random, np.repeat(np.arange(series), sizes)[:series], weeks)
    festivals = invent_festivals(random, draw.days)
    volatility = np.where(draw.chance(0.75), draw.sized(0.07, 0.5), draw.sized(0.012, 0.1)) * np.exp(0.2 * draw.own())
    wholesale = draw.chance(0.14)  # a few orders of very uneven size, on a rate that moves little
    volatility = np.where(wholesale, draw.sized(0.06, 0.25), volatility)
    available = availability(draw, volatility) * _launch(draw)
    deals = _with_daily_deals(draw, volatility, available, _deals(draw, volatility, available))
    closed = _closures(draw, available)
    log_price = ar1(draw.normal(weeks), draw.sized(1, 30)) * np.sqrt(volatility) * draw.sized(0.02, 0.2)
    logs = drift(draw, volatility) + seasons(draw, volatility) + deals.lift - daily(log_price) * draw.between(0, 1.8)
    rate = np.exp(logs.clip(-8, 5)) * holidays(draw, volatility, festivals) * available
    weekdays = _weekdays(draw, volatility, festivals)
    sold, lines = _orders(draw, rate * weekdays, volatility, wholesale)
    standing = draw.chance(0.025)  # the same order, every trading day
    trading = np.where(draw.chance(0.6), _launch(draw) > 0, (rate > 0) * (weekdays > 0))
    trading = trading * np.exp(deals.lift * deals.featured * draw.chance(0.5))
    sold = np.where(standing, np.round(draw.sized(1, 300) * trading), sold) * ~closed
    lines = np.where(standing, sold > 0, lines) * ~closed

    def by_week(values: Array | Mask) -> Array:
        return values.reshape(series, weeks, 7).astype(np.float32) @ np.ones(7, np.float32)

    demand = by_week(sold)
    weekly_totals, daily_totals = draw.chance(weekly_share), draw.chance(0.45)
    lines = np.where(daily_totals, lines > 0, lines)
    marked_down = np.where(deals.depth > 0, ~deals.featured, daily(_clearance(draw)))
    shares = ~deals.featured * (1 - marked_down), deals.featured, marked_down
    types = np.stack([by_week(lines * share) for share in shares], axis=2)
    types = np.where(draw.chance(0.55)[..., None], types, types.sum(axis=2, keepdims=True) * [1, 0, 0])
    types = np.where(weekly_totals[..., None], (types == types.max(axis=2, keepdims=True)) & (types > 0), types)
    # Large orders are often cheaper by the unit, and gluts cheaper still.
    relative = demand / (demand.mean(axis=1, keepdims=True) + 1e-9)
    bargain = draw.between(0, 0.25) * draw.chance(0.5) * np.log(relative + 0.3)
    inflation = ar1(draw.normal(weeks), draw.sized(3, 100)) * draw.sized(0.002, 0.05)
    list_price = np.exp(log_price + inflation - bargain + draw.sized(0.002, 0.05) * draw.own(weeks))
    price = list_price * (1 - by_week(deals.depth) / 7)
    planned = deals.featured & draw.chance(0.75)
    return {
        "sku": draw.sku,
        "demand": np.where(np.cumsum(demand, axis=1) > 0, demand, np.nan),
        "days": np.where(weekly_totals, np.nan, sold).reshape(series, weeks, 7).astype(np.float32),
        "price_types": types,
        "price": np.where(draw.chance(0.7) & (demand > 0), price, np.nan),
        "promoted": planned.reshape(series, weeks, 7),
        "depth": (planned * deals.depth * draw.chance(0.5)).reshape(series, weeks, 7).astype(np.float32),
        "closed": closed.reshape(series, weeks, 7),
        "calendar": festivals.marks.reshape(weeks, 7, -1),
        "festival": festivals.names.reshape(weeks, 7),
    }


def _deals(draw: Sampler, volatility: Array, available: Array) -> _Deals:
    weeks, together = draw.weeks, draw.between(0.7, 1.6)
    high_low = draw.chance(0.17) & (volatility > 0.07)  # sells mostly on deals, at many times its usual rate
    often = np.where(high_low, draw.between(0.1, 0.5), draw.sized(0.03, 0.4) * draw.chance(0.35))
    begins = draw.uniform(weeks, together) < often
    begins &= ~(np.roll(begins, 1, axis=1) & draw.chance(0.5))
    depth = begins * draw.between(0.15, 0.5) * (0.15 + 0.85 * draw.uniform(weeks, together))
    featured = begins & (draw.uniform(weeks, together) < draw.between(0.3, 1.5))
    featured |= begins & (depth > draw.between(0.2, 0.6))
    for _ in range(2):
        runs_on = (draw.uniform(weeks, together) < draw.between(-0.3, 0.6)) & (depth == 0)
        depth = np.where(runs_on, np.roll(depth, 1, axis=1), depth)
        featured = np.where(runs_on, np.roll(featured, 1, axis=1), featured)
    response = np.where(high_low, draw.sized(2.5, 8), draw.sized(0.7, 4) * (volatility / 0.2).clip(max=1) ** 0.5)
    response *= np.exp(0.15 * draw.own())
    lift = response * (-np.log1p(-depth) + draw.between(0, 0.15) * featured)
    lift *= np.exp(draw.between(0.1, 0.45) * np.where(high_low, draw.normal(weeks, 0.9), draw.normal(weeks)))
    before = np.roll(lift, 1, axis=1)
    lift -= before * np.where(lift > 0, draw.between(0, 0.55), draw.between(-0.08, 0.15))
    first_day = draw.random.integers(7) * draw.chance(0.25)
    on = (np.tile(np.arange(7), weeks) >= first_day) & (daily(available[:, ::7] > 0) | draw.chance(0.3))
    return _Deals(lift=daily(4 * np.tanh(lift / 4)) * on, depth=daily(depth) * on, featured=daily(featured) & on)


def _with_daily_deals(draw: Sampler, volatility: Array, available: Array, weekly: _Deals) -> _Deals:
    """Some SKUs' deals start on any day, and last from one day to months. The longer ones move demand less."""
    life = draw.sized(0.7, 120)
    lasting = unit_ar1(unit_ar1(draw.normal(draw.days), life), life.clip(max=8) / 2)
    on = lasting / (lasting.std(axis=1, keepdims=True) + 1e-9) > draw.between(-1.2, 1.7)
    begins = on & ~np.roll(on, 1, axis=1)
    start = np.maximum.accumulate(begins * np.arange(draw.days), axis=1)

    def of_deal(values: Array) -> Array:
        return np.take_along_axis(values, start, axis=1)

    depth = draw.between(0.1, 0.45) * (0.2 + 0.8 * of_deal(draw.uniform(draw.days))) * on
    response = draw.sized(0.3, 7) * (volatility / 0.2).clip(max=1) ** 0.5 * (1.2 - on.mean(axis=1, keepdims=True))
    fatigue = 1 - draw.between(0, 0.7) * (1 - np.exp((start - np.arange(draw.days)) / draw.sized(3, 30)))
    lift = response * -np.log1p(-depth) * np.exp(draw.between(0.1, 0.6) * of_deal(draw.normal(draw.days))) * fatigue
    featured = on & (of_deal(draw.uniform(draw.days)) < draw.between(0.6, 2))
    featured &= (available > 0) | draw.chance(0.6)  # some are called off while there is nothing to sell
    own = _Deals(lift=3 * np.tanh(lift / 3), depth=depth, featured=featured)
    chosen = draw.chance(0.22)
    return _Deals(**{name: np.where(chosen, values, vars(weekly)[name]) for name, values in vars(own).items()})


def _closures(draw: Sampler, available: Array) -> Mask:
    """Days off sale that the forecaster is told of: single days, whole weeks, long spells, and empty shelves."""
    days = draw.uniform(draw.days) < draw.sized(0.003, 0.15) * draw.chance(0.4)
    spells = unit_ar1(draw.normal(draw.weeks), draw.sized(0.3, 25)) > draw.between(0.8, 2.3)
    closed: Mask = (days | daily(spells) | (available == 0) & draw.chance(0.3)) & draw.chance(0.15)
    return closed


def _clearance(draw: Sampler) -> Array:
    """(series, weeks): the share of lines marked down near their date, which says little of demand."""
    share = draw.sized(0.02, 0.3) * np.exp(unit_ar1(draw.own(draw.weeks), draw.sized(1, 10))) * draw.chance(0.5)
    return share.clip(max=0.6)


def _weekdays(draw: Sampler, volatility: Array, festivals: Festivals) -> Array:
    """A factor on demand. Its shape drifts, and a holiday may sell like a Sunday."""
    site = draw.alike()
    logs = draw.sized(0.03, 0.4, site) * draw.normal(7, site=site)
    shape = np.exp(logs)
    five_days = draw.chance(0.25, 0.9)
    weekend = np.hstack([draw.chance(0.5, 0.9), draw.chance(0.2, 0.9)])
    shape[:, 5:] *= np.where(five_days, weekend, draw.between(0.7, 1.6, site))
    shape = np.where(draw.chance(0.04), shape == shape.max(axis=1, keepdims=True), shape)
    shape /= shape.mean(axis=1, keepdims=True)
    weekday = np.arange(draw.days) % 7
    like = np.where(festivals.day_off, 6, np.where(festivals.make_up, 2, weekday))
    factor = np.where(draw.chance(0.45, 0.9), shape[:, like], shape[:, weekday])

    size, life = np.minimum(draw.sized(0.02, 0.25), volatility), draw.sized(4, 60)
    drifts = np.stack([unit_ar1(draw.normal(draw.weeks), life) for _ in range(7)], axis=2)
    drifts -= drifts.mean(axis=2, keepdims=True)
    # Sales also shift among a week's days, which says nothing of the weeks to come.
    shifts = draw.normal(draw.days).reshape(draw.series, -1, 7)
    shifts -= shifts.mean(axis=2, keepdims=True) * draw.between(0, 1)[..., None]
    motion = (drifts * draw.between(-0.3, 1).clip(0)[..., None] + shifts).reshape(draw.series, -1)
    fortnightly = 1 + draw.between(0.3, 1.5).clip(max=1) * draw.chance(0.02) * (-1) ** np.arange(draw.weeks)
    return np.asarray(factor * np.exp(size * motion) * daily(fortnightly), np.float32)


def _launch(draw: Sampler) -> Array:
    """Records begin at any time. Some then show a new item, which builds up or opens with a burst."""
    age = np.arange(draw.days) - draw.uniform(1, draw.between(0.5, 2)) * draw.days * 0.9 * draw.chance(0.45)
    novelty = draw.between(-2, 1.8) * draw.chance(0.5) * np.exp(-age.clip(0) / draw.sized(5, 200))
    return np.where(age >= 0, np.exp(novelty), 0)


def _orders(draw: Sampler, rate: Array, volatility: Array, wholesale: Mask) -> tuple[Array, Array]:
    """Quantities and counts of order lines, (series, days). A day's total varies less the more lines it has."""
    usual_lines = draw.sized(1, 200) * (0.25 / volatility) ** 1.5 * np.exp(draw.between(0.2, 1.5) * draw.own())
    usual_lines *= np.where(draw.chance(0.22), draw.sized(0.004, 0.3), 1)
    usual_lines = np.where(wholesale, draw.sized(0.2, 5) * np.exp(0.8 * draw.own()), usual_lines)
    # Demand moves partly through the number of lines, and partly through their size.
    busy = rate ** draw.between(0.6, 1.3).clip(max=1)
    lines = np.where(draw.chance(0.04), np.ceil(usual_lines * busy), draw.random.poisson(usual_lines * busy))
    variety = np.where(wholesale | draw.chance(0.2), draw.between(0.9, 1.7), draw.between(-0.3, 0.9).clip(0))
    variance = np.log1p(np.expm1(variety**2) / np.maximum(lines, 1))
    sold = lines * np.exp(np.sqrt(variance) * draw.own(draw.days) - variance / 2) * (rate + 1e-9) / (busy + 1e-9)
    bulk = draw.random.random(rate.shape) < draw.sized(0.001, 0.015) * draw.chance(0.2) * (rate > 0)
    sold += bulk * usual_lines * np.exp(draw.between(1, 3) + draw.own(draw.days))
    whole = draw.chance(0.65)
    sold = np.where(whole, np.maximum(sold.round(), sold > 0), sold)
    pack = draw.sized(0.1, 50)
    return sold * np.where(draw.chance(0.6), 1, np.where(whole & (pack > 1), pack.round(), pack)), lines + bulk
