"""Keeps what says that sales were lost, and revises the weeks when that changes.

A week's loss depends only on what is held for it and the weeks before it, and on which days are over. So it is the
same whichever of orders and balances comes first.
"""

from collections import deque

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.inputs import Kind
from coldcast.domain.time import REVISABLE_WEEKS, days_of, monday_of, week_of
from coldcast.domain.watermark import Outage
from coldcast.engine.by_week import NO_WEEK, ByWeek, groups, padded
from coldcast.engine.demand.journal import MICRO
from coldcast.engine.demand.outages import Outages
from coldcast.engine.demand.weeks import Weeks
from coldcast.engine.reference.catalog import Catalog
from coldcast.planning.stockouts import WEEKS, Evidence, empty_hours, lost_sales
from coldcast.state.store import StateStore

_BITS = 1 << np.arange(24, dtype=np.uint32)
_UNMATCHED_WEEKS = 520  # how far readings may run ahead of the orders that they explain
_SERIES_AT_ONCE = 1_000  # their hours stay in the processor's cache


class LostSales:
    """Hour h of a local day is (h:00, h+1:00]. A mask has a word for each day, with a bit for each hour."""

    def __init__(self, catalog: Catalog, weeks: Weeks, today: int, store: StateStore) -> None:
        self._catalog, self._weeks, self._today = catalog, weeks, today
        self._by_hour = ByWeek("by-hour", store, 24, np.float32)
        self._masks = {name: ByWeek(name, store, 7, np.uint32) for name in ("empty", "stocked", "selling")}
        self.outages = Outages(store)
        self._stale_from = np.zeros(0, np.int32)  # the first week of each series whose loss may have changed

    def add(self, week: int, entries: pl.DataFrame) -> None:
        """Note the hours of one week's order entries."""
        series, day, hour, quantity, sign, timed, cancelled = (
            entries[name].to_numpy() for name in ("series", "day", "hour", "quantity", "sign", "timed", "cancelled")
        )
        self._invalidate(series[day < self._today], week)
        # A version that loses marks its hour too, as it would have had it come first.
        if (sale := timed & (quantity > 0) & ~cancelled).any():
            series, weekday, hour = series[sale].astype(int), day[sale] - monday_of(week), hour[sale]
            by_hour, selling = (each.edit(week, len(self._catalog)) for each in (self._by_hour, self._masks["selling"]))
            np.add.at(by_hour.reshape(-1), series * 24 + hour, (quantity * sign / MICRO)[sale].astype(np.float32))
            np.bitwise_or.at(selling.reshape(-1), series * 7 + weekday, _BITS[hour])

    def read(self, hours: Index, series: Index, readings: Array) -> None:
        """Note measured stock, (hours, series), NaN where there is none. The hours are local, counted from 1970."""
        for day, at in groups(hours // 24):
            week, bits = week_of(day), _BITS[hours[at] % 24, None]
            empty, stocked = (np.bitwise_or.reduce(bits * each) for each in (readings[at] <= 0, readings[at] > 0))
            if (read := empty | stocked).any():
                for name, new in (("empty", empty), ("stocked", stocked)):
                    words = self._masks[name].edit(week, len(self._catalog))[:, day - monday_of(week)]
                    words[series] = words[series] & ~read | new
                    self._masks[name].forget(before=week - _UNMATCHED_WEEKS)
                if day < self._today:
                    self._invalidate(series[read > 0], week)

    def was_read(self, series: Index, hours: Index) -> Mask:
        """For each pair of a series and a local hour."""
        read = np.zeros(len(series), bool)
        for week, at in groups(week_of(hours // 24)):
            for name in ("empty", "stocked"):
                words = self._masks[name].read(series[at], range(week, week + 1))[:, 0]
                read[at] |= words[np.arange(len(at)), hours[at] // 24 - monday_of(week)] & _BITS[hours[at] % 24] > 0
        return read

    def unmark(self, kind: Kind, series: Index, hours: range) -> None:
        """Take back what orders or balances said of these local hours."""
        for name in ("selling",) if kind is Kind.ORDERS else ("empty", "stocked"):
            masks = self._masks[name]
            for week in masks.weeks:
                own = 24 * days_of(range(week, week + 1))[0, :, None] + np.arange(24)
                if (words := (((own >= hours.start) & (own < hours.stop)) * _BITS).sum(axis=1, dtype=np.uint32)).any():
                    masks.edit(week, len(self._catalog))[series] &= ~words
        self._invalidate(series, week_of(hours.start // 24))

    def shrink(self, series: Index, week: int, stays: Array) -> None:
        """Keep only that share of each series' sales by hour."""
        self._by_hour.edit(week, len(self._catalog))[series] *= stays[:, None]

    def advance(self, today: int, outages: tuple[Outage, ...]) -> None:
        """`today` is the first day that is not over."""
        everything = np.arange(len(self._catalog))
        if today != self._today:
            self._invalidate(everything, week_of(self._today))
            self._today = today
        if (day := self.outages.replace(outages, today)) is not None:
            self._invalidate(everything, week_of(day))

    def revise_all(self) -> None:
        self._invalidate(np.arange(len(self._catalog)), 0)

    def revise(self, *, stockouts: bool) -> list[tuple[int, Index]]:
        """Bring the weeks up to date. Returns pairs of a week and the series whose loss in it changed.

        Weekly totals do not say what was sold while there was stock, so they get none for `stockouts`.
        """
        if not (self._stale_from < NO_WEEK).any():
            return []
        first = self._weeks.first
        start = np.maximum(padded(self._stale_from, len(first), NO_WEEK)[: len(first)], first)
        self._stale_from = np.zeros(0, np.int32)
        stop, changed = week_of(self._today - 1) + 1, list[tuple[int, Index]]()
        if (stockouts and self._masks["empty"].weeks) or self.outages.used:
            start = np.maximum(start, stop - _UNMATCHED_WEEKS)
            stale = np.flatnonzero(start < stop)
            stale = stale[np.argsort(start[stale], kind="stable")]
            for at in range(0, len(stale), _SERIES_AT_ONCE):
                series = stale[at : at + _SERIES_AT_ONCE]
                changed += self._revise(series, start[series], stop, stockouts)
        return changed

    def by_hour(self, series: Index, weeks: range) -> Array:
        """(series, 24); sold in each hour of the day."""
        sold: Array = self._by_hour.read(series, weeks).sum(axis=1)
        return sold

    def pack(self) -> None:
        """The hours of weeks that no late event reaches back to are read again only for a replacement."""
        for each in (self._by_hour, *self._masks.values()):
            each.pack(before=week_of(self._today) - REVISABLE_WEEKS - WEEKS - 1)

    def forget(self, *, before: int) -> None:
        for each in (self._by_hour, *self._masks.values()):
            each.forget(before=before)
        self.outages.forget(before=monday_of(before))

    def _invalidate(self, series: Index, week: int) -> None:
        self._stale_from = padded(self._stale_from, len(self._catalog), NO_WEEK)
        self._stale_from[series] = np.minimum(self._stale_from[series], week)

    def _revise(self, series: Index, start: Index, stop: int, stockouts: bool) -> list[tuple[int, Index]]:
        weeks = range(int(start.min()) - WEEKS + 1, stop)
        sold, lines = np.nan_to_num(self._weeks.sold(series, weeks)), self._weeks.lines(series, weeks)
        days = days_of(weeks)
        # Within its first week, a series starts at its first sale.
        begun = (sold.cumsum(axis=2) > 0) | (np.array(weeks) > self._weeks.first[series, None])[..., None]
        known = begun & (days < self._today)
        warehouses = self._catalog.series["warehouse"].gather(series)
        silent = self.outages.on(warehouses, days)
        hours, changed = deque[tuple[Array, Array]](maxlen=WEEKS), []
        for end, week in enumerate(weeks, 1):
            empty, sellouts = self._empty_hours(series, week, stockouts)
            # An hour that was not reported shows as little of its demand as one without stock.
            hours.append((np.maximum(empty, self.outages.hours_beside(warehouses, days[end - 1]), out=empty), sellouts))
            due, lost = start <= week, np.zeros((len(series), 7), np.float32)
            if len(rows := np.flatnonzero(due & (hours[-1][0].any(axis=(1, 2)) | silent[:, end - 1].any(axis=1)))):
                window = rows, slice(end - WEEKS, end)
                evidence = Evidence(
                    sold=sold[window],
                    lines=lines[window],
                    by_hour=self._by_hour.read(series[rows], weeks[window[1]]),
                    empty=np.stack([empty[rows] for empty, _ in hours], axis=1),
                    sellouts=np.stack([sellouts[rows] for _, sellouts in hours], axis=1),
                    known=known[window],
                    silent=silent[window],
                )
                lost[rows] = lost_sales(evidence)
            changed.append((week, self._weeks.lose(series[due], week, np.where(lost > 1e-3, lost, 0)[due])))
        return changed

    def _empty_hours(self, series: Index, week: int, stockouts: bool) -> tuple[Array, Array]:
        """The `empty` and `sellouts` of one week's Evidence."""
        empty, sellouts = np.zeros((len(series), 7, 24), np.float32), np.zeros((len(series), 7), np.float32)
        ran_out = self._masks["empty"].read(series, range(week, week + 1)).any(axis=(1, 2))
        if stockouts and len(rows := np.flatnonzero(ran_out)):
            share, sellout = empty_hours(**{name: self._hours(name, series[rows], week) for name in self._masks})
            empty[rows], sellouts[rows] = share[:, 24:].reshape(-1, 7, 24), sellout[:, 24:].reshape(-1, 7, 24).sum(-1)
        return empty, sellouts

    def _hours(self, name: str, series: Index, week: int) -> Mask:
        """(series, hours), from the Sunday before the week. Days that are not over are left unmarked."""
        words = self._masks[name].read(series, range(week - 1, week + 1)).reshape(len(series), -1)[:, 6:]
        words[:, max(self._today - monday_of(week) + 1, 0) :] = 0
        marks: Mask = (words[..., None] & _BITS).reshape(len(series), -1) > 0
        return marks
