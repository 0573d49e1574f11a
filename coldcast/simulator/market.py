"""What the simulated customers want: promotions, daily rates of order lines, and each day's lines.

`series` is a frame with a row per SKU and warehouse, a SKU's warehouses together, and the catalog's columns.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.events import PRICE_TYPES
from coldcast.simulator.settings import NANNING, Scenario

HOUR_S = 3600
OPENS, CLOSES = 6, 22
LINE_SHAPE = 2.0  # of the gamma distribution of a line's size
_PLANNED_WEEKS = 4
_WEEKDAYS = np.array([0.88, 0.85, 0.88, 0.92, 1.07, 1.25, 1.15])
_HOURS = np.array([2, 5, 8, 10, 10, 8, 5, 4, 4, 6, 8, 10, 8, 6, 4, 2]) / 100  # from OPENS to CLOSES
_ELASTICITY = 2.2  # rate = usual * (price / usual price) ** -elasticity
_MARKDOWN_FROM, _MARKDOWN = 19, 0.3
_CANCELLED, _RETURNED = 0.008, 0.004


@dataclass(frozen=True, kw_only=True)
class Market:
    """Arrays are (days, series) and run on past the history, through the weeks that are already planned."""

    promotions: pl.DataFrame
    discount: Array
    rate: Array  # mean order lines
    expected: Array  # the buyer's idea of `rate`: late to see a drift, and blind to the day's noise


@dataclass(frozen=True, kw_only=True)
class DayOrders:
    """One day's wishes, by series and then by time. Arrays are (lines,)."""

    series: Index
    second: Index  # of the day
    portions: Index
    price_type: Index
    discount: Array
    cancelled: Mask  # before picking, so the goods never leave
    returned: Mask  # refused at the door, and back on the shelf that night


def draw_market(rng: np.random.Generator, scenario: Scenario, series: pl.DataFrame) -> Market:
    days = scenario.days + 7 * _PLANNED_WEEKS
    promotions, discount = _draw_promotions(rng, scenario, series)
    usual = scenario.daily_lines * (series["traffic"] * series["popularity"]).to_numpy()
    planned = usual * _calendar_effect(scenario, series, days) * (1 - discount) ** -_ELASTICITY

    def noise(*, sku: float, own: float) -> Array:
        shared = rng.normal(0, sku, (days, scenario.sku_count)).repeat(scenario.warehouse_count, axis=1)
        return shared + rng.normal(0, own, shared.shape)

    drift = noise(sku=0.03, own=0.02)
    for day in range(1, days):
        drift[day] += 0.98 * drift[day - 1]
    weather = rng.normal(0, 0.07, (days, 1))
    return Market(
        promotions=promotions,
        discount=discount,
        rate=planned * np.exp(drift + weather + noise(sku=0.08, own=0.08)),
        expected=planned * np.exp(drift[np.maximum(np.arange(days) - 7, 0)]),
    )


def draw_lines(rng: np.random.Generator, *, rate: Array, size: Array, discount: Array) -> DayOrders:
    """Arguments are (series,); `size` is the mean portions on a line."""
    series = np.repeat(np.arange(len(rate)), rng.poisson(rate))
    count = len(series)
    second = HOUR_S * (OPENS + rng.choice(len(_HOURS), count, p=_HOURS)) + rng.integers(1, HOUR_S + 1, count)
    offer, fate = rng.random((2, count))
    second = np.sort(series * 24 * HOUR_S + second) % (24 * HOUR_S)
    promoted = (discount[series] > 0) & (offer < 0.9)
    marked_down = (second > _MARKDOWN_FROM * HOUR_S) & (offer < 0.35)
    offers = [promoted, marked_down]
    return DayOrders(
        series=series,
        second=second,
        portions=np.maximum(rng.gamma(LINE_SHAPE, size[series] / LINE_SHAPE).round(), 1).astype(np.int64),
        price_type=np.select(offers, [PRICE_TYPES.index("promotion"), PRICE_TYPES.index("discount")]),
        discount=np.select(offers, [discount[series], _MARKDOWN]),
        cancelled=fate < _CANCELLED,
        returned=fate > 1 - _RETURNED,
    )


def _calendar_effect(scenario: Scenario, series: pl.DataFrame, days: int) -> Array:
    """(days, series): seasons, weekdays, breaks with the shopping of the two days before, and make-up days."""
    marks = day_marks(NANNING, scenario.first_day, days + 2)
    off, make_up = marks[:, MARKS.index("break")], marks[:days, MARKS.index("make_up")]
    eve = ~off[:days] & off[2:]
    weekday = np.where(off[:days], _WEEKDAYS[-1], np.where(make_up, _WEEKDAYS[0], np.resize(_WEEKDAYS, days)))
    day_of_year = scenario.first_day.timetuple().tm_yday + np.arange(days)[:, None]
    season = series["season"].to_numpy() * np.cos(2 * np.pi * (day_of_year - series["peak_day"].to_numpy()) / 365.25)
    festive = series["festive"].to_numpy() * (off[:days] + 0.7 * eve)[:, None]
    effect: Array = weekday[:, None] * np.exp(season + festive)
    return effect


def _draw_promotions(rng: np.random.Generator, scenario: Scenario, series: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """The announced promotions, and their depth as (days, series). One in four is for a single warehouse."""
    chosen = rng.random((scenario.weeks + _PLANNED_WEEKS, scenario.sku_count)) < 0.12
    chosen[scenario.weeks + 1, 0] = True  # every seed has a promotion still to come
    week, sku = np.nonzero(chosen)
    count, sites = len(week), scenario.warehouse_count
    start, end = 7 * week + rng.integers(0, 5, count), 7 * week + 6
    depth = rng.choice([0.1, 0.15, 0.2, 0.25, 0.3], count)
    local, site = rng.random(count) < 0.25, rng.integers(0, sites, count)
    discount = np.zeros((7 * len(chosen), scenario.sku_count, sites))
    for each in range(count):
        discount[start[each] : end[each] + 1, sku[each], site[each] if local[each] else slice(None)] = depth[each]
    first_day = np.datetime64(scenario.first_day)
    promotions = series[sku * sites + site].select(
        warehouse=pl.when(pl.Series(local)).then("warehouse"),
        sku="sku",
        start=pl.Series(first_day + start),
        end=pl.Series(first_day + end),
        discount=depth,
    )
    return promotions, discount.reshape(len(discount), -1)
