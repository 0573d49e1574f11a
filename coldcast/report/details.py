"""The numbers behind each item's charts, packed in blocks so that the page unpacks only what is looked at."""

import gzip
from base64 import b64encode
from collections.abc import Iterator

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.engine.engine import Engine
from coldcast.engine.track_record import RECORD_WEEKS
from coldcast.models.history import HORIZONS
from coldcast.models.smoothing import SMOOTHING_WEEKS, smooth
from coldcast.planning.outlook import SHOWN_DAYS
from coldcast.rollup.read_model import ReadModel

WEEKS, HOURS = 104, 7 * 24
_FAN = {"q10": 0, "q30": 2, "q50": 4, "q70": 6, "q90": 8}
_BLOCK = 100  # items
_SERIES_AT_ONCE = 20 * _BLOCK


def layout(survey: ReadModel) -> dict[str, int]:
    """An item is these runs of float32, in this order. NaN is unknown."""
    weeks = len(survey.weeks[-WEEKS:])
    return {
        **dict.fromkeys(("sold", "demand", "smoothed"), weeks),
        "published": min(weeks, RECORD_WEEKS),
        "promotion": weeks + HORIZONS,
        **dict.fromkeys(_FAN, HORIZONS),
        "days": len(SHOWN_DAYS),
        **dict.fromkeys(("reading", "revised", "low", "high"), HOURS),
    }


def blocks(survey: ReadModel) -> Iterator[tuple[int, int, str]]:
    """Each block's first item, the instant at which its last hour ends, and its gzipped bytes in base 64."""
    first, names = 0, layout(survey)
    for engine in survey.engines:
        coming = _fan(engine, survey)
        coming["days"] = survey.items[first : first + len(engine.catalog)].select(SHOWN_DAYS).to_numpy()
        for start in range(0, len(engine.catalog), _SERIES_AT_ONCE):
            series = np.arange(start, min(start + _SERIES_AT_ONCE, len(engine.catalog)))
            runs = _weeks(engine, series) | _hours(engine, series) | {name: coming[name][series] for name in coming}
            rows = np.hstack([runs[name] for name in names], dtype="<f4")
            for at in range(0, len(rows), _BLOCK):
                packed = gzip.compress(rows[at : at + _BLOCK].tobytes(), compresslevel=1, mtime=0)
                yield first + start + at, engine.stock.closed_at, b64encode(packed).decode()
        first += len(engine.catalog)


def _fan(engine: Engine, survey: ReadModel) -> dict[str, Array]:
    fan: dict[str, Array] = {name: np.full((len(engine.catalog), HORIZONS), np.nan) for name in _FAN}
    if survey.model and len(started := engine.started()):
        quantiles = engine.forecasts.latest(survey.model, started, engine.watermark).quantiles
        for name, level in _FAN.items():
            fan[name][started] = quantiles[..., level]
    return fan


def _weeks(engine: Engine, series: Index) -> dict[str, Array]:
    shown, read = engine.complete_weeks[-WEEKS:], engine.complete_weeks[-WEEKS - SMOOTHING_WEEKS :]
    demand, span = (
        engine.weeks.demand(series, read).sum(axis=2),
        range(shown.start, shown.start + len(shown) + HORIZONS),
    )
    return {
        "sold": engine.weeks.sold(series, shown).sum(axis=2),
        "demand": demand[:, -WEEKS:],
        "smoothed": _coarse(smooth(demand)[:, -WEEKS:]),
        "published": engine.forecasts.record.published(series, shown[-RECORD_WEEKS:])[..., 1],
        "promotion": engine.promotions.plan(engine.catalog.series[series], span)["promotion"],
    }


def _hours(engine: Engine, series: Index) -> dict[str, Array]:
    cells = engine.stock.recent(series, HOURS)
    filled = np.isnan(cells["reading"])
    return cells | {name: np.where(filled, _coarse(cells[name]), np.nan) for name in ("revised", "low", "high")}


def _coarse(estimates: Array) -> Array:
    """Drops the digits past the fourth, which are never shown and would not compress."""
    return (estimates.astype(np.float32).view(np.uint32) & 0xFFFFFF00).view(np.float32)
