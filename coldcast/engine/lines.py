"""The door for order and receipt lines: dates them, turns away those that are too old, and counts each once."""

from zoneinfo import ZoneInfo

import polars as pl

from coldcast.domain.clock import DAY, HOUR, week_of
from coldcast.domain.events import REJECTED, SCHEMAS, Kind
from coldcast.engine.catalog import KEY, Catalog
from coldcast.engine.journal import MICRO, Journal
from coldcast.engine.parts import Parts, Saved

REVISABLE_WEEKS = 8  # after the clock first covers a week, which for history is when the history ends


class Lines:
    def __init__(self, zone: ZoneInfo, catalog: Catalog, last_week: int, saved: Saved) -> None:
        self._catalog, self._last_week = catalog, last_week
        self._local = pl.col("time").dt.convert_time_zone(zone.key).dt.replace_time_zone(None).dt.epoch("us")
        self._opened: dict[int, int] = dict(saved["opened"].iter_rows()) if saved else {}
        self.journals = {kind: Journal(kind, saved) for kind in (Kind.ORDERS, Kind.RECEIPTS)}

    def add(self, kind: Kind, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the journal's new entries, and the rejected rows."""
        local = events.select(self._local).to_series().to_numpy()
        day = local // DAY
        events = events.hstack(
            [
                pl.Series("day", day, pl.Int32),
                pl.Series("week", week_of(day), pl.Int32),
                # A line on the hour belongs to the hour that ends then, but never to the day before.
                pl.Series("hour", (local - day * DAY - 1).clip(0) // HOUR, pl.UInt8),
            ]
        )
        weeks, rejected = set(events["week"].unique()), REJECTED.to_frame()
        if sealed := weeks.intersection(self.sealed()):
            reason = f"too old: its week was closed to changes after {REVISABLE_WEEKS} weeks"
            events, rejected = reject(kind, events, pl.col("week").is_in(list(sealed)), reason)
            if events.is_empty():
                return events, rejected
        lines = self._catalog.number(events).drop(*KEY, "source", "row")
        lines = lines.with_columns(pl.col("time").dt.epoch("us"), (pl.col("quantity") * MICRO).round())
        return self.journals[kind].add(lines), rejected

    def advance(self, first_week: int, last_week: int) -> None:
        """Only the clock opens and seals weeks, so every shard rejects the same lines."""
        self._last_week = last_week
        self._opened = dict.fromkeys(range(first_week, last_week + 1), last_week) | self._opened
        for journal in self.journals.values():
            journal.forget(self.sealed())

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
