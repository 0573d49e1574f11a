"""The rules that need a whole table: what no single row can show."""

import shlex
from collections import Counter
from collections.abc import Collection
from functools import partial

import polars as pl

from coldcast.domain import strays
from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import DEFAULT_WAREHOUSE, INPUTS, TIMED, Shape
from coldcast.domain.settings import Site
from coldcast.reading.blocks import as_text, rejections
from coldcast.reading.layout import Layout
from coldcast.reading.profile import holds, load, matches
from coldcast.reading.report import ReadReport
from coldcast.reading.rules import pallets
from coldcast.reading.rules.each_row import UNKNOWN
from coldcast.reading.values.cells import per_value, word
from coldcast.reading.values.times import instants

_SAMPLE_ROWS = 200_000  # a habit of the whole table shows in its first rows
_ROUNDING = 1e-3  # relative; a report rounds its rows and its totals apart
_LEVELS = 3  # of totals in one report
_KEPT_PER_SKIPPED = 4  # even in a full count a bin is emptied and filled again now and then
_MANY = 20  # rows; fewer may be corrections


def check(report: ReadReport, site: Site, *, named: Collection[str]) -> None:
    """`named` are the fields whose columns the user chose, which are then not doubted."""
    if reasons := sorted({reason for reason in report.rejected["reason"] if UNKNOWN in reason}):
        # However few its rows, such a word may stand for most of the quantity.
        others = ", ".join(reason.partition(UNKNOWN)[0].strip() for reason in reasons[1:_MANY])
        raise ColdcastError(f"the {reasons[0]}" + (f"; likewise for the {others}" if others else ""))
    if report.events.is_empty() or not (layout := report.layout):
        return
    if INPUTS[report.kind].merged:  # such a row needs only its name, so a total or a rule of dashes would pass for one
        names = report.events[INPUTS[report.kind].required[0]]
        _pass_over(report, per_value(names, partial(matches, r"(@total)?\W*"), pl.Boolean), "totals row")
    if report.kind not in TIMED:
        return
    _refuse_swapped_dates(report, site)
    _reject_lone_times(report)
    _pass_over_dated_totals(report)
    if report.blank_warehouses and (report.events["warehouse"] == DEFAULT_WAREHOUSE).any():
        report.notes.append(f"rows with no warehouse are counted at {DEFAULT_WAREHOUSE!r}")
    if INPUTS[report.kind].shape is Shape.READINGS:
        _join_balances(report, layout, doubted="location" not in named)
        _mark_full_counts(report)
    else:
        _restore_dates(report, site)
        _move_weeks(report, layout, site)
        _check_repeated_ids(report, named="id" in named)


def count_series(events: pl.DataFrame) -> pl.DataFrame:
    """The rows of each warehouse and item, in `len`. One pass over the events serves every question about codes."""
    codes = [field for field in ("warehouse", "sku") if field in events]
    return events.lazy().group_by(codes).len().collect(engine="streaming")


def local_days(times: pl.Series, site: Site) -> pl.Series:
    return times.unique().dt.convert_time_zone(site.time_zone).dt.date().unique().sort()


def _refuse_swapped_dates(report: ReadReport, site: Site) -> None:
    """A spreadsheet set to the other order converts 03/04/2026 wrongly, and leaves 13/04/2026 as text."""
    texts = set(pl.Series(sorted(report.conventions.times.spelled_days()), dtype=pl.Date))
    days = set(local_days(report.events["time"], site)) if texts and all(day.day > 12 for day in texts) else set()
    texts, converted = texts & days, days - texts
    if texts and converted and all(day.day <= 12 for day in converted):
        as_read, swapped = texts | converted, texts | {day.replace(month=day.day, day=day.month) for day in converted}
        if max(swapped) - min(swapped) < max(as_read) - min(as_read):
            raise ColdcastError(
                "a spreadsheet seems to have swapped day and month in the dates up to the 12th; "
                "export it again, or give --date-order to take the dates as they are"
            )


def _reject_lone_times(report: ReadReport) -> None:
    events, day = report.events, pl.col("time").dt.date()
    if events.select(pl.col("time").max() - pl.col("time").min()).item().days < strays.FAR_DAYS:
        return
    is_lone = day.is_in(strays.lone_days(events.group_by(day=day).len()).implode())
    faulty = events.filter(is_lone).select("row", "time", "warehouse", "sku", "quantity")
    faulty = faulty.with_columns(fault=pl.lit(strays.REASON))
    report.rejected = pl.concat([report.rejected, rejections(as_text(faulty), report.source)]).sort("row")
    report.events = events.filter(~is_lone)


def _pass_over(report: ReadReport, rows: pl.Series, why: str) -> None:
    report.events = report.events.filter(~rows)
    report.passed += Counter({why: int(rows.sum())})


def _pass_over_dated_totals(report: ReadReport) -> None:
    """An item may be called Total. It is a totals row if it adds up to the others, at most times or over all."""
    said, quantity = report.conventions.words, pl.col("quantity")
    for field in (field for field in ("sku", "warehouse", "location") if field in report.events):
        codes = report.events[field].unique().drop_nulls().sort().to_list()
        named = [code for code in codes if holds("@total|^@all$", code) and said.get(word(code)) != "count"]
        if not 0 < len(named) < len(codes):
            continue
        is_total = pl.col(field).is_in(named).fill_null(False)
        parts = {"total": quantity.filter(is_total).sum(), "once": quantity.filter(~is_total).sum()}
        by_time, overall = report.events.group_by("time").agg(**parts).remove(total=0), report.events.select(**parts)
        # Subtotals and the grand total each add up to the rest once.
        levels = range(1, min(len(named), _LEVELS) + 1)
        fits = pl.any_horizontal(pl.col("total").is_close(pl.col("once") * each, rel_tol=_ROUNDING) for each in levels)
        exact = next((code for code in named if matches(r"@total\W*|@all", code)), None)
        if word(exact) in said or any(sums.select(fits.sum() * 2 > pl.len()).item() for sums in (by_time, overall)):
            _pass_over(report, report.events.select(is_total).to_series(), "totals row")
        elif exact and overall["total"].item() * 2 > overall["once"].item():
            options = " or ".join(shlex.quote(f"{exact}={rule}") for rule in ("skip", "count"))
            raise ColdcastError(f"the {field} {exact!r} is large, but not the sum of the others; give --word {options}")


def _mark_full_counts(report: ReadReport) -> None:
    """A full count lists a bin each time until it is empty. A feed of single bins passes over some that hold stock."""
    events, item = report.events, ["warehouse", "sku"]
    if events["full_count"].count() or not (events["location"].count() or events["lot"].count()):
        return
    place, step, quantity = pl.struct("location", "lot"), pl.col("time").rank("dense").over(item), pl.col("quantity")
    bins = events.head(_SAMPLE_ROWS).filter(place.n_unique().over(item) > 1).sort("time")
    bins = bins.with_columns(step=step.cast(pl.Int64), together=pl.len().over(*item, "time") > 1)
    gap, before = (each.over(*item, place) for each in (pl.col("step").diff(), quantity.shift()))
    kept, skipped = bins.select(
        kept=((gap == 1) & (before > 0) & ((quantity == before) | pl.col("together"))).sum(),
        skipped=((gap > 1) & (before > 0)).sum(),
    ).row(0)
    if kept > _KEPT_PER_SKIPPED * skipped or skipped > kept:
        report.events = events.with_columns(full_count=kept > skipped)


def _join_balances(report: ReadReport, layout: Layout, *, doubted: bool) -> None:
    """Those at one instant and place are a lot's pallets, which add up, or a ledger's entries, of which the last holds.

    Many such, beside a column that is not read, are places that no field tells apart.
    """
    events, hashes = report.events, pallets.places(report.events)
    if hashes.n_unique() == events.height:
        return
    all_read = "warehouse" in layout.columns and len(layout.names) == len(set(layout.columns.values()))
    if doubted and not (all_read or "ledger" in layout.traits or load(layout.profile).detect):
        several = (
            events.head(_SAMPLE_ROWS)
            .group_by(hashes.head(_SAMPLE_ROWS))
            .agg(pl.col("quantity").n_unique() > 1)["quantity"]
        )
        if several.sum() > min(len(several) / 2, max(len(several) / 10, _MANY)):
            raise ColdcastError(
                "many items have several balances at one time and place; give --column warehouse=NAME for sites, "
                "--column location=NAME to add up bins or pallets, --column time=NAME for a time of day, "
                "or --column location= to keep the last"
            )
    if "ledger" not in layout.traits and (doubted or "location" in layout.columns):
        report.events = events = pallets.added(events, hashes)
    newest_first = events.select(pl.col("time").to_physical().diff().over("warehouse", "sku").sign().sum() < 0).item()
    holding = hashes.is_first_distinct() if newest_first else hashes.is_last_distinct()
    _pass_over(report, ~holding, "another balance has its time and place")


def _check_repeated_ids(report: ReadReport, *, named: bool) -> None:
    """The engine keeps one row of a line, so an order's number or an item's own id would leave one sale of many."""
    lines = report.events.head(_SAMPLE_ROWS).filter(pl.col("id").is_not_null(), ~pl.col("cancelled"))
    line = [*INPUTS[report.kind].key, "revision"]
    once = lines.n_unique(line)
    if lines.height == once:
        return
    if not named and lines.n_unique([*line, pl.col("time").dt.date()]) > max(2 * once, once + _MANY):
        raise ColdcastError(
            "the same id comes back on many days, so it seems to name no single line; "
            "give --column id= to count every row, or --column id=NAME to count each id once"
        )
    report.notes.append("rows that repeat a line's id count once; if the column is no line id, give --column id=")


def _restore_dates(report: ReadReport, site: Site) -> None:
    """Where every time is midnight it means the day, also in UTC, which in the Americas is the evening before."""
    events = report.events
    if report.conventions.times.all_utc_midnights and events["timed"].any() and site.time_zone != "UTC":
        days = instants(events["time"].dt.replace_time_zone(None), site.time_zone)
        report.events = events.with_columns(time=days.zip_with(events["timed"], events["time"]), timed=False)
        report.notes.append("the times are all midnight in UTC, so they are read as dates")
    midnight = pl.col("time").dt.convert_time_zone(site.time_zone).dt.time() == pl.time(0)
    if all(part.select((midnight | ~pl.col("timed")).all()).item() for part in (events.head(100), events)):
        report.events = report.events.with_columns(timed=False)


def _move_weeks(report: ReadReport, layout: Layout, site: Site) -> None:
    """A week that starts or ends on another weekday counts toward the Monday's week that holds most of its days."""
    local = pl.col("time").dt.convert_time_zone(site.time_zone)
    weekday = local.dt.weekday()
    starts, ends = pl.when(weekday > 4).then(8 - weekday), pl.when(weekday < 4).then(-weekday)
    shift = starts if "week_start" in layout.traits else ends if "week_end" in layout.traits else None
    if shift is not None and not report.events["timed"].any() and report.events.select(shift.count()).item():
        moved = local.dt.offset_by(pl.format("{}d", shift.fill_null(0))).dt.convert_time_zone("UTC")
        report.events = report.events.with_columns(moved)
        report.notes.append("each week counts toward the week from Monday to Sunday that holds most of its days")
