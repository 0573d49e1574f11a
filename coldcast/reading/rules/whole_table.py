"""The rules that need a whole table: what no single row can show."""

import math
import re
from collections.abc import Collection
from datetime import timedelta

import polars as pl

from coldcast.domain import strays
from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import DEFAULT_WAREHOUSE, INPUTS, TIMED, Shape
from coldcast.domain.settings import Site
from coldcast.reading.blocks import as_text, rejections
from coldcast.reading.profile import load
from coldcast.reading.report import ReadReport, printable
from coldcast.reading.rules.clutter import TOTAL
from coldcast.reading.rules.each_row import UNKNOWN
from coldcast.reading.values.cells import folded
from coldcast.reading.values.times import instants

_SAMPLE_ROWS = 200_000  # a habit of the whole table shows in its first rows
_ROUNDING = 1e-3  # relative; a report rounds its rows and its totals apart
_WEEK_START = r"week.?(start|begin|commenc)"
_PART = ("location", "lot", "expires", "blocked", "unit")  # of an item's stock
_LEVELS = 3  # of totals in one report
_KEPT_PER_SKIPPED = 4  # even in a full count a bin is emptied and filled again now and then
_MANY = 20  # rows; fewer may be corrections


def check(report: ReadReport, site: Site, *, named: Collection[str]) -> None:
    """`named` are the fields whose columns the user chose, which are then not doubted."""
    if report.kind not in TIMED or report.events.is_empty():
        return
    _refuse_swapped_dates(report, site)
    _reject_lone_times(report)
    _pass_over_dated_totals(report)
    _note_assumptions(report)
    if INPUTS[report.kind].shape is Shape.READINGS:
        _mark_full_counts(report)
        _refuse_unnamed_warehouses(report)
        if "location" not in named:
            _refuse_unnamed_bins(report)
    else:
        _restore_dates(report, site)
        _mark_daily_totals(report, site)
        _move_weekend_starts(report, site)
        _check_repeated_ids(report, named="id" in named)


def refuse_unknown_words(report: ReadReport) -> None:
    """However few its rows, a word that is not known may stand for most of the quantity."""
    if reasons := sorted({reason for reason in report.rejected["reason"] if UNKNOWN in reason}):
        others = ", ".join(reason.partition(UNKNOWN)[0].strip() for reason in reasons[1:_MANY])
        raise ColdcastError(printable(f"the {reasons[0]}" + (f", and so for {others}" if others else "")))


def count_series(events: pl.DataFrame) -> pl.DataFrame:
    """The rows of each warehouse and item, in `len`. One pass over the events serves every question about codes."""
    codes = [field for field in ("warehouse", "sku") if field in events]
    return events.lazy().group_by(codes).len().collect(engine="streaming")


def local_days(times: pl.Series, site: Site) -> pl.Series:
    return times.unique().dt.convert_time_zone(site.time_zone).dt.date().unique().sort()


def _refuse_swapped_dates(report: ReadReport, site: Site) -> None:
    """A spreadsheet set to the other order converts 03/04/2026 wrongly, and leaves 13/04/2026 as text."""
    texts = set(pl.Series(sorted(report.conventions.times.spelled_days()), dtype=pl.Date))
    if not texts or any(day.day <= 12 for day in texts):
        return
    converted = set(local_days(report.events["time"], site)) - texts
    if converted and all(day.day <= 12 for day in converted):
        as_read, swapped = texts | converted, texts | {day.replace(month=day.day, day=day.month) for day in converted}
        if max(swapped) - min(swapped) < max(as_read) - min(as_read):
            raise ColdcastError(
                "a spreadsheet seems to have swapped day and month in the dates up to the 12th; "
                "export it again, or give --date-order to take the dates as they are"
            )


def _reject_lone_times(report: ReadReport) -> None:
    events = report.events
    if events.select(pl.col("time").max() - pl.col("time").min()).item() < timedelta(days=strays.FAR_DAYS):
        return
    day = pl.col("time").dt.date()
    lone = strays.lone_days(events.group_by(day=day).len())
    if lone.is_empty():
        return
    is_lone = day.is_in(lone.implode())
    faulty = events.filter(is_lone).select("row", "time", "warehouse", "sku", "quantity")
    faulty = faulty.with_columns(fault=pl.lit(strays.REASON))
    report.rejected = pl.concat([report.rejected, rejections(as_text(faulty), report.source)]).sort("row")
    report.events = events.filter(~is_lone)


def _pass_over_dated_totals(report: ReadReport) -> None:
    """An item may be called Total. It is a totals row only if its rows add up to all the others."""
    series = count_series(report.events)
    for field in ("sku", "warehouse"):
        events = report.events
        named = [code for code in series[field].unique().sort() if re.search(TOTAL, folded(code))]
        if named:
            is_total = events[field].is_in(named)
            # Subtotals and the grand total each add up to the rest once.
            total = float(events["quantity"].filter(is_total).sum())
            once = float(events["quantity"].sum()) - total
            times = range(1, min(len(named), _LEVELS) + 1)
            if not is_total.all() and any(math.isclose(total, each * once, rel_tol=_ROUNDING) for each in times):
                report.events = events.filter(~is_total)
                report.passed["totals row"] += int(is_total.sum())
            elif exact := [code for code in named if re.fullmatch(rf"({TOTAL})\W*", folded(code))]:
                report.notes.append(f"the {field} {exact[0]!r} is not the sum of the others, so it is read as a code")


def _note_assumptions(report: ReadReport) -> None:
    if report.blank_warehouses and (report.events["warehouse"] == DEFAULT_WAREHOUSE).any():
        report.notes.append(f"rows with no warehouse are counted at {DEFAULT_WAREHOUSE!r}")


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


def _refuse_unnamed_warehouses(report: ReadReport) -> None:
    """Balances of several places, taken for one place's, would overwrite each other."""
    if report.layout and "warehouse" not in report.layout.columns:
        sample = report.events.head(_SAMPLE_ROWS)
        readings = sample.group_by("time", "sku", *_PART).agg(pl.col("quantity").n_unique())
        if sample["warehouse"][0] == DEFAULT_WAREHOUSE and (readings["quantity"] > 1).sum() * 2 > readings.height:
            raise ColdcastError(
                "most items have several balances at one time, and no column is known as the warehouse or bin; "
                "give --column warehouse=NAME or --column location=NAME"
            )


def _refuse_unnamed_bins(report: ReadReport) -> None:
    """Likewise those of several pallets or hours, which a column that is not read tells apart. Ledgers may repeat."""
    layout = report.layout
    if layout and len(layout.names) > len(set(layout.columns.values())) and not load(layout.profile).detect:
        readings = report.events.head(_SAMPLE_ROWS).group_by("time", "warehouse", "sku", *_PART)
        several = readings.agg(pl.col("quantity").n_unique() > 1)["quantity"]
        if several.sum() > min(len(several) / 2, max(len(several) / 10, _MANY)):
            raise ColdcastError(
                "many items have several balances at one time and place; give --column location=NAME to add up "
                "bins, pallets or lots, --column time=NAME for a time of day, or --column location= to keep the largest"
            )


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
    report.notes.append(
        "some rows repeat a line's id, and each line counts once; if the column is no line id, give --column id="
    )


def _restore_dates(report: ReadReport, site: Site) -> None:
    """Exports write a date as its midnight in UTC, which in the Americas is the evening before."""
    events = report.events
    if report.conventions.times.all_utc_midnights and events["timed"].any() and site.time_zone != "UTC":
        days = instants(events["time"].dt.replace_time_zone(None), site.time_zone)
        report.events = events.with_columns(time=days.zip_with(events["timed"], events["time"]), timed=False)
        report.notes.append("the times are all midnight in UTC, so they are read as dates")


def _mark_daily_totals(report: ReadReport, site: Site) -> None:
    """Where every time is midnight, midnight means only the day."""
    midnight = pl.col("time").dt.convert_time_zone(site.time_zone).dt.time() == pl.time(0)
    events = report.events
    if all(part.select((midnight | ~pl.col("timed")).all()).item() for part in (events.head(100), events)):
        report.events = events.with_columns(timed=False)


def _move_weekend_starts(report: ReadReport, site: Site) -> None:
    """A week that starts on a Saturday or Sunday lies mostly in the next Monday's."""
    layout, events = report.layout, report.events
    if layout and layout.time_is_headed(_WEEK_START) and not events["timed"].any():
        weekdays = local_days(events["time"], site).dt.weekday().unique().to_list()
        if weekdays in ([6], [7]):
            monday = pl.col("time").dt.convert_time_zone(site.time_zone).dt.offset_by(f"{8 - weekdays[0]}d")
            report.events = events.with_columns(monday.dt.convert_time_zone("UTC"))
            report.notes.append("weeks that start at a weekend count toward the next Monday's")
