"""The numbers behind each item's charts, packed in blocks so that the page unpacks only what is looked at."""

import gzip
from base64 import b64encode
from collections.abc import Iterator

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.engine.track_record import RECORD_WEEKS
from coldcast.engine.view import View
from coldcast.models.smoothing import SMOOTHING_WEEKS, smooth
from coldcast.planning.outlook import SHOWN_DAYS
from coldcast.rollup.read_model import ReadModel

WEEKS, HOURS = 104, 7 * 24
_FAN = {"q10": 0, "q30": 2, "q50": 4, "q70": 6, "q90": 8}
_BLOCK = 100  # items
_SERIES_AT_ONCE = 20 * _BLOCK


def layout(plan: ReadModel) -> dict[str, int]:
    """An item is these runs of float32, in this order. NaN is unknown."""
    weeks = len(plan.weeks[-WEEKS:])
    return {
        **dict.fromkeys(("sold", "demand", "smoothed"), weeks),
        "published": min(weeks, RECORD_WEEKS),
        "promotion": weeks + plan.horizons,
        **dict.fromkeys(_FAN, plan.horizons),
        "days": len(SHOWN_DAYS),
        **dict.fromkeys(("reading", "revised", "low", "high"), HOURS),
    }


def blocks(plan: ReadModel) -> Iterator[tuple[int, int, str]]:
    """Each block's first item, the instant at which its last hour ends, and its gzipped bytes in base 64."""
    first, names = 0, layout(plan)
    for view in plan.views:
        coming = _fan(view, plan)
        coming["days"] = plan.items[first : first + view.count].select(SHOWN_DAYS).to_numpy()
        for start in range(0, view.count, _SERIES_AT_ONCE):
            series = np.arange(start, min(start + _SERIES_AT_ONCE, view.count))
            runs = (
                _weeks(view, series, plan.horizons)
                | _hours(view, series)
                | {name: coming[name][series] for name in coming}
            )
            rows = np.hstack([runs[name] for name in names], dtype="<f4")
            for at in range(0, len(rows), _BLOCK):
                packed = gzip.compress(rows[at : at + _BLOCK].tobytes(), compresslevel=1, mtime=0)
                yield first + start + at, view.closed_at, b64encode(packed).decode()
        first += view.count


def _fan(view: View, plan: ReadModel) -> dict[str, Array]:
    fan: dict[str, Array] = {name: np.full((view.count, plan.horizons), np.nan) for name in _FAN}
    if plan.model and len(started := view.started()):
        quantiles = view.forecast(plan.model, started).quantiles
        for name, level in _FAN.items():
            fan[name][started] = quantiles[..., level]
    return fan


def _weeks(view: View, series: Index, horizons: int) -> dict[str, Array]:
    shown, read = view.complete_weeks[-WEEKS:], view.complete_weeks[-WEEKS - SMOOTHING_WEEKS :]
    demand, span = (
        view.demand(series, read).sum(axis=2),
        range(shown.start, shown.start + len(shown) + horizons),
    )
    return {
        "sold": view.sold(series, shown).sum(axis=2),
        "demand": demand[:, -WEEKS:],
        "smoothed": _coarse(smooth(demand)[:, -WEEKS:]),
        "published": view.published(series, shown[-RECORD_WEEKS:])[..., 1],
        "promotion": view.promoted_share(series, span),
    }


def _hours(view: View, series: Index) -> dict[str, Array]:
    cells = view.recent_hours(series, HOURS)
    filled = np.isnan(cells["reading"])
    return cells | {name: np.where(filled, _coarse(cells[name]), np.nan) for name in ("revised", "low", "high")}


def _coarse(estimates: Array) -> Array:
    """Drops the digits past the fourth, which are never shown and would not compress."""
    return (estimates.astype(np.float32).view(np.uint32) & 0xFFFFFF00).view(np.float32)
