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
        rejected = REJECTED.to_frame()
        if expired := self.past_lateness():
            reason = f"too old: its week was closed to changes after {REVISABLE_WEEKS} weeks"
            events, rejected = reject(kind, events, week_of(local_day(self._zone)).is_in(expired), reason)
            if events.is_empty():
                return events, rejected
        lines = events.drop(*KEY, "source", "row").rechunk()
        instants = lines["time"].dt.epoch("us")
        local = wall_times(instants.to_numpy(), self._zone)
        day = local // DAY
        lines = lines.with_columns(
            time=instants,
            quantity=(pl.col("quantity") * MICRO).round(),
            day=day.astype(np.int32),
            week=week_of(day.astype(np.int32)),
            # A line on the hour belongs to the hour that ends then, but never to the day before.
            hour=((local - day * DAY - 1).clip(0) // HOUR).astype(np.uint8),
            series=self._catalog.number(events),
        )
        return self.journals[kind].add(lines), rejected

    def advance(self, first_week: int, last_week: int) -> None:
        """Only the watermark starts and ends a week's allowed lateness, so every shard rejects the same lines."""
        self._last_week = last_week
        opened = dict.fromkeys(range(first_week, last_week + 1), last_week) | dict(self._opened.value.iter_rows())
        self._opened.value = pl.DataFrame(list(opened.items()), _OPENED, orient="row")
        for journal in self.journals.values():
            journal.forget(pl.col("week").is_in(self.past_lateness()))

    def forget_receipts(self, stock_week: int) -> None:
        """Those that no open hour and no outlook can use. With no orders, no week's lateness ever ends."""
        self.journals[Kind.RECEIPTS].forget(pl.col("week") < stock_week - REVISABLE_WEEKS)

    def past_lateness(self) -> list[int]:
        """Weeks whose line ids are forgotten, so that a line sent again could count twice."""
        limit = self._last_week - REVISABLE_WEEKS
        return [week for week, opened in self._opened.value.iter_rows() if opened < limit]


def reject(kind: Kind, events: pl.DataFrame, unwanted: pl.Expr, reason: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events that stay, and the others as rejected rows."""
    out = events.select(unwanted).to_series()
    if not out.any():
        return events, REJECTED.to_frame()
    content = pl.struct(name for name in SCHEMAS[kind] if name not in ("source", "row", "timed")).struct.json_encode()
    rejected = events.filter(out).select("source", "row", reason=pl.lit(reason), content=content)
    return events.filter(~out), rejected.cast(REJECTED)
