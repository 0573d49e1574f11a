"""Order and receipt lines, each counted once however often and in whatever order it arrives.

A line that outranks an earlier version of itself is entered with sign +1, and the
earlier one is retracted with sign -1, so any total is a plain sum over entries. A version that loses, and a
cancellation, have sign 0. Entries lie in segments, each with an index of its lines' hashes.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask, concatenated_ranges
from coldcast.engine.by_week import new_numbers
from coldcast.state.store import MapState, StateStore

MICRO = 1e6  # quantities are whole millionths, so their sums are exact in any order
SIGNED = pl.col("quantity") * pl.col("sign")

_IDENTITY = ("series", "id")
_RANK = ("revision", "cancelled", "time", "quantity")
_FAN_IN = 8  # segments that merge at once
_FULL_SEGMENT = 250_000  # entries; a larger segment is never merged, which bounds what a checkpoint writes
_ROW = np.uint64(2**24 - 1)  # no batch or segment has more rows


def _keys(lines: pl.DataFrame) -> Index:
    """Of the lines that have an id, sorted: a hash in the high bits, and the row in the low ones.

    A hash is only a hint at which lines to compare, and is never stored: it differs between versions of polars.
    """
    keys: Index = (lines["id"].hash() + lines["series"].hash()).to_numpy() & ~_ROW
    keys |= np.arange(lines.height, dtype=np.uint64)
    if lines["id"].has_nulls():
        keys = keys[lines["id"].is_not_null().to_numpy()]
    keys.sort()
    return keys


def _alike(keys: Index, others: Index) -> Index:
    """The places at which both have the same hash."""
    return np.flatnonzero(keys ^ others <= _ROW)


@dataclass
class _Segment:
    entries: pl.DataFrame

    @cached_property
    def span(self) -> tuple[int, int]:
        return self.entries.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)

    @cached_property
    def _keys(self) -> Index:
        return _keys(self.entries)

    def find(self, wanted: Index) -> tuple[Index, Index]:
        """The wanted keys whose hash is here, and the keys here that have those hashes."""
        keys = self._keys
        if not len(keys):
            return keys, keys
        # Equal hashes lie side by side: from the hash with row 0 up to the hash with the last possible row.
        start = np.searchsorted(keys, wanted & ~_ROW)
        found = _alike(keys.take(start, mode="clip"), wanted)
        stop = np.searchsorted(keys, wanted[found] | _ROW, "right")
        return wanted[found], keys[concatenated_ranges(start[found], stop - start[found])]


class Journal:
    """Lines have the columns series, id, week, timed, those of _RANK, and any others."""

    def __init__(self, name: str, store: StateStore, schema: pl.Schema, optional: Collection[str]) -> None:
        self._stored: MapState[int, pl.DataFrame] = store.map(name, schema.to_frame(), optional=optional)
        self._segments = {number: _Segment(entries) for number, entries in self._stored.items()}
        self._empty = schema.to_frame()
        store.renumberers.append(self._renumber)

    def add(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Enter the lines. Returns every one of them, and any that they displace, with its `sign`."""
        lines = lines.with_columns(sign=(~pl.col("cancelled")).cast(pl.Int8))
        duplicated, earlier = self._duplicates(_keys(lines))
        if not len(duplicated):
            self._append(lines)
            return lines
        alone = np.ones(lines.height, bool)
        alone[duplicated] = False
        resolved = _resolve(lines.filter(~alone), pl.concat([lines.clear(), *earlier]))
        lines = lines.filter(alone)
        self._append(pl.concat([lines, resolved.filter(pl.col("id").is_not_null() | (pl.col("sign") != 0))]))
        return pl.concat([lines, resolved])

    def entries(self) -> list[pl.DataFrame]:
        return list(self._stored.values())

    def standing(self, *among: pl.Expr) -> pl.DataFrame:
        """The version of each line that counts, or that has cancelled it."""
        parts = (each.filter(*among) if among else each for each in self.entries())
        entries = pl.concat([self._empty, *(each.select(self._empty.columns) for each in parts)])
        last = pl.struct(_IDENTITY).is_last_distinct()
        lines = entries.filter(pl.when(pl.col("id").is_null()).then(pl.col("sign") > 0).otherwise(last))
        return lines.with_columns(sign=(~pl.col("cancelled")).cast(pl.Int8))

    def cancel(self, ids: pl.Series) -> pl.DataFrame:
        """The lines with these ids, in any series, until a higher revision comes. Returns the new entries."""
        lines = self.standing(pl.col("id").is_in(ids.implode())).remove("cancelled")
        return self.add(lines.with_columns(pl.col("revision").fill_null(0), cancelled=True))

    def withdraw(self, unwanted: pl.Expr) -> pl.DataFrame:
        """Forget these lines as if they had never come. Returns the entries that take them back."""
        lines = self.standing().with_columns(out=unwanted.fill_null(False))
        if lines["out"].any():
            self._stored.clear()
            self._segments.clear()
            for number, part in enumerate(lines.remove("out").drop("out").iter_slices(_FULL_SEGMENT), 1):
                self._put(number, part)
        return lines.filter("out").drop("out").with_columns(-pl.col("sign"))

    def between(self, after: int, until: int) -> Iterator[pl.DataFrame]:
        """The `series`, `time`, `timed` and signed `quantity` of the entries in that span, but not those due later."""
        wanted = pl.col("time").is_between(after, until, closed="right")
        for segment in self._segments.values():
            if segment.span[0] <= until and after < segment.span[1]:
                booked = pl.col("due").is_not_null() if "due" in segment.entries else False
                yield (
                    segment.entries.lazy()
                    .filter(wanted)
                    .remove(booked)
                    .select("series", "time", "timed", SIGNED)
                    .collect()
                )

    def forget(self, unwanted: pl.Expr) -> None:
        for number, entries in list(self._stored.items()):
            kept = entries.filter(~unwanted)
            if kept.is_empty():
                del self._stored[number], self._segments[number]
            elif kept.height < entries.height:
                self._put(number, kept)

    def _renumber(self, kept: Mask) -> None:
        for number, entries in self._stored.items():
            series = entries["series"].to_numpy()
            self._stored[number] = entries.with_columns(series=new_numbers(kept)[series]).filter(kept[series])
        for number in [number for number, entries in self._stored.items() if entries.is_empty()]:
            del self._stored[number]

    def _duplicates(self, keys: Index) -> tuple[Index, list[pl.DataFrame]]:
        """The rows whose hashes occur twice or were seen before, and the entries that have them."""
        twice = _alike(keys[1:], keys[:-1])
        duplicated, earlier = [keys[twice], keys[twice + 1]], []
        for segment in self._segments.values() if len(keys) else ():
            new, old = segment.find(keys)
            if len(old):
                duplicated.append(new)
                earlier.append(segment.entries[old & _ROW])
        return np.concatenate(duplicated) & _ROW, earlier

    def _append(self, entries: pl.DataFrame) -> None:
        """Segments of like size merge, so that there are few of them and each entry is saved only a few times."""
        while len(tail := list(self._stored)[1 - _FAN_IN :]) == _FAN_IN - 1:
            heights = [self._stored[number].height for number in tail]
            if max(heights) > min(_FULL_SEGMENT, (sum(heights) + entries.height) // 2):
                break
            entries = pl.concat([*map(self._stored.pop, tail), entries], rechunk=True)
            for number in tail:
                del self._segments[number]
        if not entries.is_empty():
            self._put(max(self._stored, default=0) + 1, entries)

    def _put(self, number: int, entries: pl.DataFrame) -> None:
        self._stored[number] = entries
        self._segments[number] = _Segment(entries)


def _resolve(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Entries for new versions of lines. Only a version that may matter later keeps its id, and the winner comes last.

    No revision is the lowest. But if only a line's cancellation has none, nothing says which versions it came after,
    and it cancels them all.
    """
    # The remaining columns break ties, so that the winner does not depend on the order of arrival.
    rank = [*_RANK, *(name for name in new.columns if name not in (*_RANK, *_IDENTITY, "sign"))]
    line, is_new, stood, wins = pl.struct(_IDENTITY), pl.col("new"), pl.col("stood"), pl.col("wins")
    unrevised, cancelled = pl.col("revision").is_null(), pl.col("cancelled")
    best, best_unrevised = line.is_last_distinct(), unrevised & pl.struct(line, unrevised, cancelled).is_last_distinct()
    final = (unrevised.any() & ~(unrevised & ~cancelled).any()).over(_IDENTITY)
    counts = (~cancelled).cast(pl.Int8)
    return (
        pl.concat([old.lazy().with_columns(new=False, stood=best), new.lazy().with_columns(new=True, stood=False)])
        .sort(*rank, ~is_new, stood)
        .with_columns(wins=pl.when(final).then(best_unrevised).otherwise(best), kept=is_new & (best | best_unrevised))
        .filter(is_new | (stood != wins) | (wins & pl.col("kept").any().over(_IDENTITY)))
        .with_columns(
            sign=counts * (wins.cast(pl.Int8) - stood.cast(pl.Int8)), id=pl.when(wins | pl.col("kept")).then("id")
        )
        .sort(wins, maintain_order=True)
        .select(new.columns)
        .collect()
    )
