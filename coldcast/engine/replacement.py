"""Takes back what a replacement is the truth for, so that its own events can then be applied as new."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import Kind
from coldcast.domain.replacement import Scope
from coldcast.domain.time import HOUR, day_of, days_of, wall_times, week_of
from coldcast.engine.holders import Holders


def series_in(state: Holders, scope: Scope) -> Index:
    return state.catalog.series.select(scope.has_warehouse().arg_true()).to_series().to_numpy()


def days_in(state: Holders, scope: Scope) -> range:
    return range(day_of(scope.start, state.site.zone), day_of(scope.end - 1, state.site.zone) + 1)


def local_hours(state: Holders, scope: Scope, kind: Kind) -> range:
    """Those that lie wholly in the scope, or for readings those that any of them may be in. Hour h is (h, h + 1]."""
    start, last = (int(wall_times(np.array([each]), state.site.zone)[0]) for each in (scope.start, scope.end - 1))
    if kind is Kind.ORDERS:
        return range(-(-start // HOUR), (last + 1) // HOUR)
    return range((start - 1) // HOUR, (last - 1) // HOUR + 1)


def withdraw_lines(state: Holders, kind: Kind, scope: Scope, events: pl.DataFrame) -> pl.DataFrame:
    """Also those with the ids of the events, wherever they lie. Returns the journal's entries that take them back."""
    named = pl.DataFrame([state.catalog.look_up(events), events["id"]]).drop_nulls().to_struct().implode()
    own = pl.col("series").is_in(pl.Series(series_in(state, scope), dtype=pl.UInt32).implode())
    inside = (own & scope.has_time(pl.col("time"))) | pl.struct("series", "id").is_in(named)
    return state.lines.journals[kind].withdraw(inside)


def empty_closed_days(state: Holders, scope: Scope) -> None:
    """The journal has forgotten their lines, so they go as whole days."""
    series, days = np.intersect1d(series_in(state, scope), state.lines.established()), days_in(state, scope)
    for week in state.lines.past_lateness() if len(series) else ():
        if week_of(days.start) <= week <= week_of(days[-1]):
            inside = np.isin(days_of(range(week, week + 1))[0], days)
            state.lost_sales.shrink(series, week, state.weeks.empty(series, week, inside))


def plans_in(state: Holders, kind: Kind, scope: Scope) -> pl.Expr:
    """A list of open purchases has no span. The other plans lie where they start."""
    if kind is Kind.PURCHASES:
        return scope.has_warehouse() & pl.col("sku").is_not_null()
    days = days_in(state, scope)
    return scope.has_warehouse() & pl.col("start").cast(pl.Int32).is_between(days.start, days.stop, closed="left")
