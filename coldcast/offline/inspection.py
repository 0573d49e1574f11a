"""How the input files would be read, as lines of text. Nothing is imputed, forecast or written."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.reading.files import Inputs, Paths, combine, read_reports
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.options import Reading
from coldcast.reading.profile import DATES, load
from coldcast.reading.report import ReadReport, printable

_SHOWN = 12


def inspection(paths: Paths, site: Site, reading: Reading, *, now: datetime) -> Iterator[str]:
    """Each file is described before the run is judged, so that a refusal comes with its evidence."""
    reports, notes = read_reports(paths, site, reading, now=now)
    for report in reports:
        yield printable(f"{report.source}: {report.kind}, {report.description}")
        for label, text in (*_columns(report, reading), *_conventions(report, site), *_rows(report)):
            yield printable(f"  {label:<16}{text}")
        yield ""
    inputs = combine(reports, notes, site, reading)
    yield from inputs.summary
    for kind in TIMED:
        if inputs.events[kind].height:
            yield printable(_extent(kind, inputs.events[kind], site))
    if inputs.events[Kind.ORDERS].height:
        yield f"\n{'week of':<10}{'sold':>18}{'returned':>18}"
        for week, sold, returned, complete in weekly_totals(inputs, site).iter_rows():
            yield f"{week}{_figure(sold):>18}{_figure(returned):>18}{'' if complete else '  incomplete'}"


def weekly_totals(inputs: Inputs, site: Site) -> pl.DataFrame:
    """Over all series, from the engine that `replay` uses."""
    engine = Engine(site)
    events = inputs.events | {Kind.BALANCES: SCHEMAS[Kind.BALANCES].to_frame()}
    engine.apply(Kind.ORDERS, events[Kind.ORDERS])
    list(engine.advance(Watermark.at_end(events, site.zone, weekly=inputs.weekly)))
    return engine.take_weeks().group_by("week").agg(pl.sum("sold", "returned"), pl.all("complete")).sort("week")


def _columns(report: ReadReport, reading: Reading) -> Iterator[tuple[str, str]]:
    if not (layout := report.layout):
        return
    yield "profile", f"{layout.profile} ({load(layout.profile).title})"
    for field, place in layout.columns.items():
        example = report.examples.get("time" if field == "date" and "time" not in layout.columns else field)
        yield field, f"column {layout.names[place].strip()!r}" + (f", such as {example[:60]!r}" if example else "")
    if periods := [layout.names[place].strip() for place in layout.periods]:
        yield "quantity", f"{len(periods)} columns, from {periods[0]!r} to {periods[-1]!r}"
    for field, text in (layout.constants | ColumnMapper(report.kind, reading).constants).items():
        yield field, f"{text!r} wherever there is no value"
    unread = [
        name.strip()
        for place, name in enumerate(layout.names)
        if place not in (*layout.columns.values(), *layout.periods)
    ]
    if any(unread):
        yield "not read", ", ".join(filter(None, unread))


def _conventions(report: ReadReport, site: Site) -> Iterator[tuple[str, str]]:
    conventions = report.conventions
    if DATES.intersection(INPUTS[report.kind].required):
        days_only = "timed" in report.events and not report.events["timed"].any()
        clock = "days only" if days_only else f"in {site.time_zone} unless they have an offset"
        yield "dates", f"{conventions.times.order or 'only one reading'}, {clock}"
    if quantity := conventions.numbers.get("quantity"):
        yield "numbers", f"decimal {quantity.mark or 'point'}"
    if report.units:
        yield "units", ", ".join(sorted({str(unit) for _, unit in report.units})[:_SHOWN])
    if conventions.signs.sign:
        yield "sign", conventions.signs.sign
    for field, labels in report.labels.items():
        if labels:
            yield f"{field} values", ", ".join(sorted(labels)[:_SHOWN]) + ", …" * (len(labels) > _SHOWN)


def _rows(report: ReadReport) -> Iterator[tuple[str, str]]:
    yield "taken", f"{report.events.height:,}"
    for what, count in report.passed.most_common(_SHOWN):
        yield "passed over", f"{count:,}: {what}"
    for reason, count in report.blanked.most_common(_SHOWN):
        yield "left blank", f"{count:,}: {reason}"
    for reason, count in Counter(report.rejected["reason"]).most_common(_SHOWN):
        _, row, _, content = report.rejected.filter(pl.col("reason") == reason).row(0)
        yield "rejected", f"{count:,}: {reason}; first in row {row}, {content}"


def _extent(kind: Kind, events: pl.DataFrame, site: Site) -> str:
    local = pl.col("time").dt.convert_time_zone(site.time_zone)
    first, last = events.select(first=local.min(), last=local.max()).row(0)
    warehouses = events["warehouse"].unique().cast(pl.String).sort()
    names = ", ".join(warehouses.head(_SHOWN)) + ", …" * (len(warehouses) > _SHOWN)
    return f"{kind}: {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}; items: {events['sku'].n_unique():,}; at {names}"


def _figure(quantity: float) -> str:
    return f"{quantity:,.3f}".rstrip("0").rstrip(".")
