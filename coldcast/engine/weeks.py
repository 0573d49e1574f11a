"""Weekly totals of every series, and which of their rows have changed."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from coldcast.domain.arrays import Array, Index
from coldcast.domain.clock import monday_of
from coldcast.domain.events import PRICE_TYPES
from coldcast.engine.journal import MICRO
from coldcast.engine.parts import Arrays, Parts, Saved, Shelf
from coldcast.models.smoothing import WINDOW, smooth

# A week is an array (series, _WIDTH): net quantity by day, lines by price type, revenue and the quantity it is for.
_DAYS = slice(0, 7)
_PRICE_TYPES = slice(7, 7 + len(PRICE_TYPES))
_REVENUE, _PRICED = _PRICE_TYPES.stop, _PRICE_TYPES.stop + 1
_WIDTH = _PRICED + 1
_NEVER = np.iinfo(np.int32).max


def _padded(array: NDArray[Any], length: int, fill: float) -> NDArray[Any]:
    """The array, grown along its first axis for series that it does not yet hold."""
    if len(array) >= length:
        return array
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), fill, array.dtype)])


class Weeks:
    def __init__(self, saved: Saved) -> None:
        self._weeks: Shelf[Arrays] = Shelf("week", saved)
        spans = saved.get("spans", dict.fromkeys(("first", "last"), np.zeros(0, np.int32)))
        self.first, self._last = spans["first"].copy(), spans["last"].copy()  # weeks of first and last orders
        self._changed_from = np.full_like(self.first, _NEVER)

    def __contains__(self, week: int) -> bool:
        return week in self._weeks

    def ordered(self) -> Index:
        """The series that have any order."""
        return np.flatnonzero(self.first != _NEVER)

    def add(self, entries: pl.DataFrame) -> None:
        """Add signed journal entries to their days."""
        series, week = entries["series"].to_numpy(), entries["week"].to_numpy()
        self._cover(series, week)
        weeks = entries["week"].unique().sort().to_numpy()
        shape = (len(weeks), len(self.first), _WIDTH)
        cell = (np.searchsorted(weeks, week) * shape[1] + series) * _WIDTH
        sign, quantity = entries["sign"].to_numpy(), entries["quantity"].to_numpy()
        sale = sign * (quantity > 0)
        price = entries["unit_price"].fill_null(0).to_numpy()
        sums = np.zeros(np.prod(shape))
        np.add.at(sums, cell + (entries["day"].to_numpy() - monday_of(week)), sign * quantity)
        price_type = entries["price_type"].to_physical().fill_null(0).to_numpy()
        np.add.at(sums, cell + _PRICE_TYPES.start + price_type, sale.astype(float))
        if price.any():
            np.add.at(sums, cell + _REVENUE, sale * np.rint(quantity * price))
            np.add.at(sums, cell + _PRICED, sale * quantity * (price > 0))
        for number, added in zip(weeks.tolist(), sums.reshape(shape), strict=True):
            self._weeks[number] = {"sums": self._sums(number) + added}

    def mark(self, week: int) -> None:
        """Every series' rows change from this week on."""
        np.minimum(self._changed_from, week, out=self._changed_from)

    def take_rows(self, *, complete: range, last_week: int, forgotten: list[int]) -> pl.DataFrame:
        """Rows that changed since the last call. Weeks with no order are 0, up to `last_week`."""
        start, stop = np.maximum(self._changed_from, self.first), np.maximum(self._last, last_week)
        self._changed_from = np.full_like(self.first, _NEVER)
        series = np.flatnonzero(start <= stop)
        start, stop = start[series, None], stop[series, None]
        weeks = np.arange(start.min() - WINDOW + 1, stop.max() + 1) if len(series) else np.arange(1)
        sold, returned = np.empty((2, len(series), len(weeks)))
        for place, week in enumerate(weeks.tolist()):
            net = self._sums(week)[series, _DAYS]
            sold[:, place], returned[:, place] = _sold(net).sum(-1) / MICRO, _sold(-net).sum(-1) / MICRO
        whole = (weeks >= complete.start) & (weeks < complete.stop)
        smoothed = np.full_like(sold, np.nan)
        if whole.any():
            smoothed[:, whole] = smooth(np.where(weeks >= self.first[series, None], sold, np.nan)[:, whole])
        wanted = (weeks >= start) & (weeks <= stop) & ~np.isin(weeks, forgotten)
        row, column = np.nonzero(wanted)
        return pl.DataFrame(
            {
                "series": series[row],
                "week": pl.Series(monday_of(weeks[column]), dtype=pl.Int32).cast(pl.Date),
                "sold": sold[wanted],
                "returned": returned[wanted],
                "demand": sold[wanted],
                "smoothed": smoothed[wanted],
                "complete": whole[column],
            },
            nan_to_null=True,
        )

    def sales(self, series: Index, weeks: range) -> dict[str, Array]:
        """The fields of a History that come from orders."""
        sums = np.stack([self._sums(week)[series].astype(np.float32) for week in weeks], axis=1)
        days = _sold(sums[..., _DAYS]) / np.float32(MICRO)
        days[np.array(weeks) < self.first[series, None]] = np.nan
        priced = sums[..., _PRICED]
        return {
            "demand": days.sum(-1),
            "days": days,
            "price_types": sums[..., _PRICE_TYPES],
            "price": sums[..., _REVENUE] / np.where(priced > 0, priced, np.nan),
        }

    def forget(self, weeks: list[int]) -> None:
        for week in weeks:
            self._weeks.pop(week, None)

    def parts(self) -> Parts:
        return {**self._weeks.parts(), "spans": {"first": self.first.copy(), "last": self._last.copy()}}

    def _sums(self, week: int) -> Array:
        sums = self._weeks[week]["sums"] if week in self._weeks else np.zeros((0, _WIDTH))
        return _padded(sums, len(self.first), 0)

    def _cover(self, series: Index, week: Index) -> None:
        count = int(series.max()) + 1
        self.first, self._last = _padded(self.first, count, _NEVER), _padded(self._last, count, 0)
        self._changed_from = _padded(self._changed_from, count, _NEVER)
        # An order past a series' last one also brings the empty weeks between them.
        np.minimum.at(self._changed_from, series, np.minimum(week, self._last[series] + 1))
        np.minimum.at(self.first, series, week)
        np.maximum.at(self._last, series, week)


def _sold(net: Array) -> Array:
    """A negative line first cancels its day's sales; only what is left of it is a return."""
    return np.maximum(net, 0) + 0.0
