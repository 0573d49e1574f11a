"""The door for order and receipt lines: dates them, turns away those that are too old, and counts each once."""

from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.time import DAY, HOUR, REVISABLE_WEEKS, local_day, wall_times, week_of
from coldcast.engine.demand.journal import MICRO, Journal
from coldcast.engine.reference.catalog import Catalog
from coldcast.state.store import StateStore

# For each week, the latest week that had begun when the watermark first covered it.
_OPENED = pl.Schema({"week": pl.Int64, "opened": pl.Int64})
_BOOKED_DAYS = 366
_DERIVED = {"time": pl.Int64, "day": pl.Int32, "week": pl.Int32, "hour": pl.UInt8, "series": pl.UInt32, "sign": pl.Int8}


def _journal(kind: Kind, store: StateStore) -> Journal:
    fields = {name: dtype for name, dtype in SCHEMAS[kind].items() if name not in (*KEY, "source", "row")}
    return Journal(kind.value, store, pl.Schema(fields | _DERIVED), fields.keys() - INPUTS[kind].required)


class Lines:
    def __init__(self, zone: ZoneInfo, catalog: Catalog, last_week: int, store: StateStore) -> None:
        self._zone, self._catalog, self._last_week = zone, catalog, last_week
        self._opened = store.value("opened", _OPENED.to_frame())
        self.journals = {kind: _journal(kind, store) for kind in (Kind.ORDERS, Kind.RECEIPTS)}

    def add(self, kind: Kind, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the journal's new entries, and the rejected rows."""
        rejected, day = [REJECTED.to_frame()], local_day(self._zone)
        if kind is Kind.ORDERS and events["due"].count():
            due = pl.col("due").cast(pl.Int32)
            far = ((due - day).abs() > _BOOKED_DAYS).fill_null(False)
            events, rejected[0] = reject(kind, events, far, "due is over a year from the order's time")
            events, day = events.with_columns(due=pl.when(due != day).then("due")), pl.coalesce(due, day)
        if expired := self.past_lateness():
            reason = f"too old: its week was closed to changes after {REVISABLE_WEEKS} weeks"
            events, old = reject(kind, events, week_of(day).is_in(expired), reason)
            rejected.append(old)
        if events.is_empty():
            return events, pl.concat(rejected)
        lines = events.drop(*KEY, "source", "row").rechunk()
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
            series=self._catalog.number(events),
        )
        return self.journals[kind].add(lines), pl.concat(rejected)

    def advance(self, first_week: int, last_week: int) -> None:
        """Only the watermark starts and ends a week's allowed lateness, so every shard rejects the same lines."""
        self._last_week = last_week
        opened = dict.fromkeys(range(first_week, last_week + 1), last_week) | dict(self._opened.value.iter_rows())
        self._opened.value = pl.DataFrame(list(opened.items()), _OPENED, orient="row")
        self.journals[Kind.ORDERS].forget(pl.col("week").is_in(self.past_lateness()))

    def past_lateness(self) -> list[int]:
        """Weeks whose line ids are forgotten, so that a line sent again could count twice."""
        limit = self._last_week - REVISABLE_WEEKS
        return [week for week, opened in self._opened.value.iter_rows() if opened < limit]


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
