"""The main job on history: fill the hours, add up the weeks, tune a model and forecast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events, Kind
from coldcast.domain.outputs import KEY, OUTPUTS
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.time import HOUR
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.engine.forecasts import FORECASTS
from coldcast.engine.inventory.hours import STRIDE
from coldcast.offline.progress import Progress, silent
from coldcast.report.page import Lineage

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

TABLES = tuple(OUTPUTS)


@dataclass(frozen=True, kw_only=True)
class Replayed:
    engine: Engine  # at the end of the history
    weeks: pl.DataFrame
    forecasts: pl.DataFrame
    waiting: pl.DataFrame  # series with no complete week, and so no forecast
    measured_hours: int
    imputed_hours: int
    model: "Forecaster | None"  # None when there was nothing to forecast
    lineage: Lineage


def replay(
    events: Events,
    site: Site,
    tuning: Tuning,
    *,
    weekly: bool = False,
    model: "Forecaster | None" = None,
    on_balances: Callable[[pl.DataFrame], None] = lambda rows: None,
    progress: Progress = silent,
) -> Replayed:
    """Tuning starts from `model`, or from the starter. Balances may be too many to hold, so they come in pieces."""
    if events[Kind.ORDERS].is_empty() and events[Kind.BALANCES].is_empty():
        raise ColdcastError("The input holds no order and no balance, so there is nothing to replay.")
    engine = Engine(site)
    for kind, frame in events.items():
        engine.apply(kind, frame)

    measured = imputed = 0
    for rows in _close(engine, Watermark.at_end(events, site.zone, weekly=weekly), events[Kind.BALANCES], progress):
        filled = int((rows["source"] == "imputed").sum())
        measured, imputed = measured + rows.height - filled, imputed + filled
        on_balances(rows.sort("time", *KEY))

    weeks, forecasts, lineage = engine.take_weeks(), FORECASTS.to_frame(), Lineage()
    if history := engine.view().history():
        # Torch takes seconds to load, and balances alone do not need it.
        from coldcast.offline.tuning import tuned

        model, lineage = tuned(history, model, tuning, progress)
        forecasts = engine.take_forecasts(model)
    return Replayed(
        engine=engine,
        weeks=weeks.sort(*KEY, "week"),
        forecasts=forecasts.sort(*KEY, "horizon"),
        waiting=engine.view().waiting(),
        measured_hours=measured,
        imputed_hours=imputed,
        model=model if history else None,
        lineage=lineage,
    )


def _close(engine: Engine, end: Watermark, balances: pl.DataFrame, progress: Progress) -> Iterator[pl.DataFrame]:
    if end.balances:
        hours = (end.balances - balances.select(pl.col("time").dt.epoch("us").min()).item()) // HOUR
        step = progress("Filling hours", hours // STRIDE + 1)
    for rows in engine.advance(end):
        step()
        yield rows
    yield engine.take_balances()
