"""Weekly totals of every series, and which of their rows have changed."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import PRICE_TYPES
from coldcast.domain.time import days_of, monday_of, week_of
from coldcast.engine.by_week import NO_WEEK, ByWeek, groups, padded
from coldcast.engine.demand.journal import MICRO
from coldcast.models.smoothing import SMOOTHING_WEEKS, smooth
from coldcast.state.store import StateStore

KEPT_WEEKS = 160  # three years and a margin: what the forecaster reads

# A series' week holds: net quantity by day, lines by price type, revenue and the quantity it is for.
_DAYS = slice(0, 7)
_PRICE_TYPES = slice(7, 7 + len(PRICE_TYPES))
_REVENUE, _PRICED = _PRICE_TYPES.stop, _PRICE_TYPES.stop + 1
_WIDTH = _PRICED + 1


class Weeks:
    def __init__(self, store: StateStore) -> None:
        self._sums = ByWeek("week", store, _WIDTH, np.float64)
        self._lost = ByWeek("lost", store, 7, np.float32)
        self._booked = ByWeek("booked", store, 7, np.float64)
        empty = dict.fromkeys(("first", "last", "forgotten"), np.zeros(0, np.int32))
        self._spans = store.map("spans", empty)
        spans = self._spans.mirror(lambda _: {"first": self.first, "last": self._last, "forgotten": self._forgotten})
        # The weeks of each series' first and last orders, and the weeks that are no longer kept.
        self.first, self._last, self._forgotten = (spans.get(None, empty)[name] for name in empty)
        self._changed_from = np.full_like(self.first, NO_WEEK)
        store.renumberers.append(self._renumber)

    @property
    def forgotten_until(self) -> int:
        """The first day after the weeks that are no longer kept."""
        return monday_of(int(self._forgotten.max(initial=0)) + 1)

    def ordered(self, *, since: int = 0) -> Index:
        """The series that have any order, or one from a week on."""
        return np.flatnonzero((self.first != NO_WEEK) & (self._last >= since))

    def unordered(self, series: Index) -> Index:
        """Those of these that have none, each once."""
        return np.unique(series[padded(self.first, int(series.max(initial=0)) + 1, NO_WEEK)[series] == NO_WEEK])

    def started(self, complete: range) -> Index:
        """The series that have a complete week."""
        return np.flatnonzero(self.first < (complete.stop if complete else 0))

    def add(self, week: int, entries: pl.DataFrame) -> None:
        """Add the signed journal entries of one week to their days."""
        series, day, sign, quantity = (entries[name].to_numpy() for name in ("series", "day", "sign", "quantity"))
        self._cover(np.flatnonzero(np.bincount(series)), week)
        sums, row = self._sums.edit(week, len(self.first)).reshape(-1), series.astype(int) * _WIDTH
        np.add.at(sums, row + (day - monday_of(week)), sign * quantity)
        if entries["due"].count():
            booked = sign * quantity * entries["due"].is_not_null().to_numpy()
            np.add.at(self._booked.edit(week, len(self.first)), (series, day - monday_of(week)), booked)
        sale = (sign * (quantity > 0)).astype(float)
        np.add.at(sums, row + (_PRICE_TYPES.start + entries["price_type"].to_physical().fill_null(0).to_numpy()), sale)
        if (price := entries["unit_price"].fill_null(0).to_numpy()).any():
            np.add.at(sums, row + _REVENUE, sale * np.rint(quantity * price))
            np.add.at(sums, row + _PRICED, sale * quantity * (price > 0))

    def empty(self, series: Index, week: int, days: Mask) -> Array:
        """Remove all of these weekdays. Returns the share of each series' sales that stays in the week.

        Prices and price types are kept only by the week, so they shrink by that share.
        """
        sums = self._sums.edit(week, len(self.first))
        sold = _sold(sums[series, _DAYS])
        stays: Array = sold[:, ~days].sum(axis=1) / np.maximum(sold.sum(axis=1), 1)
        sums[series, _DAYS] *= ~days
        sums[series, _DAYS.stop :] = np.rint(sums[series, _DAYS.stop :] * stays[:, None])
        if week in self._booked.weeks:
            self._booked.edit(week, len(self.first))[series] *= ~days
        self._changed_from[series] = np.minimum(self._changed_from[series], week)
        return stays

    def trim(self, series: Index, *, since: int, last_week: int) -> pl.DataFrame:
        """Series that began `since` a week now begin at their first order that is left, if any.

        Returns the `series` and `week` of the rows that are no more.
        """
        series = series[(self.first[series] >= since) & (self.first[series] != NO_WEEK)]
        first, stop = np.full(len(series), NO_WEEK), np.maximum(self._last[series], last_week) + 1
        for week in sorted(self._sums.weeks, reverse=True):
            first[self._sums.read(series, range(week, week + 1)).any(axis=(1, 2))] = week
        gone = pl.DataFrame({"series": series, "start": self.first[series], "stop": np.minimum(first, stop)})
        gone = gone.filter(pl.col("start") < pl.col("stop"))
        self.first[series], self._last[series[first == NO_WEEK]] = first, 0
        self._spans.touch(None)
        gone = gone.select("series", week=pl.int_ranges("start", "stop")).explode("week")
        return gone.with_columns(monday_of(pl.col("week")).cast(pl.Int32).cast(pl.Date))

    def net(self, series: Index, days: Index) -> Array:
        """The millionths of each pair of a series and a day; NaN if its week is no longer kept."""
        net = np.full(len(series), np.nan)
        for week, at in groups(week_of(days)):
            if week not in self._forgotten:
                sums = self._sums.read(series[at], range(week, week + 1))[:, 0]
                net[at] = sums[np.arange(len(at)), days[at] - monday_of(week)]
        return net

    def lose(self, series: Index, week: int, lost: Array) -> Index:
        """Set the sales lost on each day of a week, (series, 7). Returns the series for which that is news."""
        news = (lost != self._lost.read(series, range(week, week + 1))[:, 0]).any(axis=1)
        changed: Index = series[news]
        if len(changed):
            self._lost.edit(week, len(self.first))[changed] = lost[news]
            self._changed_from[changed] = np.minimum(self._changed_from[changed], week)
        return changed

    def invalidate(self, week: int) -> None:
        """Every series' rows change from this week on."""
        np.minimum(self._changed_from, week, out=self._changed_from)

    def take_rows(self, *, complete: range, last_week: int, young: Index) -> pl.DataFrame:
        """Rows that changed since the last call. Weeks with no order are 0, up to `last_week`.

        The `young` series have had no week forgotten.
        """
        start, stop = np.maximum(self._changed_from, self.first), np.maximum(self._last, last_week)
        self._changed_from = np.full_like(self.first, NO_WEEK)
        changed = np.flatnonzero(start <= stop)
        # Series of like spans go together, so that one stray old order does not lengthen them all.
        like = [changed[at] for _, at in groups((last_week - start[changed]) // KEPT_WEEKS)] or [changed]
        return pl.concat(self._rows(each, start[each, None], stop[each, None], complete, young) for each in like)

    def sold(self, series: Index, weeks: range) -> Array:
        """(series, weeks, 7); NaN in weeks before a series starts."""
        return self._days(self._sums.read(series, weeks), series, weeks)

    def demand(self, series: Index, weeks: range) -> Array:
        """The same, with the sales that were lost."""
        demand: Array = self.sold(series, weeks) + self._lost.read(series, weeks)
        return demand

    def booked(self, series: Index, days: range, *, today: int) -> Array:
        """(series, days); ordered ahead of its day. After today that is all that there is."""
        weeks = range(week_of(days.start), week_of(days.stop) + 1)
        due, dated = self._booked.read(series, weeks), self._sums.read(series, weeks)[..., _DAYS]
        booked = np.where(days_of(weeks) > today, dated, due).reshape(len(series), 7 * len(weeks))
        return _sold(booked[:, days.start - monday_of(weeks.start) :][:, : len(days)]) / MICRO

    def lines(self, series: Index, weeks: range) -> Array:
        """(series, weeks)."""
        lines: Array = self._sums.read(series, weeks)[..., _PRICE_TYPES].sum(axis=-1, dtype=np.float32)
        return lines

    def sales(self, series: Index, weeks: range) -> dict[str, Array]:
        """The fields of a History that come from orders, as they would have been had nothing been lost."""
        sums = self._sums.read(series, weeks).astype(np.float32)
        sold = self._days(sums, series, weeks)
        days = sold + self._lost.read(series, weeks)
        demand, total, priced = days.sum(-1), sold.sum(-1), sums[..., _PRICED]
        uplift = np.divide(demand, total, out=np.ones_like(total), where=total > 0)
        return {
            "demand": demand,
            "days": days,
            "price_types": sums[..., _PRICE_TYPES] * uplift[..., None],
            "price": sums[..., _REVENUE] / np.where(priced > 0, priced, np.nan),
        }

    def forget(self, weeks: list[int]) -> None:
        self._forgotten = np.union1d(self._forgotten, np.array(weeks, np.int32))
        if weeks:
            self._sums.drop(weeks)
            self._spans.touch(None)
        for each in (self._lost, self._booked):
            each.forget(before=max(weeks, default=0) + 1)

    def _rows(self, series: Index, start: Index, stop: Index, complete: range, young: Index) -> pl.DataFrame:
        weeks = np.arange(start.min() - SMOOTHING_WEEKS + 1, stop.max() + 1) if len(series) else np.arange(1)
        sold, returned, lost = np.empty((3, len(series), len(weeks)))
        for place, week in enumerate(weeks.tolist()):
            net = self._sums.read(series, range(week, week + 1))[:, 0, _DAYS]
            sold[:, place], returned[:, place] = _sold(net).sum(-1) / MICRO, _sold(-net).sum(-1) / MICRO
            lost[:, place] = self._lost.read(series, range(week, week + 1)).sum(axis=(1, 2), dtype=float)
        demand = np.where(lost > 0, (sold + lost.round(4)).round(6), sold)
        whole = (weeks >= complete.start) & (weeks < complete.stop)
        smoothed = np.full_like(sold, np.nan)
        if whole.any():
            smoothed[:, whole] = smooth(np.where(weeks >= self.first[series, None], demand, np.nan)[:, whole])
        # A week that is smoothed with a forgotten one stays as it was last given.
        lacking = np.add.outer(self._forgotten, np.arange(SMOOTHING_WEEKS))
        wanted = (weeks >= start) & (weeks <= stop) & (~np.isin(weeks, lacking) | np.isin(series, young)[:, None])
        row, column = np.nonzero(wanted)
        return pl.DataFrame(
            {
                "series": series[row],
                "week": pl.Series(monday_of(weeks[column]), dtype=pl.Int32).cast(pl.Date),
                "sold": sold[wanted],
                "returned": returned[wanted],
                "demand": demand[wanted],
                "smoothed": smoothed[wanted].round(4),
                "complete": whole[column],
            },
            nan_to_null=True,
        )

    def _days(self, sums: Array, series: Index, weeks: range) -> Array:
        days = _sold(sums[..., _DAYS].astype(np.float32)) / np.float32(MICRO)
        first = padded(self.first, int(series.max(initial=0)) + 1, NO_WEEK)  # some have stock and no order
        days[np.array(weeks) < first[series, None]] = np.nan
        return days

    def _renumber(self, kept: Mask) -> None:
        self.first, self._last = (each[kept[: len(each)]] for each in (self.first, self._last))

    def _cover(self, series: Index, week: int) -> None:
        count = int(series.max()) + 1
        self.first, self._last = padded(self.first, count, NO_WEEK), padded(self._last, count, 0)
        self._changed_from = padded(self._changed_from, count, NO_WEEK)
        # An order past a series' last one also brings the empty weeks between them.
        self._changed_from[series] = np.minimum(self._changed_from[series], np.minimum(week, self._last[series] + 1))
        self.first[series] = np.minimum(self.first[series], week)
        self._last[series] = np.maximum(self._last[series], week)
        self._spans.touch(None)


def _sold(net: Array) -> Array:
    """A negative line first cancels its day's sales; only what is left of it is a return."""
    return np.maximum(net, 0) + 0.0
