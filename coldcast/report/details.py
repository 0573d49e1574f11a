"""The numbers behind each item's charts, packed in blocks so that the page unpacks only what is looked at."""

import gzip
from base64 import b64encode
from collections.abc import Iterator

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.engine.track_record import RECORD_WEEKS
from coldcast.engine.view import View
from coldcast.models.smoothing import SMOOTHING_WEEKS, smooth
from coldcast.planning.outlook import SHOWN_DAYS, Position, course
from coldcast.rollup.read_model import ReadModel

WEEKS, HOURS = 104, 7 * 24
_FAN = {"q10": 0, "q30": 2, "q50": 4, "q70": 6, "q90": 8}
_COURSE = ("stock", "deliveries", "waste", "unmet")
_BLOCK = 100  # items
_SERIES_AT_ONCE = 20 * _BLOCK


def layout(plan: ReadModel) -> dict[str, int]:
    """An item is these runs of float32, in this order. NaN is unknown."""
    weeks = len(plan.weeks[-WEEKS:])
    return {
        **dict.fromkeys(("sold", "demand", "smoothed"), weeks),
        "published": min(weeks, RECORD_WEEKS),
        "promotion": weeks + plan.horizons,
        **dict.fromkeys(("mean", *_FAN), plan.horizons),
        **dict.fromkeys(("days", "days_low", "days_high"), len(SHOWN_DAYS)),
        **dict.fromkeys(_COURSE, _projected_days(plan)),
        **dict.fromkeys(("reading", "revised", "low", "high"), HOURS),
    }


def blocks(plan: ReadModel) -> Iterator[tuple[int, int, str]]:
    """Each block's first item, the instant at which its last hour ends, and its gzipped bytes in base 64."""
    first, names = 0, layout(plan)
    for view, position in zip(plan.views, plan.positions, strict=True):
        items, coming = plan.items[first : first + view.count], _fan(view, plan)
        coming |= _days(view, plan, items) | _course(position, items, names["stock"])
        for start in range(0, view.count, _SERIES_AT_ONCE):
            series = np.arange(start, min(start + _SERIES_AT_ONCE, view.count))
            runs = (
                _weeks(view, series, plan.horizons)
                | _hours(view, series)
                | {name: coming[name][series] for name in coming}
            )
            rows = np.hstack([_padded(runs.get(name), len(series), size) for name, size in names.items()], dtype="<f4")
            for at in range(0, len(rows), _BLOCK):
                packed = gzip.compress(rows[at : at + _BLOCK].tobytes(), compresslevel=1, mtime=0)
                yield first + start + at, view.closed_at, b64encode(packed).decode()
        first += view.count


def _projected_days(plan: ReadModel) -> int:
    """Two weeks, or for a long lead time up to the delivery after this one."""
    last = plan.items.select((pl.col("next_arrives").max() - plan.today).dt.total_days()).item()
    return max(len(SHOWN_DAYS), int(last or 0) + 1)


def _padded(run: Array | None, rows: int, size: int) -> Array:
    if run is None:
        return np.full((rows, size), np.nan)
    return np.pad(run, ((0, 0), (0, size - run.shape[1])), constant_values=np.nan)


def _days(view: View, plan: ReadModel, items: pl.DataFrame) -> dict[str, Array]:
    if not (plan.model and items["day1"].count()):
        return {}
    mean = items.select(SHOWN_DAYS).to_numpy()
    today = view.today - view.watermark.today(view.site.zone)  # the stock may be newer than the orders
    quantiles = _coarse(view.days(plan.model, np.arange(view.count)).quantiles[:, today : today + len(SHOWN_DAYS)])
    return {"days": mean, "days_low": quantiles[..., _FAN["q10"]], "days_high": quantiles[..., _FAN["q90"]]}


def _course(position: Position | None, items: pl.DataFrame, days: int) -> dict[str, Array]:
    if not position:
        return {}
    found = course(position, days, buy=items["buy"].fill_null(0).to_numpy())
    known = items["day1"].is_not_null().to_numpy()[:, None]
    return {name: np.where(known, found[name].round(2), np.nan) for name in _COURSE}


def _fan(view: View, plan: ReadModel) -> dict[str, Array]:
    fan: dict[str, Array] = {name: np.full((view.count, plan.horizons), np.nan) for name in ("mean", *_FAN)}
    if plan.model and len(started := view.started()):
        forecast = view.forecast(plan.model, started)
        fan["mean"][started] = forecast.mean
        for name, level in _FAN.items():
            fan[name][started] = forecast.quantiles[..., level]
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
