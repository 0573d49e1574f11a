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
from coldcast.models.metadata import Trial
from coldcast.models.registry import Version
from coldcast.report import details
from coldcast.rollup.exceptions import KINDS
from coldcast.rollup.read_model import ReadModel

REPORT = "report.html"
_SCRIPTS = ("uplot/uPlot.iife.min.js", "base.js", "charts.js", "items.js", "sections.js")
_STYLES = ("uplot/uPlot.min.css", "page.css")
_ITEM_COLUMNS = (
    *("warehouse", "sku", "name", "unit", "low", "middle", "high", "on_hand", "source", "days_of_cover"),
    *("run_out_chance", "expiring", "buy", "case_size", "lead_time_days", "shelf_life_days", "note"),
)


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """How the model came to be."""

    versions: Sequence[Version] = ()  # that were promoted in the live service, oldest first
    trials: Sequence[Trial] = ()  # of the latest search
    verdict: str = ""  # of the tuner


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """What a backtest found, as its files have it."""

    scores: pl.DataFrame  # by method and horizon
    record: pl.DataFrame  # Errors by week
    buying: pl.DataFrame | None = None  # a row for each ordering rule


def page(plan: ReadModel, lineage: Lineage, *, backtest: Backtest | None = None, made: datetime | None = None) -> bytes:
    """Only a page that is served has `made`, and it then keeps itself current."""
    blocks = list(details.blocks(plan))
    versions: list[object] = [*lineage.versions]
    if plan.model and all(version.name != plan.model.name for version in lineage.versions):
        versions.insert(0, {"name": plan.model.name, "about": plan.model.metadata})
    worst, largest = plan.exceptions["item"].drop_nulls(), plan.items["middle"].arg_max()
    first_item = worst[0] if len(worst) else largest or 0
    elements = [f'<script type="text/plain" id="block-{first}">{text}</script>' for first, _, text in blocks]
    early = sum(first <= first_item for first, _, _ in blocks) - 1
    data = {
        **_calendar(plan),
        "made": made,
        "firstItem": first_item,
        "kinds": KINDS,
        "items": _columns(plan.items.select(_ITEM_COLUMNS)),
        "exceptions": _columns(plan.exceptions),
        "warehouses": _columns(plan.warehouses),
        "record": _columns((backtest or plan).record),
        "notes": plan.notes,
        "model": plan.model and plan.model.name,
        "versions": versions,
        "trials": lineage.trials,
        "verdict": lineage.verdict,
        "layout": details.layout(plan),
        "blocks": [{"first": first, "closed": closed // SECOND} for first, closed, _ in blocks],
    }
    script = "\n".join(map(_asset, _SCRIPTS))
    html = Template(_asset("page.html")).substitute(
        digest=b64encode(sha256(script.encode()).digest()).decode(),
        connect="'self'" if made else "'none'",
        licence=_asset("uplot/LICENSE"),
        style="\n".join(map(_asset, _STYLES)),
        script=script,
        # With no "<" in it, no name can end the element that holds it.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        first_block=elements.pop(early) if elements else "",
        blocks="\n".join(elements),
    )
    return html.encode()


def _calendar(plan: ReadModel) -> dict[str, Any]:
    weeks = plan.weeks[-details.WEEKS :]
    first = monday_of(weeks.start)
    marks = day_marks(plan.site, date_of(first), 7 * (len(weeks) + plan.horizons))
    special = marks[:, [MARKS.index("break"), MARKS.index("event")]].reshape(len(weeks) + plan.horizons, -1).any(axis=1)
    return {
        "zone": plan.site.time_zone,
        "country": plan.site.country,
        "today": plan.today,
        "firstWeek": date_of(first),
        "holidays": special.tolist(),
    }


def _columns(frame: pl.DataFrame) -> dict[str, list[Any]]:
    return frame.to_dict(as_series=False)


def _asset(name: str) -> str:
    return files("coldcast.report").joinpath("assets", *name.split("/")).read_text("utf-8")
