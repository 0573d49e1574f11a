"""The main job on history: fill the hours, add up the weeks, tune a model and forecast."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from time import time_ns
from typing import TYPE_CHECKING

import polars as pl

from coldcast.domain.as_of import known_at, last_reading, moment
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events, Kind
from coldcast.domain.inputs import INPUTS
from coldcast.domain.outages import recent_order_days, with_outages
from coldcast.domain.outputs import KEY, OUTPUTS
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.time import HOUR, SECOND
from coldcast.domain.watermark import Watermark
from coldcast.engine.days import DAYS
from coldcast.engine.demand.lines import reject
from coldcast.engine.engine import Engine
from coldcast.engine.inventory.hours import STRIDE
from coldcast.engine.weekly import FORECASTS
from coldcast.offline.progress import Progress, silent
from coldcast.planning.settings import Buying
from coldcast.report.page import Lineage
from coldcast.rollup.plan_faults import CHECKED
from coldcast.rollup.read_model import ReadModel

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster

TABLES = (*OUTPUTS, "buying", "totals")


@dataclass(frozen=True, kw_only=True)
class Replayed:
    engine: Engine  # at the end of the history
    as_of: datetime | None  # the moment of the plan; None if there are no orders
    rejected: pl.DataFrame  # by the engine
    plans: Events  # as they were given
    weeks: pl.DataFrame
    forecasts: pl.DataFrame
    days: pl.DataFrame
    waiting: pl.DataFrame  # series with no complete week, and so no forecast
    measured_hours: int
    imputed_hours: int
    model: "Forecaster | None"  # None when there was nothing to forecast
    lineage: Lineage

    def tables(self, plan: ReadModel, rejected: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """All but the balances. `rejected` holds the rows that could not be read."""
        return {
            "forecasts": self.forecasts,
            "days": self.days,
            "outlook": plan.outlook(),
            "buying": plan.buying.drop("item"),
            "transfers": plan.transfers,
            "totals": plan.totals,
            "weeks": self.weeks,
            "rejected": pl.concat([rejected, self.rejected, *map(self._faulty, plan.faults.items())]),
        }

    def _faulty(self, faults: tuple[Kind, pl.DataFrame]) -> pl.DataFrame:
        """The engine does not keep where a plan's row came from."""
        kind, rows = faults
        key = [*INPUTS[kind].key, *INPUTS[kind].without_id]
        given = self.plans[kind].unique(key, keep="last", maintain_order=True)
        given = given.join(rows.select(*key, "fault"), on=key, nulls_equal=True, maintain_order="left")
        return reject(kind, given, pl.repeat(True, pl.len()), given["fault"])[1]


def replay(
    events: Events,
    site: Site,
    tuning: Tuning,
    *,
    weekly: bool = False,
    as_of: datetime | date | str | None = None,
    model: "Forecaster | None" = None,
    buying: Buying = Buying(),
    on_balances: Callable[[pl.DataFrame], None] = lambda rows: None,
    progress: Progress = silent,
) -> Replayed:
    """Tuning starts from `model`, or from the starter. Balances may be too many to hold, so they come in pieces."""
    instant = None if as_of is None else moment(as_of, site.zone)
    events = known_at(events, instant, site.zone, weekly=weekly) if instant else events
    if events[Kind.ORDERS].is_empty() and events[Kind.BALANCES].is_empty():
        raise ColdcastError(
            f"The input holds no order and no balance{' before --as-of' * bool(as_of)}, so there is nothing to replay."
        )
    engine = Engine(site)
    rejected = pl.concat([engine.apply(kind, frame) for kind, frame in events.items()])
    end = Watermark.at_end(events, site.zone, weekly=weekly, as_of=instant, now=time_ns() // 1000)
    end = with_outages(end, recent_order_days(events[Kind.ORDERS], end, site), site)

    measured = imputed = 0
    for rows in _close(engine, end, events[Kind.BALANCES], progress):
        filled = int((rows["source"] == "imputed").sum())
        measured, imputed = measured + rows.height - filled, imputed + filled
        on_balances(rows.sort("time", *KEY))

    engine.share()
    weeks, lineage = engine.take_weeks(), Lineage()
    if history := engine.view().history():
        # Torch takes seconds to load, and balances alone do not need it.
        from coldcast.offline.tuning import tuned

        model, lineage = tuned(history, model, tuning, progress)
    elif end.orders and end.balances:  # the first week's days are enough for a plan
        from coldcast.models.forecaster import Forecaster

        model = model or Forecaster.starter()
    else:
        model = None
    engine.share(model, buying)
    forecasts = engine.take_forecasts(model) if model else FORECASTS.to_frame()
    read_at = last_reading(events[Kind.BALANCES], site.zone) or 0
    return Replayed(
        engine=engine,
        as_of=datetime.fromtimestamp(max(end.orders, instant or 0, read_at) // SECOND, site.zone)
        if end.orders
        else None,
        rejected=rejected,
        plans={kind: events[kind] for kind in CHECKED},
        weeks=weeks.sort(*KEY, "week"),
        forecasts=forecasts.sort(*KEY, "horizon"),
        days=(engine.take_days(model) if model else DAYS.to_frame()).sort(*KEY, "horizon"),
        waiting=engine.view().waiting(),
        measured_hours=measured,
        imputed_hours=imputed,
        model=model,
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
