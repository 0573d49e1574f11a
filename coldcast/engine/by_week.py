"""Arrays filed by week, with a row for each series."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from coldcast.domain.arrays import Index, Mask
from coldcast.state.codec import Arrays, compress, decompress
from coldcast.state.store import MapState, StateStore

NO_WEEK = np.iinfo(np.int32).max  # a week later than all


def padded(array: NDArray[Any], length: int, fill: float) -> NDArray[Any]:
    """The array, grown along its first axis for series that it does not yet hold."""
    if len(array) >= length:
        return array
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), fill, array.dtype)])


def new_numbers(kept: Mask) -> Index:
    """By old number: the number of each that is kept, once the others are dropped."""
    return (np.cumsum(kept) - 1).astype(np.uint32)


def groups(values: Index) -> Iterator[tuple[int, Index]]:
    """Each of the few values that occur, with its places."""
    for value in np.unique(values).tolist():
        yield value, np.flatnonzero(values == value)


class ByWeek:
    """An array (series, width) for each week. What was never written reads as `blank`."""

    def __init__(self, name: str, store: StateStore, width: int, dtype: DTypeLike, blank: float = 0) -> None:
        self._none, self._blank = np.zeros((0, width), dtype), blank
        self._stored: MapState[int, Arrays] = store.map(name, {"values": self._none})
        restored = self._stored.mirror(lambda week: {"values": self._values(week)})
        self._held: dict[int, NDArray[Any] | bytes] = {week: part["values"] for week, part in restored.items()}
        self.weeks = self._held.keys()
        store.renumberers.append(self._renumber)

    def read(self, series: Index, weeks: range) -> NDArray[Any]:
        """(series, weeks, width)."""
        found = np.full((len(series), len(weeks), self._none.shape[1]), self._blank, self._none.dtype)
        count = int(series.max(initial=0)) + 1
        for place, week in enumerate(weeks):
            if week in self._held:
                found[:, place] = padded(self._values(week), count, self._blank)[series]
        return found

    def edit(self, week: int, count: int) -> NDArray[Any]:
        """The week's array, for at least `count` series, to write into."""
        self._held[week] = values = padded(self._values(week) if week in self._held else self._none, count, self._blank)
        self._stored.touch(week)
        return values

    def pack(self, *, before: int) -> None:
        """Keep these weeks compressed until they are next used."""
        for week, values in self._held.items():
            if week < before and not isinstance(values, bytes):
                self._held[week] = compress(values.tobytes())

    def drop(self, weeks: Iterable[int]) -> None:
        for week in self.weeks & set(weeks):
            del self._held[week], self._stored[week]

    def forget(self, *, before: int) -> None:
        self.drop(week for week in self.weeks if week < before)

    def _values(self, week: int) -> NDArray[Any]:
        if isinstance(values := self._held[week], bytes):
            values = np.frombuffer(decompress(values), self._none.dtype).reshape(-1, self._none.shape[1]).copy()
            self._held[week] = values
        return values

    def _renumber(self, kept: Mask) -> None:
        for week in self.weeks:
            values = self._values(week)
            self._held[week] = values[kept[: len(values)]]
