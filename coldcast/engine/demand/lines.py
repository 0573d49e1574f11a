"""The door for order and receipt lines: dates them, turns away those that are too old, and counts each once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.events import REJECTED, SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.time import DAY, HOUR, REVISABLE_WEEKS, local_day, monday_of, wall_times, week_of
from coldcast.engine.by_week import new_numbers
from coldcast.engine.demand.journal import MICRO, Journal
from coldcast.engine.demand.weeks import Weeks
from coldcast.state.codec import Arrays
from coldcast.state.store import StateStore

# For each week, the latest week that had begun when the watermark first covered it.
_OPENED = pl.Schema({"week": pl.Int64, "opened": pl.Int64})
# The series that came lately, each with the latest week that had begun by then.
_ADMITTED: Arrays = {"series": np.zeros(0, np.uint32), "week": np.zeros(0, np.int32)}
_BOOKED_DAYS = 366
_DERIVED = {"time": pl.Int64, "day": pl.Int32, "week": pl.Int32, "hour": pl.UInt8, "series": pl.UInt32, "sign": pl.Int8}


def _journal(kind: Kind, store: StateStore) -> Journal:
    fields = {name: dtype for name, dtype in SCHEMAS[kind].items() if name not in (*KEY, "source", "row")}
    return Journal(kind.value, store, pl.Schema(fields | _DERIVED), fields.keys() - INPUTS[kind].required)


def counted_on(events: pl.DataFrame, zone: ZoneInfo) -> pl.Expr:
    return pl.coalesce(pl.col("due").cast(pl.Int32), local_day(zone)) if "due" in events else local_day(zone)


class Lines:
    """Lines can change for REVISABLE_WEEKS after the watermark first covers their week, or their series first comes."""

    def __init__(self, zone: ZoneInfo, weeks: Weeks, last_week: int, store: StateStore) -> None:
        self._zone, self._weeks, self._last_week = zone, weeks, last_week
        self._opened, self._admitted = store.value("opened", _OPENED.to_frame()), store.value("admitted", _ADMITTED)
        self._reopened = range(0)  # days
        self.journals = {kind: _journal(kind, store) for kind in (Kind.ORDERS, Kind.RECEIPTS)}
        store.renumberers.append(self._renumber)

    def add(self, kind: Kind, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events have their `series`. Returns the journal's new entries, and the rejected rows."""
        rejected, day = [REJECTED.to_frame()], local_day(self._zone)
        if kind is Kind.ORDERS and events["due"].count():
            due = pl.col("due").cast(pl.Int32)
            far = ((due - day).abs() > _BOOKED_DAYS).fill_null(False)
            events, rejected[0] = reject(kind, events, far, "due is over a year from the order's time")
            events = events.with_columns(due=pl.when(due != day).then("due"))
        if (old := self.too_old(events)).any():
            reason = f"too old: its week was closed to changes after {REVISABLE_WEEKS} weeks"
            events, closed = reject(kind, events, pl.lit(pl.Series(old)), reason)
            rejected.append(closed)
        if kind is Kind.ORDERS and self._last_week:
            self._admit(events["series"].to_numpy())
        if events.is_empty():
            return events, pl.concat(rejected)
        lines = events.drop(*KEY, "source", "row", "series").rechunk()
        instants = lines["time"].dt.epoch("us")
        local = wall_times(instants.to_numpy(), self._zone)
        days = local // DAY
        hours = (local - days * DAY - 1).clip(0) // HOUR  # a line on the hour belongs to the hour that ends then
        if "due" in lines and lines["due"].count():
            days = lines["due"].cast(pl.Int64).fill_null(pl.Series(days)).to_numpy()
            lines = lines.with_columns(pl.col("timed") & pl.col("due").is_null())
        lines = lines.with_columns(
            time=instants,
            quantity=(pl.col("quantity") * MICRO).round(),
            day=days.astype(np.int32),
            week=week_of(days.astype(np.int32)),
            hour=hours.astype(np.uint8),
            series=events["series"],
        )
        return self.journals[kind].add(lines), pl.concat(rejected)

    def too_old(self, events: pl.DataFrame) -> Mask:
        closed, old = self.past_lateness(), np.zeros(events.height, bool)
        earliest: Any = events["time"].to_physical().min()
        if (
            closed
            and earliest
            and (earliest // DAY - 1 < monday_of(max(closed) + 1) or ("due" in events and events["due"].count()))
        ):
            day, series = (
                events.select(counted_on(events, self._zone)).to_series().to_numpy(),
                events["series"].to_numpy(),
            )
            old = np.isin(week_of(day), closed) & ((day < self._reopened.start) | (day >= self._reopened.stop))
            old[old] = np.isin(series[old], self.established())
        return old

    def established(self) -> Index:
        """The series whose lines of closed weeks have been forgotten. The others have all of theirs in the journal."""
        return np.setdiff1d(self._weeks.ordered(), self.young())

    def young(self) -> Index:
        admitted = self._admitted.value
        return admitted["series"][admitted["week"] >= self._last_week - REVISABLE_WEEKS]

    @contextmanager
    def reopened(self, days: range) -> Iterator[None]:
        """For days that have just been emptied, on which no line can then count twice."""
        self._reopened = days
        yield
        self._reopened = range(0)
        self._forget()

    def advance(self, first_week: int, last_week: int) -> None:
        """Only the watermark starts and ends a week's allowed lateness, so every shard rejects the same lines."""
        self._last_week = last_week
        opened = dict.fromkeys(range(first_week, last_week + 1), last_week) | dict(self._opened.value.iter_rows())
        self._opened.value = pl.DataFrame(list(opened.items()), _OPENED, orient="row")
        self._forget()

    def past_lateness(self) -> list[int]:
        """Weeks whose line ids are forgotten, so that a line sent again could count twice."""
        limit = self._last_week - REVISABLE_WEEKS
        weeks, opened = (each.to_numpy() for each in self._opened.value)
        return list(weeks[opened < limit].tolist())

    def _admit(self, series: Index) -> None:
        if len(new := self._weeks.unordered(series)):
            admitted = self._admitted.value
            stay = (admitted["week"] >= self._last_week - REVISABLE_WEEKS) & ~np.isin(admitted["series"], new)
            added = {"series": new.astype(np.uint32), "week": np.full(len(new), self._last_week, np.int32)}
            self._admitted.value = {name: np.concatenate([admitted[name][stay], added[name]]) for name in added}

    def _forget(self) -> None:
        young = pl.col("series").is_in(pl.Series(self.young()).implode())
        self.journals[Kind.ORDERS].forget(pl.col("week").is_in(self.past_lateness()) & ~young)

    def _renumber(self, kept: Mask) -> None:
        series, week = self._admitted.value["series"], self._admitted.value["week"]
        self._admitted.value = {"series": new_numbers(kept)[series[kept[series]]], "week": week[kept[series]]}


def reject(
    kind: Kind, events: pl.DataFrame, unwanted: pl.Expr, reason: str | pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events that stay, and the others as rejected rows."""
    out = events.select(unwanted).to_series()
    if not out.any():
        return events, REJECTED.to_frame()
    content = pl.struct(name for name in SCHEMAS[kind] if name not in ("source", "row", "timed")).struct.json_encode()
    rejected = (
        events.with_columns(why=pl.lit(reason)).filter(out).select("source", "row", reason="why", content=content)
    )
    return events.filter(~out), rejected.cast(REJECTED)
