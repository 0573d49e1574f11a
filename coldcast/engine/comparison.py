"""How the events of a file stand to those that a shard holds, so that `publish` can tell before it sends them."""

from enum import StrEnum

import numpy as np
import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.time import DAY, HOUR, local_day, wall_times
from coldcast.engine.demand.journal import MICRO, SIGNED
from coldcast.engine.demand.lines import Lines, counted_on
from coldcast.engine.holders import Holders
from coldcast.state.store import StateStore


class Verdict(StrEnum):
    NEW = "new"  # or a later version
    HELD = "held"
    UNCLEAR = "unclear"  # it may correct a line that is held, or add to it
    OUTRANKED = "outranked"  # it differs from what is held under its id, and would lose
    CLOSED = "closed"  # it is not held, and too old to be taken


_VERDICTS = pl.Enum(Verdict)
_CONTENT = ("series", "time", "quantity", "cancelled")


def compare(state: Holders, kind: Kind, events: pl.DataFrame, made_id: pl.Expr) -> pl.Series:
    """A Verdict for each event. They have a `series`, and lines an id. `made_id` says which ids are not their own."""
    events, verdicts = (
        events.with_row_index("place"),
        pl.repeat(Verdict.NEW, events.height, dtype=_VERDICTS, eager=True),
    )
    if kind is Kind.BALANCES:
        found = _old_readings(state, events.filter(state.balances.too_old(events)))
    else:
        old = state.lines.too_old(events)
        found = _lines(state, kind, events.filter(~old), made_id)
        closed = _closed_lines(state, kind, events.filter(old))
        found = {**found, **closed, Verdict.HELD: pl.concat([found[Verdict.HELD], closed[Verdict.HELD]])}
    for verdict, places in found.items():
        verdicts.scatter(places, verdict.value)
    return verdicts


def _lines(state: Holders, kind: Kind, events: pl.DataFrame, made_id: pl.Expr) -> dict[Verdict, pl.Series]:
    """Lines pair up by id. Those left pair up by content, unless both have ids of their own."""
    columns = (*_CONTENT, "id", pl.col("timed").fill_null(True), "revision", (~made_id).fill_null(False).alias("own"))
    held = state.lines.journals[kind].standing().select(columns)
    given = events.with_columns(pl.col("time").dt.epoch("us"), (pl.col("quantity") * MICRO).round())
    given = given.select("place", *columns).filter(pl.col("series").is_in(held["series"].unique().implode()))
    paired = given.join(held, on=("series", "id"), suffix="_held")
    same = ~pl.col("own") | pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_held")) for name in _CONTENT[1:])
    same_revision = pl.col("revision").eq_missing(pl.col("revision_held"))
    earlier, smaller = (pl.col(name) < pl.col(f"{name}_held") for name in ("time", "quantity"))
    below = earlier | (smaller & (pl.col("time") == pl.col("time_held")))
    loses = same_revision & ~pl.col("cancelled") & (pl.col("cancelled_held") | below)
    outranked = paired.filter((loses & ~same).all().over("series", "id"))

    left, left_held = given.join(paired, on="place", how="anti"), held.join(given, on=("series", "id"), how="anti")
    alike = [paired.filter(same & same_revision)["place"]]
    for own, own_held in ((False, False), (False, True), (True, False)):
        ours, theirs = (each.with_columns(nth=_nth(side)) for each, side in ((left, own), (left_held, own_held)))
        key = (*_CONTENT, "nth")
        alike.append(ours.join(theirs, on=key, how="semi")["place"])
        left, left_held = ours.join(theirs, on=key, how="anti"), theirs.join(ours, on=key, how="anti")
    left, left_held = _within(left, held), _within(left_held.filter(~pl.col("cancelled")), given)
    rivals = left_held.group_by("series").agg(all_own=pl.col("own").all())
    unclear = left.join(rivals, on="series").remove(pl.col("own") & pl.col("all_own"))
    return {Verdict.HELD: pl.concat(alike), Verdict.OUTRANKED: outranked["place"], Verdict.UNCLEAR: unclear["place"]}


def _nth(own: bool) -> pl.Expr:
    """Numbers equal lines, among those that have ids of their own or those that have not."""
    return pl.when(pl.col("own") == own).then(pl.int_range(pl.len()).over(*_CONTENT, "own"))


def _within(lines: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The lines in the span that the others cover for their series. A line with only a date covers its day."""
    until = pl.col("time") + pl.when("timed").then(1).otherwise(DAY - HOUR)  # a day may have only 23 hours
    spans = others.group_by("series").agg(start=pl.col("time").min(), end=until.max())
    return lines.join(spans, on="series").filter(until > pl.col("start"), pl.col("time") < pl.col("end"))


def _closed_lines(state: Holders, kind: Kind, events: pl.DataFrame) -> dict[Verdict, pl.Series]:
    """Of closed weeks only the days' totals are left to compare. Receipts that old no longer date any stock."""
    if kind is Kind.RECEIPTS or events.is_empty():
        return {Verdict.HELD: events["place"]}
    zone = state.site.zone
    entries, _ = Lines(zone, state.weeks, 0, StateStore()).add(kind, events.drop("place"))
    days = entries.group_by("series", "day").agg(net=SIGNED.sum())
    held = pl.Series(state.weeks.net(days["series"].to_numpy(), days["day"].to_numpy()), nan_to_null=True)
    # An export may begin within a day.
    partly = (pl.col("day") == pl.col("day").min()) & (pl.col("net") < held)
    differing = days.filter(((pl.col("net") - held).abs() > 0.5) & ~partly)
    dated = events.select("place", "series", day=counted_on(events, zone))
    found = (dated.join(differing, on=("series", "day"), how=how)["place"] for how in ("anti", "semi"))
    return dict(zip((Verdict.HELD, Verdict.CLOSED), found, strict=True))


def _old_readings(state: Holders, events: pl.DataFrame) -> dict[Verdict, pl.Series]:
    """Of old hours it is known only whether they were read."""
    if events.is_empty():
        return {}
    hours = (wall_times(events["time"].dt.epoch("us").to_numpy(), state.site.zone) - 1) // HOUR
    kept = events.select(local_day(state.site.zone) > state.weeks.forgotten_until).to_series().to_numpy()
    unknown = kept & ~state.lost_sales.was_read(events["series"].to_numpy(), hours)
    return {
        Verdict.HELD: events["place"].filter(np.logical_not(unknown)),
        Verdict.CLOSED: events["place"].filter(unknown),
    }
