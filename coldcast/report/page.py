"""report.html: one file that holds its data, its scripts and its chart library, and may load nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

import msgspec
import polars as pl

from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.time import SECOND, date_of, monday_of
from coldcast.engine.track_record import RECORD_WEEKS
from coldcast.models.metadata import Trial
from coldcast.models.registry import Version
from coldcast.report import details
from coldcast.rollup.exceptions import KINDS, SILENT
from coldcast.rollup.read_model import ReadModel

REPORT = "report.html"
_SCRIPTS = (
    *("uplot/uPlot.iife.min", "dom", "format", "facts", "address", "table", "csv", "chart", "freshness"),
    *(f"views/{name}" for name in ("orders", "attention", "finder", "item", "coming-charts", "past-charts")),
    *("views/totals", "views/record", "views/data", "main"),
)
_STYLES = ("uplot/uPlot.min", "page", "parts", "views/views")
_ITEM_COLUMNS = (
    *("warehouse", "sku", "name", "unit", "supplier", "category", "case_size", "min_quantity", "shelf_life_days"),
    *("on_hand", "unusable", "source", "stock_time", "read_at", "on_order", "overdue", "transfer_in", "transfer_out"),
    *("middle", "baseline", "days_of_cover", "run_out_date", "run_out_chance", "shortfall", "expiring", "note"),
    *("buy", "arrives", "next_arrives", "top_up_to", "cover_demand", "safety_stock", "expected_waste", "arriving"),
)


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """How the model came to be."""

    versions: Sequence[Version] = ()  # that were promoted in the live service, oldest first
    trials: Sequence[Trial] = ()  # of the latest search
    verdict: str = ""  # of the tuner
    pinned: bool = False
    awaited: str | None = None  # the version that was chosen, while the workers still serve another


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """What a backtest found, as its files have it."""

    scores: pl.DataFrame  # by method and horizon
    record: pl.DataFrame  # Errors by week
    buying: pl.DataFrame | None = None  # a row for each ordering rule


def is_dated(plan: ReadModel) -> bool:
    """Until an order or a reading has moved time on, a plan stands at the first day of 1970."""
    return plan.today > date_of(0)


def page(
    plan: ReadModel, lineage: Lineage, *, backtest: Backtest | None = None, edition: datetime | None = None
) -> bytes:
    """Only a page that is served has an `edition`, and it then keeps itself current."""
    blocks = list(details.blocks(plan))
    facts = {
        "edition": edition,
        **_calendar(plan),
        **_plan(plan),
        **_model(plan, lineage),
        "record": _columns((backtest or plan).record),
        "recordWeeks": RECORD_WEEKS,
        "scores": backtest and _columns(backtest.scores),
        "buyingBacktest": _columns(backtest.buying) if backtest and backtest.buying is not None else None,
        "layout": details.layout(plan),
        "blocks": [{"first": first, "closed": closed // SECOND} for first, closed, _ in blocks],
    }
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    html = Template(_asset("page.html")).substitute(
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        connect="'self'" if edition else "'none'",
        licence=_asset("uplot/LICENSE"),
        style="\n".join(_asset(f"{name}.css") for name in _STYLES),
        script=script,
        # With no "<" in it, no name can end the element that holds it.
        data=msgspec.json.encode(facts).decode().replace("<", "\\u003c"),
        blocks="\n".join(f'<script type="text/plain" id="block-{first}">{text}</script>' for first, _, text in blocks),
    )
    return html.encode()


def _plan(plan: ReadModel) -> dict[str, Any]:
    donors = plan.items.select("item", "sku", pl.col("warehouse").alias("from"))
    tables = {
        "items": plan.items.select(_ITEM_COLUMNS),
        "buying": plan.buying.drop("warehouse", "sku", "name"),  # the item has them
        "suppliers": plan.suppliers,
        "transfers": plan.transfers.join(donors, on=["sku", "from"], maintain_order="left"),
        "totals": plan.totals,
        "exceptions": plan.exceptions.drop("cause"),
        "unassessed": plan.unassessed,
        "warehouses": plan.warehouses,
    }
    return {name: _columns(frame) for name, frame in tables.items()} | {
        "kinds": KINDS,
        "ofWarehouse": SILENT,
        "notes": plan.notes,
    }


def _model(plan: ReadModel, lineage: Lineage) -> dict[str, Any]:
    versions: list[object] = [*lineage.versions]
    if plan.model and all(version.name != plan.model.name for version in lineage.versions):
        versions.insert(0, {"name": plan.model.name, "about": plan.model.metadata})
    return vars(lineage) | {"model": plan.model and plan.model.name, "versions": versions}


def _calendar(plan: ReadModel) -> dict[str, Any]:
    weeks = plan.weeks[-details.WEEKS :]
    first = monday_of(weeks.start)
    marks = day_marks(plan.site, date_of(first), 7 * (len(weeks) + plan.horizons))
    special = marks[:, [MARKS.index("break"), MARKS.index("event")]].reshape(len(weeks) + plan.horizons, -1).any(axis=1)
    return {
        "zone": plan.site.time_zone,
        "country": plan.site.country,
        "today": plan.today if is_dated(plan) else None,
        "firstWeek": date_of(first),
        "holidays": special.tolist(),
    }


def _columns(frame: pl.DataFrame) -> dict[str, list[Any]]:
    """Instants become seconds since 1970, which are shorter than their text and far quicker to write."""
    return frame.with_columns(pl.col(pl.Datetime).dt.epoch("s")).to_dict(as_series=False)


def _asset(name: str) -> str:
    return files("coldcast.report").joinpath("assets", *name.split("/")).read_text("utf-8")
