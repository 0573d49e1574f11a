"""All the input files of one run, and the rules that hold between them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from pathlib import Path

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import REJECTED, SCHEMAS, Events, Kind
from coldcast.domain.settings import Grain, Site
from coldcast.reading.account import Account, commonest, printable
from coldcast.reading.cells import folded
from coldcast.reading.file import read_file
from coldcast.reading.layout import Finder, key
from coldcast.reading.limits import MAX_SERIES, MAX_YEARS
from coldcast.reading.options import Reading
from coldcast.reading.overlap import distinct_files, settle_overlap
from coldcast.reading.profile import TIMED
from coldcast.reading.typed import named_sheets
from coldcast.reading.whole import local_days

Paths = Mapping[Kind, Sequence[Path]]


@dataclass(frozen=True)
class Inputs:
    events: Events
    rejected: pl.DataFrame
    weekly: bool
    summary: list[str]


def read_inputs(paths: Paths, site: Site, reading: Reading, *, now: datetime) -> Inputs:
    return combine(*read_accounts(paths, site, reading, now=now), site, reading)


def read_accounts(paths: Paths, site: Site, reading: Reading, *, now: datetime) -> tuple[list[Account], list[str]]:
    """Each table on its own, and a note for each file that was left out as a copy."""
    accounts, notes = [], []
    for kind in Kind:
        distinct, copies = distinct_files(paths.get(kind) or ())
        accounts += [account for path in distinct for account in read_file(path, kind, site, reading, now=now)]
        notes += [f"{copy} is the same as {first}, so it is read once" for copy, first in copies]
    return accounts, notes


def combine(accounts: list[Account], notes: list[str], site: Site, reading: Reading) -> Inputs:
    _check_named_columns(accounts, reading)
    _check_named_sheets(accounts, reading)
    _check_rejections(accounts)
    for first, second in combinations(accounts, 2):
        if first.kind is second.kind and "id" in first.events:
            settle_overlap(first, second, reading.overlap)
    events = {
        kind: pl.concat([SCHEMAS[kind].to_frame(), *(each.events for each in accounts if each.kind is kind)])
        for kind in Kind
    }
    notes = [*notes, *_merge_warehouses(events), *_check_series(events), *_unmatched(events)]
    weekly = _is_weekly(events[Kind.ORDERS], site)
    if weekly and site.grain == Grain.AUTO:
        notes.append("the orders are all dated on one weekday, so they are read as weekly totals")
    rejected = pl.concat([REJECTED.to_frame(), *(each.rejected for each in accounts)])
    return Inputs(
        events, rejected, weekly, [*(line for each in accounts for line in each.summary()), *map(printable, notes)]
    )


def _check_named_columns(accounts: list[Account], reading: Reading) -> None:
    """A file that lacks a named column falls back on the usual names, so a name that no file has is a slip."""
    named, found = set(), set()
    for account in (each for each in accounts if each.layout):
        pairs = {pair for pair in Finder(account.kind, reading).named.items() if pair[1]}
        names = {key(name) for name in account.layout.names}  # type: ignore[union-attr]
        named |= pairs
        found |= {(field, name) for field, name in pairs if key(name) in names}
    if missing := sorted(named - found):
        raise ColdcastError(f"No input has the column {missing[0][1]!r} that --column names as the {missing[0][0]}.")


def _check_named_sheets(accounts: list[Account], reading: Reading) -> None:
    read = {key(each.sheet) for each in accounts if each.sheet}
    for account in accounts:
        for found, name in named_sheets(reading.sheet, account.kind).items():
            if found not in read:
                raise ColdcastError(f"No input has the sheet {name!r} that --sheet names.")


def _check_rejections(accounts: list[Account]) -> None:
    """Of the run, of each timed kind and of each file, so that a large good file cannot hide a bad one."""
    kinds = [[each for each in accounts if each.kind is kind] for kind in TIMED]
    for group in (*([each] for each in accounts), *kinds, accounts):
        taken, rejected = sum(each.events.height for each in group), sum(each.rejected.height for each in group)
        everything = rejected and not taken and (group is accounts or group in kinds)
        if everything or (rejected > 20 and rejected > 0.05 * (taken + rejected)):
            worst = max(group, key=lambda each: each.rejected.height)
            reason = Counter(worst.rejected["reason"]).most_common(1)[0][0]
            _, row, _, content = worst.rejected.filter(pl.col("reason") == reason).row(0)
            raise ColdcastError(
                printable(
                    f"{rejected:,} of {taken + rejected:,} rows were rejected, too many to go on; "
                    f"most as in {worst.source}, row {row}, {content[:200]}: {reason}."
                )
            )
    for each in accounts:
        others = Counter({what: count for what, count in each.passed.items() if what.startswith("not ")})
        if others and not any(other.events.height for other in accounts if other.kind is each.kind):
            raise ColdcastError(
                printable(
                    f"{each.source}: every row was passed over ({commonest(others)}); "
                    "give --profile plain to take any kind of row, or a profile of your own."
                )
            )


def _merge_warehouses(events: Events) -> list[str]:
    """No firm has both a North and a north, so the commonest spelling stands for all. Items may differ by case."""
    counts: Counter[str] = Counter()
    for frame in events.values():
        if "warehouse" in frame:
            counts.update(dict(frame.lazy().drop_nulls("warehouse").group_by("warehouse").len().collect().iter_rows()))
    usual: dict[str, str] = {}
    ranked = sorted(counts, key=lambda name: (-counts[name], len(name), name.isupper(), name))
    spelling = {name: usual.setdefault(folded(name).rstrip("."), name) for name in ranked}
    if not (changes := {name: other for name, other in spelling.items() if name != other}):
        return []
    for kind, frame in events.items():
        if "warehouse" in frame:
            merged = pl.col("warehouse").cast(pl.String).replace(changes).cast(SCHEMAS[kind]["warehouse"])
            events[kind] = frame.with_columns(merged)
    return [f"the warehouse {name!r} is read as {other!r}" for name, other in list(changes.items())[:5]]


def _check_series(events: Events) -> list[str]:
    """Refuses what is past the limits, and notes items that may be one."""
    skus: set[str] = set()
    for kind in TIMED:
        if events[kind].is_empty():
            continue
        series = events[kind].lazy().group_by("warehouse", "sku").agg().collect(engine="streaming")
        if series.height > MAX_SERIES:
            raise ColdcastError(
                f"The {kind} hold {series.height:,} series and the limit is {MAX_SERIES:,}; split them by item."
            )
        first, last = events[kind].select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
        if (last - first).days > MAX_YEARS[kind] * 366:
            raise ColdcastError(
                f"The {kind} run from {first:%Y} to {last:%Y} and the limit is {MAX_YEARS[kind]} years."
            )
        skus.update(series["sku"].unique().cast(pl.String))
    usual: dict[str, str] = {}
    twins = [(other, sku) for sku in sorted(skus) if (other := usual.setdefault(folded(sku), sku)) != sku]
    return (
        [f"items that differ only by case, such as {twins[0][0]!r} and {twins[0][1]!r}, are kept apart"]
        if twins
        else []
    )


def _unmatched(events: Events) -> Iterator[str]:
    """Inputs that name things otherwise than the orders do would have no effect, and nothing else would say why."""
    for field in ("warehouse", "sku"):
        given = [kind for kind in Kind if field in events[kind] and events[kind][field].count()]
        if Kind.ORDERS in given and len(given) > 1:
            codes = {kind: set(events[kind][field].drop_nulls().unique()) for kind in given}
            for kind in given:
                if codes[kind].isdisjoint(codes[Kind.ORDERS]):
                    examples = f"{min(codes[kind])!r} against {min(codes[Kind.ORDERS])!r}"
                    yield f"the {kind} share no {field} with the orders ({examples}), so they are not joined to them"


def _is_weekly(orders: pl.DataFrame, site: Site) -> bool:
    if site.grain != Grain.AUTO or orders["timed"].any():
        return site.grain == Grain.WEEK
    days = local_days(orders["time"], site)
    if len(days) < 3:
        return False
    if (days.dt.day() == 1).all() or (days == days.dt.month_end()).all():
        raise ColdcastError(
            "The orders have one date a month, so no week can be told; if they are lines, give --grain lines."
        )
    return days.dt.weekday().n_unique() == 1
