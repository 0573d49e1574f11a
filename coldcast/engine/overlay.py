"""What the planner knows, laid over the model's baseline: demand = factor * baseline + firm.

Closures and days outside an item's life have none. An adjustment scales the baseline, and booked orders use it up.
"""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import Kind
from coldcast.domain.time import day_numbers, week_of
from coldcast.engine.demand.history import DemandHistory
from coldcast.engine.demand.weeks import Weeks
from coldcast.engine.reference import adjustments
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.received import Received, Shared
from coldcast.engine.reference.rows import Rows
from coldcast.engine.reference.spans import covered, matched
from coldcast.engine.reference.succession import last_days
from coldcast.planning.ratio import ratio

SHAPE_DAYS = 28  # from today, whose baseline gives the weekdays' shares of a quantity
_MOST_FACTOR = 10  # a quantity that is further above the baseline does not take its spread from it
LONGEST_DAYS = 3660  # of a quantity's span that its closures are looked up in


class Overlay:
    def __init__(self, rows: Rows, catalog: Catalog, weeks: Weeks, history: DemandHistory, received: Received) -> None:
        self._rows, self._catalog, self._weeks = rows, catalog, weeks
        self._history, self._received = history, received

    def days(self, series: Index, days: range, baseline: Array, *, today: int) -> tuple[Array, Array]:
        """The factor and the firm demand. Like the `baseline` mean, they are (series, days)."""
        items, plans = self._catalog.described(series), self._rows[Kind.ADJUSTMENTS].frame
        factor = self.on_sale(series, days, today=today) * adjustments.factors(plans, items, days).astype(float)
        firm, beside = np.zeros_like(factor), np.array(days) <= self._awaited(items)[:, None]
        if len(rows := np.flatnonzero(beside[:, 0])):
            factor[rows] *= np.where(beside[rows], self._history.own_share(series[rows], today)[:, None], 1)
        if fixed := list(adjustments.quantities(plans, items, days, self._received[Shared.WEIGHTS])):
            wanted = self._spread(fixed, series, days, _weekday_shares(baseline, days, today), today)
            given = ~np.isnan(wanted)
            factor[given] = ratio(wanted[given], baseline[given]).clip(max=_MOST_FACTOR)
            firm[given] = (wanted - factor * baseline)[given].clip(0)
        booked = self._weeks.booked(series, days, today=today)
        unbooked = (1 - ratio(booked, factor * baseline + firm)).clip(0)
        return factor * unbooked, firm * unbooked + booked

    def touches(self, series: Index, days: range, *, today: int) -> Mask:
        """(series,); false where the baseline stands as it is on all of these days."""
        booked = self._weeks.booked(series, days, today=today) > 0
        touched: Mask = (booked | ~self.on_sale(series, days, today=today)).sum(axis=1) > 0
        items = self._catalog.described(series)
        touched |= self._awaited(items) >= days.start
        adjusted = matched(self._rows[Kind.ADJUSTMENTS].frame, items, days)
        touched[adjusted["place"].to_numpy()] = True
        return touched

    def on_sale(self, series: Index, days: range, *, today: int) -> Mask:
        """(series, days)."""
        items, day = self._catalog.described(series), np.array(days)
        first = self._first_days(series, items, today)
        last = last_days(self._rows[Kind.PRODUCTS].frame, self._catalog, items)
        outside: Mask = (day < first[:, None]) | (day > last[:, None])
        return ~(outside | covered(self._rows[Kind.CLOSURES].frame, items, days))

    def shut(self, items: pl.DataFrame, days: range) -> Mask:
        """(items, days); whether the warehouse is, so that nothing is delivered."""
        return covered(self._rows[Kind.CLOSURES].frame.filter(pl.col("sku").is_null()), items, days)

    def _spread(
        self, fixed: list[tuple[Index, range, Array]], series: Index, days: range, shares: Array, today: int
    ) -> Array:
        """(series, days); each quantity over those of its days that are on sale, by weekday. NaN on other days."""
        fixed = [(places, span[:LONGEST_DAYS], quantity) for places, span, quantity in fixed]
        rows = np.unique(np.concatenate([places for places, _, _ in fixed]))
        whole = range(min(span.start for _, span, _ in fixed), max(span.stop for _, span, _ in fixed))
        on_sale, wanted = self.on_sale(series[rows], whole, today=today), np.full((len(series), len(days)), np.nan)
        for places, span, quantity in fixed:
            own, shared = np.array(span), np.arange(max(span.start, days.start), min(span.stop, days.stop))
            weights = on_sale[np.ix_(np.searchsorted(rows, places), own - whole.start)] * shares[places][:, own % 7]
            by_day = quantity[:, None] * ratio(weights, weights.sum(axis=1, keepdims=True))
            wanted[np.ix_(places, shared - days.start)] = by_day[:, shared - span.start]
        return wanted

    def _awaited(self, items: pl.DataFrame) -> Array:
        """For a successor that has no first day, its predecessor's last. Until then the demand stays with that."""
        if not items["replaces"].count():
            return np.full(items.height, np.nan)
        last = day_numbers(self._catalog.products(items.select("warehouse", sku="replaces"))["last_day"])
        return np.where(items["first_day"].is_null(), last, np.nan)

    def _first_days(self, series: Index, items: pl.DataFrame, today: int) -> Array:
        """A successor that has a complete week of its own has begun."""
        selling = np.isin(series, self._weeks.started(range(week_of(today)))) if items["replaces"].count() else True
        return np.fmin(day_numbers(items["first_day"]), np.where(selling, np.nan, self._awaited(items) + 1))


def _weekday_shares(baseline: Array, days: range, today: int) -> Array:
    """(series, 7), by day % 7. Even where the baseline is 0."""
    first = max(today - days.start, 0)
    weeks = baseline[:, first : first + SHAPE_DAYS].reshape(len(baseline), -1, 7)
    return np.roll(np.median(weeks, axis=1), days.start + first, axis=1) + 1e-9
