"""Past demand as the forecaster should read it: with what a predecessor sold, and without planners' factors.

The forecast is the baseline times an adjustment's factor. Were the adjusted days left as they are, the baseline would
learn the change, and the factor would then apply it twice.
"""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import PRICE_TYPES, Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.time import day_numbers, days_of, monday_of, week_of
from coldcast.engine.by_week import new_numbers
from coldcast.engine.demand.weeks import KEPT_WEEKS, Weeks
from coldcast.engine.reference import adjustments
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.rows import Rows
from coldcast.engine.reference.spans import covered
from coldcast.engine.reference.succession import descendants, last_days, still_linked
from coldcast.planning.ratio import ratio
from coldcast.state.store import MapState, StateStore

_DAYS, _LINES = slice(0, 7), slice(7, 7 + len(PRICE_TYPES))  # of a week's `values`, which end with its price
_WEEK = {"predecessor": pl.String, "week": pl.Int32, "values": pl.Array(pl.Float32, _LINES.stop + 1)}
# All weeks of a predecessor, for the warehouse and SKU of a successor. Days on which it was not on sale are NaN.
BEQUEST = pl.Schema({**dict.fromkeys(KEY, pl.String), **_WEEK})  # type: ignore[arg-type]
_Weeks = tuple[Index, Array]  # the number and the `values` of each


class DemandHistory:
    """A predecessor may live on another shard, so its weeks are handed over: `bequests` there, and `inherit` here."""

    def __init__(self, rows: Rows, catalog: Catalog, weeks: Weeks, store: StateStore) -> None:
        self._rows, self._catalog, self._weeks = rows, catalog, weeks
        self._inherited: MapState[int, pl.DataFrame] = store.map("inherited", BEQUEST.to_frame().drop(KEY))
        self._linked, self._linked_by = dict[int, _Weeks](), pl.DataFrame()  # and the products that it holds for
        store.renumberers.append(self._renumber)

    def bequests(self, series: Index, last_week: int) -> pl.DataFrame:
        """Of those of the series that are replaced."""
        products = self._rows[Kind.PRODUCTS].frame
        if (links := descendants(products, self._catalog.series[series])).is_empty():
            return BEQUEST.to_frame()
        links, weeks = links.group_by("place", *KEY, "predecessor").sum(), range(last_week - KEPT_WEEKS, last_week + 1)
        sales = self._weeks.sales(replaced := series[links["place"].to_numpy()], weeks)
        values = np.dstack(
            [np.where(self._off_sale(replaced, weeks), np.nan, sales["days"]), sales["price_types"], sales["price"]]
        )
        values[..., : _LINES.stop] *= links["share"].to_numpy()[:, None, None]
        link, week = np.nonzero(~np.isnan(sales["demand"]))
        found = links[link].with_columns(week=weeks.start + week, values=pl.Series(values[link, week]))
        return found.select(BEQUEST.names()).cast(BEQUEST).sort(*KEY, "predecessor", "week")

    def inherit(self, bequests: pl.DataFrame) -> Index:
        """Returns the series for which this is news."""
        changed = []
        for (series,), new in bequests.with_columns(series=self._catalog.number(bequests)).group_by("series"):
            held, new = self._inherited.get(series, BEQUEST.to_frame().drop(KEY)), new.select(*_WEEK)
            new = pl.concat([held.join(new, on="predecessor", how="anti"), new]).sort("predecessor", "week")
            if not new.equals(held):
                self._inherited[series], self._linked_by = new, pl.DataFrame()
                changed.append(series)
        return np.array(changed, int)

    def started(self, complete: range) -> Index:
        """The series that have a complete week, of their own or inherited."""
        heirs = [series for series, (week, _) in self._heirs().items() if complete and week.min() < complete.stop]
        return np.union1d(self._weeks.started(complete), np.array(heirs, int))

    def demand(self, series: Index, weeks: range) -> Array:
        """(series, weeks, 7); NaN in weeks before a series starts."""
        return self.sales(series, weeks)["days"]

    def sales(self, series: Index, weeks: range) -> dict[str, Array]:
        sales = self._with_inherited(series, weeks)
        days = sales["days"]
        if (plans := self._rows[Kind.ADJUSTMENTS].frame).height:
            span = range(monday_of(weeks.start), monday_of(weeks.stop))
            factors = adjustments.factors(plans, self._catalog.described(series), span).reshape(days.shape)
            np.divide(days, factors, out=days, where=factors > 0)
        return sales | {"demand": days.sum(axis=-1)}

    def own_share(self, series: Index, today: int) -> Array:
        """(series,); what is not inherited of the last seven days' demand."""
        weeks, weekday = range(week_of(today) - 1, week_of(today) + 1), today - monday_of(week_of(today))
        own, whole = (
            np.nansum(days.reshape(len(series), 14)[:, weekday : weekday + 7], axis=1)
            for days in (self._weeks.demand(series, weeks), self._with_inherited(series, weeks)["days"])
        )
        return ratio(own, whole)

    def closed(self, series: Index, days: range, *, today: int) -> Mask:
        """(series, days); off sale, or adjusted to nothing on a day that is over, so that its demand is unknown."""
        items, past = self._catalog.described(series), range(days.start, today)
        closed = covered(self._rows[Kind.CLOSURES].frame, items, days)
        if (plans := self._rows[Kind.ADJUSTMENTS].frame).height:
            closed[:, : len(past)] |= adjustments.factors(plans, items, past) == 0
        closed[:, : len(past)] |= self._between_items(series, items["first_day"], past)
        return closed

    def _with_inherited(self, series: Index, weeks: range) -> dict[str, Array]:
        sales, heirs = self._weeks.sales(series, weeks), self._heirs()
        days, lines, price = sales["days"], sales["price_types"], sales["price"]
        for row in np.flatnonzero(np.isin(series, list(heirs))):
            week, values = _within(heirs[series[row]], weeks)
            days[row, week.min(initial=len(weeks)) :] = np.nan_to_num(days[row, week.min(initial=len(weeks)) :])
            np.add.at(days[row], week, np.nan_to_num(values[:, _DAYS]))
            np.add.at(lines[row], week, values[:, _LINES])
            price[row, week] = np.where(np.isnan(price[row, week]), values[:, -1], price[row, week])
        return sales

    def _off_sale(self, series: Index, weeks: range) -> Mask:
        """(series, weeks, 7). An item that has ended loses no sales to its empty shelf: they are its successor's."""
        items, days, sold = self._catalog.described(series), days_of(weeks), self._weeks.sold(series, weeks) > 0
        ends = last_days(self._rows[Kind.PRODUCTS].frame, self._catalog, items)
        last = np.maximum(ends, (days * sold).max(axis=(1, 2)))
        closed = covered(self._rows[Kind.CLOSURES].frame, items, range(monday_of(weeks.start), monday_of(weeks.stop)))
        off: Mask = (days > last[:, None, None]) | closed.reshape(sold.shape)
        return off

    def _between_items(self, series: Index, first_days: pl.Series, days: range) -> Mask:
        """(series, days from a Monday); before a successor began, those on which no predecessor was on sale."""
        heirs, weeks = self._heirs(), range(week_of(days.start), week_of(days.stop) + 1)
        rows, found = np.flatnonzero(np.isin(series, list(heirs))), np.zeros((len(series), len(weeks), 7), bool)
        first = day_numbers(first_days)
        for row, sold in zip(rows, self._weeks.sold(series[rows], weeks), strict=True):
            week, values = _within(heirs[series[row]], weeks)
            found[row, week] = True
            np.logical_and.at(found[row], week, np.isnan(values[:, _DAYS]))
            found[row] &= days_of(weeks) < np.fmin(first[row], np.where(sold > 0, days_of(weeks), np.inf).min())
        return found.reshape(len(series), 7 * len(weeks))[:, : len(days)]

    def _renumber(self, kept: Mask) -> None:
        numbers = new_numbers(kept).tolist()
        moved = {numbers[series]: weeks for series, weeks in self._inherited.items() if kept[series]}
        self._inherited.clear()
        self._inherited.update(moved)

    def _heirs(self) -> dict[int, _Weeks]:
        """The inherited weeks of each series, from the predecessors that it still has."""
        products = self._rows[Kind.PRODUCTS].frame
        if self._inherited and self._linked_by is not products:
            held = pl.concat(self._inherited.values())
            series = np.repeat(list(self._inherited), [weeks.height for weeks in self._inherited.values()])
            named = held.hstack(self._catalog.series[series]).with_columns(series=series)
            kept = still_linked(products, named, "predecessor")
            series, week, values = (kept[name].to_numpy() for name in ("series", "week", "values"))
            firsts = np.flatnonzero(np.diff(series, prepend=-1))
            weeks = zip(np.split(week, firsts)[1:], np.split(values, firsts)[1:], strict=True)
            self._linked, self._linked_by = dict(zip(series[firsts].tolist(), weeks, strict=True)), products
        return self._linked if self._inherited else {}


def _within(inherited: _Weeks, weeks: range) -> _Weeks:
    """Those of these weeks, each by its place among them."""
    week, values = inherited
    own = (week >= weeks.start) & (week < weeks.stop)
    return week[own] - weeks.start, values[own]
