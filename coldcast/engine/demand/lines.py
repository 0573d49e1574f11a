"""The door for order and receipt lines: dates them, turns away those that are too old, and counts each once."""

from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS, Kind
from coldcast.domain.time import DAY, HOUR, REVISABLE_WEEKS, local_day, wall_times, week_of
from coldcast.engine.demand.journal import MICRO, Journal
from coldcast.engine.parts import Parts, Saved
from coldcast.engine.reference.catalog import KEY, Catalog


class Lines:
    def __init__(self, zone: ZoneInfo, catalog: Catalog, last_week: int, saved: Saved) -> None:
        self._zone, self._catalog, self._last_week = zone, catalog, last_week
        self._opened: dict[int, int] = dict(saved["opened"].iter_rows()) if saved else {}
        self.journals = {kind: Journal(kind, saved) for kind in (Kind.ORDERS, Kind.RECEIPTS)}

    def add(self, kind: Kind, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the journal's new entries, and the rejected rows."""
        rejected = REJECTED.to_frame()
        if sealed := self.sealed():
            reason = f"too old: its week was closed to changes after {REVISABLE_WEEKS} weeks"
            events, rejected = reject(kind, events, week_of(local_day(self._zone)).is_in(sealed), reason)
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
        """Only the watermark opens and seals weeks, so every shard rejects the same lines."""
        self._last_week = last_week
        self._opened = dict.fromkeys(range(first_week, last_week + 1), last_week) | self._opened
        for journal in self.journals.values():
            journal.forget(pl.col("week").is_in(self.sealed()))

    def forget_receipts(self, stock_week: int) -> None:
        """Those that no open hour and no outlook can use. With no orders, no week is ever sealed."""
        self.journals[Kind.RECEIPTS].forget(pl.col("week") < stock_week - REVISABLE_WEEKS)

    def sealed(self) -> list[int]:
        """Weeks whose line ids are forgotten, so that a line sent again could count twice."""
        limit = self._last_week - REVISABLE_WEEKS
        return [week for week, opened in self._opened.items() if opened < limit]

    def parts(self) -> Parts:
        parts: Parts = {"opened": pl.DataFrame({"week": list(self._opened), "opened": list(self._opened.values())})}
        return parts | self.journals[Kind.ORDERS].parts() | self.journals[Kind.RECEIPTS].parts()


def reject(kind: Kind, events: pl.DataFrame, unwanted: pl.Expr, reason: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events that stay, and the others as rejected rows."""
    out = events.select(unwanted).to_series()
    if not out.any():
        return events, REJECTED.to_frame()
    content = pl.struct(name for name in SCHEMAS[kind] if name not in ("source", "row", "timed")).struct.json_encode()
    rejected = events.filter(out).select("source", "row", reason=pl.lit(reason), content=content)
    return events.filter(~out), rejected.cast(REJECTED)
