"""The rules that hold between the files of one run."""

from collections import Counter
from collections.abc import Iterator
from typing import NoReturn

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events
from coldcast.domain.inputs import CASE, DEFAULT_WAREHOUSE, INPUTS, TIMED, Kind
from coldcast.domain.settings import Grain, Site
from coldcast.domain.warehouses import commonest_first, identity, respelled, respellings, usual_spellings
from coldcast.reading.formats.workbook import named_sheets
from coldcast.reading.layout import ColumnMapper, key
from coldcast.reading.limits import MAX_SERIES
from coldcast.reading.options import Reading
from coldcast.reading.report import ReadReport, commonest, printable
from coldcast.reading.rules.whole_table import count_series, local_days
from coldcast.reading.values.cells import folded

_FEW_REJECTED, _MAX_REJECTED_SHARE = 20, 0.05  # above both, the fault is in how the file is read, not in its rows
_CONVERTED = (Kind.BALANCES, Kind.RECEIPTS, Kind.PURCHASES)
_MIN_WEEKS = 3  # two dates may share a weekday by chance

SeriesCounts = dict[Kind, pl.DataFrame]  # from `count_series`, for the kinds that have events


def place_stock(reports: list[ReadReport], reading: Reading) -> None:
    """Stock with no warehouse is where the orders are. Its `Location` is a bin, unless the orders know that place."""
    site = (place := pl.col("location").cast(pl.String)).str.split("/").list.first()  # WH/Stock/Shelf 1 is a bin of WH
    for report in (each for each in reports if each.kind in _CONVERTED and each.events.height):
        events, given = report.events, ColumnMapper(report.kind, reading).constants
        if "warehouse" in given or (report.layout and "warehouse" in report.layout.columns):
            continue
        sites = {name for each in reports if each.kind is Kind.ORDERS for name in each.events["warehouse"].unique()}
        named = events.select(site.unique().drop_nulls()).to_series() if "location" in events else ()
        if not set(map(identity, named)).isdisjoint(map(identity, sites)):
            sited = {"warehouse": site.fill_null(DEFAULT_WAREHOUSE), "location": pl.when(site != place).then(place)}
            report.events = events.with_columns(**sited).cast(events.schema)
            report.notes.append("its locations are read as warehouses, as the orders name them")
        elif len(sites) > 1 and DEFAULT_WAREHOUSE not in sites:
            advice = f"give --column warehouse=NAME, or --constant {report.kind}.warehouse=NAME if all are at one"
            _refuse(f"{report.source}: no column is known as the warehouse, and the orders have several; {advice}.")
        elif len(sites) == 1:
            report.events = respelled(events, {DEFAULT_WAREHOUSE: min(sites)})


def check_events(events: Events) -> list[str]:
    """Respells names in place, and returns notes for the summary."""
    series = {kind: count_series(frame) for kind, frame in events.items() if frame.height}
    notes = [note for at in ("warehouse", "supplier", "category") for note in _merge_spellings(at, events, series)]
    _check_limits(events, series)
    return [*notes, *_twin_items(series), *_unmatched(series)]


def check_units(reports: list[ReadReport], events: Events) -> None:
    """An item has one unit. Only cases of stock, receipts and purchases are converted, by the case size."""
    found: dict[str | None, dict[str | None, ReadReport]] = {}
    for report in sorted(reports, key=lambda each: each.kind not in _CONVERTED):
        for sku, unit in sorted(report.units):
            found.setdefault(sku, {})[unit] = report
    sized = set(events[Kind.PRODUCTS].drop_nulls("case_size")["sku"])
    for sku, units in found.items():
        converts = CASE in units and units[CASE].kind in _CONVERTED
        if len(units) > 1 + (converts and sku in sized):
            both = " and ".join(f"{unit!r} ({report.source})" for unit, report in list(units.items())[:3])
            fix = "give its case_size in --products" if converts and len(units) == 2 else "convert one of them"
            _refuse(f"The item {sku!r} comes in {both}; {fix}, or give --column unit= to take them as one unit.")
    sold_by_case = [sku for sku, units in found.items() if CASE in units and units[CASE].kind is Kind.ORDERS]
    for kind in _CONVERTED if sold_by_case else ():
        events[kind] = events[kind].with_columns(pl.when(~pl.col("sku").is_in(sold_by_case)).then("unit"))


def _refuse(message: str) -> NoReturn:
    raise ColdcastError(printable(message))


def check_names(reports: list[ReadReport], reading: Reading) -> None:
    """A file that lacks a named column falls back on the usual names, so a name that no file has is a slip."""
    columns = {key(name) for each in reports if each.layout for name in each.layout.names}
    for report in reports:
        for field, name in ColumnMapper(report.kind, reading).named.items():
            if name and report.layout and key(name) not in columns:
                _refuse(f"No input has the column {name!r} that --column names as the {field}.")
        for found, name in named_sheets(reading.sheet, report.kind).items():
            if found not in {key(each.sheet) for each in reports if each.sheet}:
                _refuse(f"No input has the sheet {name!r} that --sheet names.")


def check_rejections(reports: list[ReadReport]) -> None:
    """Of the run, of each timed kind and of each file, so that a large good file cannot hide a bad one."""
    kinds = [[each for each in reports if each.kind is kind] for kind in TIMED]
    for group in (*([each] for each in reports), *kinds, reports):
        taken, rejected = sum(each.events.height for each in group), sum(each.rejected.height for each in group)
        everything = rejected and not taken and (group is reports or group in kinds)
        if everything or (rejected > max(_FEW_REJECTED, _MAX_REJECTED_SHARE * (taken + rejected))):
            worst = max(group, key=lambda each: each.rejected.height)
            reason = Counter(worst.rejected["reason"]).most_common(1)[0][0]
            _, row, _, content = worst.rejected.filter(pl.col("reason") == reason).row(0)
            example = f"{worst.source}, row {row}, {content[:200]}: {reason}"
            example += f"; give --column {reason.split()[0]}=NAME" * reason.endswith("is missing")
            _refuse(f"{rejected:,} of {taken + rejected:,} rows were rejected, too many; most as in {example}.")
    for each in reports:
        others = Counter({what: count for what, count in each.passed.items() if what.startswith("not ")})
        if others and not any(other.events.height for other in reports if other.kind is each.kind):
            advice = "give --word WORD=count for each kind or status that counts, or a profile of your own"
            _refuse(f"{each.source}: every row was passed over ({commonest(others)}); {advice}.")


def _merge_spellings(field: str, events: Events, series: SeriesCounts) -> list[str]:
    counts: Counter[str] = Counter()
    for kind in (kind for kind in series if field in events[kind]):
        rows = series[kind] if field in series[kind] else events[kind].with_columns(len=1)
        counts.update(dict(rows.drop_nulls(field).group_by(field).agg(pl.sum("len")).iter_rows()))
    changes = respellings(counts, usual_spellings(commonest_first(counts)))
    for kind in series if changes else ():
        events[kind] = respelled(events[kind], changes, field)
        series[kind] = count_series(events[kind])
    return [f"the {field} {name!r} is read as {changes[name]!r}" for name in sorted(changes)[:5]]


def _check_limits(events: Events, series: SeriesCounts) -> None:
    for kind in (kind for kind in TIMED if kind in series):
        if (count := series[kind].height) > MAX_SERIES:
            _refuse(f"The {kind} hold {count:,} series and the limit is {MAX_SERIES:,}; split them by item.")
        first, last = events[kind].select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
        if (last - first).days > (years := INPUTS[kind].max_years) * 366:
            _refuse(f"The {kind} run from {first:%Y} to {last:%Y} and the limit is {years} years.")


def _twin_items(series: SeriesCounts) -> Iterator[str]:
    usual: dict[str, str] = {}
    skus = sorted({sku for kind in series.keys() & TIMED for sku in series[kind]["sku"].unique()})
    for sku in [sku for sku in skus if usual.setdefault(folded(sku), sku) != sku][:1]:
        yield f"items that differ only by case, such as {usual[folded(sku)]!r} and {sku!r}, are kept apart"


def _unmatched(series: SeriesCounts) -> Iterator[str]:
    """Inputs that name things otherwise than the orders do would have no effect, and nothing else would say why."""
    for field in ("warehouse", "sku"):
        codes = {kind: set(frame[field].unique().drop_nulls()) for kind, frame in series.items() if field in frame}
        for kind, own in codes.items():
            if own and Kind.ORDERS in codes and own.isdisjoint(codes[Kind.ORDERS]):
                examples = f"{min(own)!r} against {min(codes[Kind.ORDERS])!r}"
                yield f"the {kind} share no {field} with the orders ({examples}), so they are not joined to them"


def is_weekly(orders: pl.DataFrame, site: Site) -> bool:
    if site.grain != Grain.AUTO or orders["timed"].any():
        return site.grain == Grain.WEEK
    days = local_days(orders["time"], site)
    if len(days) < _MIN_WEEKS:
        return False
    if (days.dt.day() == 1).all() or (days == days.dt.month_end()).all():
        _refuse("The orders have one date a month, so no week can be told; if they are lines, give --grain lines.")
    return days.dt.weekday().n_unique() == 1
