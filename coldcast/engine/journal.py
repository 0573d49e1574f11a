"""Order and receipt lines, each counted once however often and in whatever order it arrives.

The journal only grows. A line that outranks an earlier version of itself is entered with sign +1, and the
earlier one again with sign -1, so any total is a plain sum over entries. A version that loses, and a
cancellation, have sign 0. Entries lie in segments, each with an index of its lines' hashes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.engine.parts import Parts, Saved, Shelf

MICRO = 1e6  # quantities are whole millionths, so their sums are exact in any order

_IDENTITY = ("series", "id")
_RANK = ("cancelled", "revision", "time", "quantity")
_FAN_IN = 8
_FULL_SEGMENT = 250_000


def _hashes(lines: pl.DataFrame) -> Index:
    """Only a hint at which lines to compare, and never stored: it differs between versions of polars."""
    return np.asarray(lines["id"].hash() + lines["series"].hash())


@dataclass
class _Segment:
    entries: pl.DataFrame

    @cached_property
    def _index(self) -> tuple[Index, Index]:
        rows = self.entries["id"].is_not_null().arg_true().to_numpy()
        hashes = _hashes(self.entries)[rows]
        order = np.argsort(hashes)
        return hashes[order], rows[order]

    def find(self, wanted: Index) -> tuple[Index, Index]:
        """Pairs of a place in `wanted` and a row with that hash."""
        hashes, rows = self._index
        if not len(hashes):
            return rows, rows
        first = np.searchsorted(hashes, wanted)
        found = np.flatnonzero(hashes.take(first, mode="clip") == wanted)
        count = np.searchsorted(hashes, wanted[found], "right") - first[found]
        within = np.arange(count.sum()) - np.repeat(count.cumsum() - count, count)
        return np.repeat(found, count), rows[np.repeat(first[found], count) + within]


class Journal:
    """Lines have the columns series, id, week, timed, those of _RANK, and any others."""

    def __init__(self, name: str, saved: Saved) -> None:
        self._shelf: Shelf[pl.DataFrame] = Shelf(name, saved)
        self._segments = {number: _Segment(entries) for number, entries in self._shelf.items()}

    def add(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Enter the lines. Returns every one of them, and any that they displace, with its `sign`."""
        lines = lines.with_columns(sign=(~pl.col("cancelled")).cast(pl.Int8))
        named = lines["id"].is_not_null().arg_true().to_numpy()
        contested, rivals = self._contests(_hashes(lines)[named]) if len(named) else (named, [])
        if not len(contested):
            self._append(lines)
            return lines
        alone = np.ones(lines.height, bool)
        alone[named[contested]] = False
        settled = _settle(lines.filter(~alone), pl.concat([lines.clear(), *rivals]))
        lines = lines.filter(alone)
        self._append(pl.concat([lines, settled.filter(pl.col("id").is_not_null() | (pl.col("sign") != 0))]))
        return pl.concat([lines, settled])

    def entries(self) -> list[pl.DataFrame]:
        return list(self._shelf.values())

    def flows(self, after: int, until: int) -> Iterator[pl.DataFrame]:
        """The series, time and signed quantity of entries in that span that have a time of day."""
        wanted = pl.col("time").is_between(after, until, closed="right"), pl.col("timed")
        for entries in self._shelf.values():
            yield entries.lazy().filter(*wanted).select("series", "time", pl.col("quantity") * pl.col("sign")).collect()

    def forget(self, weeks: list[int]) -> None:
        for number, entries in list(self._shelf.items()):
            kept = entries.filter(~pl.col("week").is_in(weeks))
            if kept.is_empty():
                del self._shelf[number], self._segments[number]
            elif kept.height < entries.height:
                self._put(number, kept)

    def parts(self) -> Parts:
        return self._shelf.parts()

    def _contests(self, hashes: Index) -> tuple[Index, list[pl.DataFrame]]:
        """Which of the hashes occur twice or were seen before, and the entries that have them."""
        order = np.argsort(hashes)
        hashes = hashes[order]
        twice = np.flatnonzero(hashes[1:] == hashes[:-1])
        contested: list[Index] = [twice, twice + 1]
        rivals = []
        for segment in self._segments.values():
            places, rows = segment.find(hashes)
            if len(rows):
                contested.append(places)
                rivals.append(segment.entries[rows])
        return order[np.concatenate(contested)], rivals

    def _append(self, entries: pl.DataFrame) -> None:
        """Segments of like size merge, so that there are few of them and each entry is saved only a few times."""
        while len(tail := list(self._shelf)[1 - _FAN_IN :]) == _FAN_IN - 1:
            heights = [self._shelf[number].height for number in tail]
            if max(heights) > min(_FULL_SEGMENT, (sum(heights) + entries.height) // 2):
                break
            entries = pl.concat([*map(self._shelf.pop, tail), entries], rechunk=True)
            for number in tail:
                del self._segments[number]
        if not entries.is_empty():
            self._put(max(self._shelf, default=0) + 1, entries)

    def _put(self, number: int, entries: pl.DataFrame) -> None:
        self._shelf[number] = entries
        self._segments[number] = _Segment(entries)


def _settle(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Entries for new versions of lines. Only a winner keeps its id, since no other can win later."""
    # The remaining columns break ties, so that the winner does not depend on the order of arrival.
    rank = [*_RANK, *(name for name in new.columns if name not in (*_RANK, *_IDENTITY))]
    standing = old.lazy().sort(rank).unique(_IDENTITY, keep="last")
    wins, is_new, sign = pl.struct(_IDENTITY).is_last_distinct(), pl.col("new"), pl.col("sign")
    return (
        pl.concat([standing.with_columns(new=False), new.lazy().with_columns(new=True)])
        .sort(*rank, ~is_new)
        .with_columns(wins=wins)
        .filter(is_new | ~pl.col("wins"))
        .with_columns(
            sign=pl.when("wins").then(sign).when(is_new).then(0).otherwise(-sign), id=pl.when("wins").then("id")
        )
        .select(new.columns)
        .collect()
    )
