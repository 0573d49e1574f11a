"""The one engine behind `replay`, `backtest` and the live service.

Events go in through `apply` in any order, and only `advance` moves time. The `take_` methods give the rows that
changed since they were last called. Nothing here pools across SKUs, so any split of the SKUs over several
engines gives the same rows as one engine would.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.calendar import day_marks
from coldcast.domain.events import REJECTED
from coldcast.domain.inputs import INPUTS, TIMED, Kind, Shape
from coldcast.domain.outputs import KEY, OUTPUTS
from coldcast.domain.replacement import Scope
from coldcast.domain.settings import Site
from coldcast.domain.time import date_of, day_of, week_of
from coldcast.domain.watermark import Watermark
from coldcast.engine import days, replacement, sharing, weekly
from coldcast.engine.by_week import NO_WEEK
from coldcast.engine.comparison import compare
from coldcast.engine.demand.lines import reject
from coldcast.engine.demand.outages import unexplained
from coldcast.engine.demand.weeks import KEPT_WEEKS
from coldcast.engine.expiry import alive
from coldcast.engine.holders import Holders
from coldcast.engine.invalidation import Change, Result
from coldcast.engine.outlook import Plan
from coldcast.engine.pending import Pending
from coldcast.engine.reference.units import in_selling_units
from coldcast.engine.view import View
from coldcast.imputation.online import STALE_HOURS
from coldcast.imputation.strides import Stride
from coldcast.models.spec import DAILY
from coldcast.planning.settings import Buying
from coldcast.state.store import Saved, Snapshot, StateStore

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

_USUAL_BUYING = Buying()
_ROWS_AT_ONCE = 2_000_000  # bounds the working memory


class Engine:
    def __init__(self, site: Site, saved: Saved | None = None, *, max_series: int | None = None) -> None:
        """`saved` holds the latest of each part that `snapshot` has given."""
        day_marks(site, date_of(0), 0)  # refuses a bad country or event date now, not at the first forecast
        self._max_series, self._may_expire = max_series, False
        self._withdrawn: list[tuple[str, pl.DataFrame]] = []
        self._open(site, StateStore(saved))
        # Each takes a kind and its events, and returns the rejected rows.
        self._handlers = {Shape.LINES: self._add_lines, Shape.READINGS: self._add_readings, Shape.KEYED: self._put_rows}

    @property
    def watermark(self) -> Watermark:
        return self._state.watermark

    @property
    def complete_weeks(self) -> range:
        return self._state.complete_weeks

    @property
    def pending(self) -> Pending:
        return self._state.pending

    def apply(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        """Take a batch of events. Returns as rejected rows those too old, in another unit, or of a series too many."""
        rejected = [REJECTED.to_frame()]
        if INPUTS[kind].shape is Shape.LINES and events["sku"].has_nulls():
            events = self._apply_tombstones(kind, events)
        for piece in events.iter_slices(_ROWS_AT_ONCE):
            piece, refused = self._admit(kind, piece)
            rejected += [refused, self._handlers[INPUTS[kind].shape](kind, piece)] if piece.height else [refused]
        return pl.concat(rejected)

    def compare(self, kind: Kind, events: pl.DataFrame, made_id: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Lines or readings, each with its `verdict`, and the rows that would be rejected. Adds their series."""
        events, rejected = self._admit(kind, events)
        return events.with_columns(verdict=compare(self._state, kind, events, made_id)), rejected

    def replace(self, kind: Kind, scope: Scope, events: pl.DataFrame) -> pl.DataFrame:
        """Make these events all that there is in the scope, however old it is. Returns the rejected rows."""
        state, self._may_expire = self._state, True
        if INPUTS[kind].shape is Shape.KEYED:
            rows, inside = state.rows[kind], replacement.plans_in(state, kind, scope)
            self._put_rows(kind, rows.frame.filter(inside).with_columns(cancelled=True))
            rows.forget(inside)
            return self.apply(kind, events)
        series, days = replacement.series_in(state, scope), replacement.days_in(state, scope)
        self._invalidate(Change.REPUBLISH, series)
        if kind is Kind.BALANCES:
            state.lost_sales.unmark(kind, series, replacement.local_hours(state, scope, kind))
            with state.balances.replacing(series, scope):
                return self.apply(kind, events)
        withdrawn = replacement.withdraw_lines(state, kind, scope, events)
        self._enter(kind, withdrawn)
        if kind is Kind.ORDERS:
            replacement.empty_closed_days(state, scope)
            state.lost_sales.unmark(kind, series, replacement.local_hours(state, scope, kind))
        with state.lines.reopened(days):
            rejected = self.apply(kind, events)
        if kind is Kind.ORDERS:
            since = min([week_of(days.start), *withdrawn["week"].unique()])
            gone = state.weeks.trim(
                np.intersect1d(series, state.weeks.ordered()), since=since, last_week=state.last_week
            )
            rows_gone = state.catalog.series[gone["series"]].with_columns(gone["week"])
            self._withdrawn.append(("weeks", rows_gone))
            self._withdraw_series(np.setdiff1d(gone["series"].to_numpy(), state.history.started(state.complete_weeks)))
        return rejected

    def expire(self) -> None:
        """Drop the series that have died. Call this once the changed rows have been taken."""
        if not self._may_expire:
            return
        self._may_expire, kept = False, alive(self._revised())
        if not kept.all() or self._state.balances.has_unused():
            self._withdraw_series(np.flatnonzero(~kept))
            self._open(self._state.site, self._store.renumbered(kept))
            self._store.touch_all()

    def advance(self, watermark: Watermark) -> Iterator[pl.DataFrame]:
        """Move time on; exhaust the iterator to do so. It yields `balances` rows that become final on the way."""
        return (each for each in self.advance_by_strides(watermark) if isinstance(each, pl.DataFrame))

    def advance_by_strides(self, watermark: Watermark) -> Iterator[pl.DataFrame | Stride]:
        """The same, with a pause before each stride of hours, in which it may be run with those of other engines."""
        state, watermark = self._state, self.watermark.merge(watermark)
        outages = unexplained(watermark.outages, state.rows[Kind.CLOSURES].frame)
        watermark = msgspec.structs.replace(watermark, outages=outages)
        yield from self._close_hours(watermark.balances)
        was_today, was_complete, was_last = state.today, state.complete_weeks, state.last_week
        if watermark.outages != self.watermark.outages:
            self._invalidate(Change.STOCK)
        if self.watermark.weekly and not watermark.weekly:
            state.lost_sales.revise_all()
        state.move_to(watermark)
        state.lost_sales.advance(state.today, watermark.outages)
        if state.today != was_today:
            self._invalidate(Change.NEW_DAY)
        if (complete := state.complete_weeks) != was_complete:
            state.weeks.invalidate(was_complete.stop if was_complete and complete.start == was_complete.start else 0)
            self._invalidate(Change.COMPLETE_WEEK)
        if state.last_week != was_last:
            state.weeks.invalidate(was_last + 1)
            state.promotions.forget(before_week=state.last_week - 2 * KEPT_WEEKS)
            state.receipts.forget(state.last_week)
            self._may_expire = True
        if watermark.first_order and (complete.start, state.last_week) != (was_complete.start, was_last):
            state.lines.advance(complete.start - 1, state.last_week)

    def republish(self, *, from_week: int | None = None) -> None:
        """Have the next takes give every forecast and outlook again, and the weeks from `from_week` on."""
        self._invalidate(Change.REPUBLISH)
        if from_week is not None:
            self._state.weeks.invalidate(from_week)

    def take_withdrawn(self) -> list[tuple[str, pl.DataFrame]]:
        """Pairs of a table and the keys of rows that are no more."""
        withdrawn, self._withdrawn = self._withdrawn, []
        return withdrawn

    def take_balances(self) -> pl.DataFrame:
        return self._state.balances.take_rows()

    def take_weeks(self) -> pl.DataFrame:
        state = self._revised()
        young = state.lines.young()
        kept_from = min(state.complete_weeks.stop - KEPT_WEEKS, state.weeks.first[young].min(initial=NO_WEEK))
        expired = [week for week in state.lines.past_lateness() if week < kept_from]
        rows = state.weeks.take_rows(complete=state.complete_weeks, last_week=state.last_week, young=young)
        state.weeks.forget(expired)
        state.lost_sales.forget(before=max(expired, default=0) + 1)
        return state.catalog.series[rows["series"]].hstack(rows.drop("series"))

    def take_forecasts(self, model: "Forecaster") -> pl.DataFrame:
        """Forecasts from the last complete week, of the SKUs whose inputs changed."""
        return weekly.take(self._revised(), model)

    def take_days(self, model: "Forecaster", count: int = DAILY.horizons) -> pl.DataFrame:
        """Forecasts from the last complete day, of the SKUs whose inputs changed."""
        state = self._revised()
        series = state.dirty.take(Result.PUBLISHED_DAYS, state.forecasts.begun(self.watermark))
        return days.rows(state, model, series, count)

    def take_plan(self, model: "Forecaster", buying: Buying = _USUAL_BUYING) -> Plan:
        """Every row changes when an hour or a day closes; between those, those of SKUs with news but today's sales."""
        view = self.view()
        return view.plan(model, self._state.dirty.take(Result.OUTLOOK, np.arange(view.count)), buying)

    def take_shared(self, model: "Forecaster | None", buying: Buying = _USUAL_BUYING) -> Iterator[pl.DataFrame]:
        """What other items must know. Give a row to `receive` of the engine that has its `sku`, or else of each."""
        return (rows for rows in sharing.take(self._revised(), model, buying) if rows.height)

    def receive(self, rows: pl.DataFrame) -> None:
        sharing.receive(self._state, rows)

    def share(self, model: "Forecaster | None" = None, buying: Buying = _USUAL_BUYING) -> None:
        """Both, for an engine that has every item."""
        while list(map(self.receive, self.take_shared(model, buying))):  # lots go down a chain one link at a time
            pass

    def view(self) -> View:
        """Holds until the next `apply` or `advance`."""
        return View(self._revised())

    def snapshot(self) -> Snapshot:
        """The state, once the changed rows have been taken."""
        state, snapshot = self._revised(), self._store.snapshot()
        state.lost_sales.pack()
        return snapshot

    def _open(self, site: Site, store: StateStore) -> None:
        self._store, self._state = store, Holders(site, store)
        self._invalidate = self._state.dirty.invalidate

    def _admit(self, kind: Kind, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events in selling units, lines and readings with their `series`, and the rejected rows."""
        rejected, catalog = [REJECTED.to_frame()], self._state.catalog
        if INPUTS[kind].counted and events["unit"].count():
            events, fault = in_selling_units(events, catalog.products(events))
            events, unconverted = reject(kind, events, pl.lit(fault.is_not_null()), fault)
            rejected.append(unconverted)
        if kind in (*TIMED, Kind.PURCHASES):
            events = events.hstack([catalog.look_up(events)])
            if self._max_series and events["series"].has_nulls():
                why = catalog.surplus(events, self._max_series)
                events, surplus = reject(kind, events, pl.lit(why.is_not_null()), why)
                rejected.append(surplus)
            found = events.drop_in_place("series")
            events = events.hstack([catalog.number(events, found)]) if kind in TIMED else events
        return events, pl.concat(rejected)

    def _withdraw_series(self, series: Index) -> None:
        tables = (name for name, output in OUTPUTS.items() if output.key == KEY)
        self._withdrawn += [(name, self._state.catalog.series[series]) for name in tables]

    def _apply_tombstones(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        """Each cancels the lines with its id that came before it. Returns the rest of the batch."""
        tombstone, place = pl.col("sku").is_null(), pl.col("index")
        self._enter(kind, self._state.lines.journals[kind].cancel(events.filter(tombstone)["id"]))
        return events.with_row_index().remove(place <= pl.when(tombstone).then(place).max().over("id")).drop("index")

    def _add_lines(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        entries, rejected = self._state.lines.add(kind, events)
        self._enter(kind, entries)
        return rejected

    def _enter(self, kind: Kind, entries: pl.DataFrame) -> None:
        state = self._state
        if entries.is_empty():
            return
        series, past = entries["series"].to_numpy(), entries["day"].to_numpy() < state.today
        if kind is Kind.ORDERS:
            for (week,), own in entries.drop("id", "time", "revision").partition_by("week", as_dict=True).items():
                state.weeks.add(week, own)
                state.lost_sales.add(week, own)
            self._invalidate(Change.COMPLETE_WEEK, series[entries["week"].to_numpy() < state.complete_weeks.stop])
            self._invalidate(Change.PAST_DAY, series[past])
            self._invalidate(Change.BOOKING, series[entries["due"].is_not_null().to_numpy() & ~past])
        else:
            self._invalidate(Change.STOCK, series)

    def _add_readings(self, kind: Kind, events: pl.DataFrame) -> pl.DataFrame:
        balances = self._state.balances
        old = pl.lit(pl.Series(balances.too_old(events)))
        events, rejected = reject(kind, events, old, f"too old: over {STALE_HOURS // 24} days late")
        balances.add(events)
        self._invalidate(Change.STOCK, events["series"].unique().to_numpy())
        return rejected

    def _put_rows(self, kind: Kind, rows: pl.DataFrame) -> pl.DataFrame:
        if kind is Kind.PURCHASES:
            self._state.catalog.number(rows.drop_nulls(KEY))
        if (changed := self._state.rows[kind].put(rows)).height:
            self._invalidate(kind, self._state.catalog.named_by(changed))
        if kind is Kind.WAREHOUSES:
            self._state.balances.place_warehouses()
        return REJECTED.to_frame()

    def _close_hours(self, until: int | None) -> Iterator[pl.DataFrame | Stride]:
        balances, zone = self._state.balances, self._state.site.zone
        was_closed = balances.closed_at
        yield from balances.close(until) if until else ()
        if balances.closed_at != was_closed:
            self._invalidate(Change.NEW_HOUR)
        if (week := week_of(day_of(balances.closed_at, zone))) != week_of(day_of(was_closed, zone)):
            self._state.receipts.forget(week)
            self._may_expire = True

    def _revised(self) -> Holders:
        """With lost sales up to date. Weekly totals do not say when traffic comes, so they have none."""
        for week, series in self._state.lost_sales.revise(stockouts=not self.watermark.weekly):
            self._invalidate(Change.COMPLETE_WEEK if week < self.complete_weeks.stop else Change.PAST_DAY, series)
        return self._state
