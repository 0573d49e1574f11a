"""The way in for files: all the inputs of one run into events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from pathlib import Path

import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS, Events
from coldcast.domain.inputs import INPUTS, Kind, Shape
from coldcast.domain.settings import Grain, Site
from coldcast.reading.options import Reading
from coldcast.reading.report import ReadReport, printable
from coldcast.reading.rules import whole_run
from coldcast.reading.rules.overlap import distinct_files, resolve_overlap
from coldcast.reading.rules.plans import with_marker
from coldcast.reading.tables import read_file

Paths = Mapping[Kind, Sequence[Path]]


@dataclass(frozen=True)
class Inputs:
    events: Events
    rejected: pl.DataFrame
    weekly: bool
    summary: list[str]


def read_inputs(paths: Paths, site: Site, reading: Reading, *, now: datetime) -> Inputs:
    return combine(*read_reports(paths, site, reading, now=now), site, reading)


def read_reports(paths: Paths, site: Site, reading: Reading, *, now: datetime) -> tuple[list[ReadReport], list[str]]:
    """Each table on its own, and a note for each file that was left out as a copy."""
    reports, notes = [], []
    for kind in Kind:
        distinct, copies = distinct_files(paths.get(kind) or ())
        reports += [report for path in distinct for report in read_file(path, kind, site, reading, now=now)]
        notes += [f"{copy} is the same as {first}, so it is read once" for copy, first in copies]
    return reports, notes


def combine(reports: list[ReadReport], notes: list[str], site: Site, reading: Reading) -> Inputs:
    whole_run.check_names(reports, reading)
    whole_run.check_rejections(reports)
    whole_run.place_stock(reports, reading)
    for first, second in combinations(reports, 2):
        if first.kind is second.kind and INPUTS[first.kind].shape is Shape.LINES:
            resolve_overlap(first, second, reading.overlap)
    events = {kind: schema.to_frame() for kind, schema in SCHEMAS.items()}
    for report in reports:
        events[report.kind] = pl.concat([events[report.kind], report.events])
    notes = [*notes, *whole_run.check_events(events)]
    whole_run.check_units(reports, events)
    if given := [each.source for each in reports if each.kind is Kind.PURCHASES]:
        events[Kind.PURCHASES] = with_marker(events[Kind.PURCHASES], given[0], 0)
    weekly = whole_run.is_weekly(events[Kind.ORDERS], site)
    if weekly and site.grain == Grain.AUTO:
        notes.append("the orders are all dated on one weekday, so they are read as weekly totals")
    rejected = pl.concat([REJECTED.to_frame(), *(each.rejected for each in reports)])
    summary = [*(line for each in reports for line in each.summary()), *map(printable, notes)]
    return Inputs(events, rejected, weekly, summary)
