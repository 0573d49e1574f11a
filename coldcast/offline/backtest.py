"""Forecasts from past weeks, each made by an engine that has been fed only what was known then, and their scores."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events, Kind
from coldcast.domain.outages import recent_order_days, with_outages
from coldcast.domain.outputs import KEY, QUANTILES
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.time import monday_of, start_of, week_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.engine.view import View
from coldcast.models.forecaster import Forecaster
from coldcast.offline import scoring
from coldcast.offline.options import BACKTEST_TABLES
from coldcast.offline.progress import Progress, silent
from coldcast.offline.tuning import tuned
from coldcast.planning.settings import Buying
from coldcast.planning.trial import PAST_DAYS, SCORES, Trial
from coldcast.report.page import Lineage

SCORED_DAYS = 14


@dataclass(frozen=True, kw_only=True)
class Backtested:
    forecasts: pl.DataFrame
    days: pl.DataFrame  # from the end of every day; for weekly totals, of every week
    scores: pl.DataFrame  # a row for each method and horizon; a null horizon stands for all
    actuals: pl.DataFrame  # of the weeks that were forecast
    item_scores: pl.DataFrame
    buying_scores: pl.DataFrame  # empty without terms
    rejected: pl.DataFrame  # by the engine
    record: pl.DataFrame  # the Errors of each week, one week ahead
    weeks: pl.DataFrame  # the complete ones, as known at the end
    engine: Engine  # at the end of the history
    model: Forecaster
    lineage: Lineage

    def tables(self, *rejected: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """`rejected` holds the rows that could not be read."""
        return {name: getattr(self, name) for name in BACKTEST_TABLES} | {
            "rejected": pl.concat([*rejected, self.rejected])
        }


def backtest(
    events: Events,
    site: Site,
    tuning: Tuning,
    *,
    weeks: int,
    weekly: bool = False,
    buying: Buying = Buying(),
    compared: pl.DataFrame | None = None,
    progress: Progress = silent,
) -> Backtested:
    """The origins are the `weeks` weeks before the last complete one. The model is tuned once, at the first."""
    end = Watermark.at_end(events, site.zone, weekly=weekly)
    complete = end.complete_weeks(site.zone)
    if len(complete) <= weeks:
        advice = f"give --weeks {len(complete) - 1} or fewer" if len(complete) > 1 else "a backtest needs two"
        raise ColdcastError(f"The orders cover only {len(complete)} complete weeks; {advice}.")
    engine, model, lineage = Engine(site), Forecaster.starter(), Lineage()
    frames: list[pl.DataFrame] = []
    step = progress("Forecasting", weeks)
    days: list[pl.DataFrame] = []
    mondays = range(monday_of(complete[-weeks]), monday_of(complete.stop), 7)
    rejected, trial = list[pl.DataFrame](), None
    origins = mondays if weekly else range(mondays.start, end.today(site.zone) + 1)
    for today in _relive(engine, events, end, origins, rejected.append):
        if not frames and (history := engine.view().history()):
            model, lineage = tuned(history, model, tuning, progress)
        engine.share(model, buying)
        if today in mondays:
            frames.append(_with_baseline_median(engine.take_forecasts(model), engine.view(), model))
            step()
        days.append(engine.take_days(model, SCORED_DAYS))
        if not weekly and (trial or today == mondays.start):
            trial = _follow(trial, engine.view(), model, buying, today)
    engine.share(model, buying)
    forecasts = pl.concat(frames).sort(*KEY, "origin", "horizon")
    totals = engine.take_weeks().filter("complete").sort(*KEY, "week")
    rows = scoring.beside_actuals(forecasts, totals)
    if compared is not None:
        rows = rows.join(compared, on=[*KEY, "horizon", "week"], how="left", maintain_order="left")
        if not rows["yours"].count():
            raise ColdcastError("The forecasts to compare share no warehouse, SKU and week with the backtest.")
    return Backtested(
        forecasts=forecasts.drop("baseline_median"),
        actuals=totals.filter(pl.col("week") > forecasts["origin"].min()).select(*KEY, "week", "sold", "demand"),
        days=pl.concat(days).sort(*KEY, "origin", "horizon"),
        scores=scoring.scores(rows),
        item_scores=scoring.item_scores(rows),
        buying_scores=trial.scores() if trial else SCORES.to_frame(),
        rejected=pl.concat(rejected),
        record=scoring.record(rows),
        weeks=totals,
        engine=engine,
        model=model,
        lineage=lineage,
    )


def _relive(
    engine: Engine, events: Events, end: Watermark, days: range, reject: Callable[[pl.DataFrame], None]
) -> Iterator[int]:
    """Pauses at the start of each day, and then goes on to `end`. Rows with no time count as known all along."""
    site, waiting = engine.view().site, dict(events)
    ordered = recent_order_days(events[Kind.ORDERS], replace(end, orders=start_of(days.start, site.zone)), site)
    for today in days:
        now = start_of(today, site.zone)
        for kind, frame in waiting.items():
            known = (pl.col("time").dt.epoch("us") < now).fill_null(True) if "time" in frame else pl.lit(True)
            reject(engine.apply(kind, frame.filter(known)))
            waiting[kind] = frame.filter(~known)
        read = end.balances and min(end.balances, now)
        so_far = {warehouse: {day: own[day] for day in own if day < today} for warehouse, own in ordered.items()}
        deque(engine.advance(with_outages(replace(end, orders=now, balances=read), so_far, site)), 0)
        engine.share()
        yield today
    for kind, frame in waiting.items():
        reject(engine.apply(kind, frame))
    deque(engine.advance(with_outages(end, ordered, site)), 0)
    engine.share()


def _with_baseline_median(forecasts: pl.DataFrame, view: View, model: Forecaster) -> pl.DataFrame:
    series = view.started()
    medians = view.baseline(model, series).quantiles[:, 0, QUANTILES.index("q50")].astype(float).round(4)
    own = view.described(series).select(*KEY, baseline_median=medians)
    return forecasts.join(own, on=KEY, how="left", maintain_order="left")


def _follow(trial: Trial | None, view: View, model: Forecaster, buying: Buying, today: int) -> Trial | None:
    """Sells yesterday's demand and places today's orders. The first day starts the trial, if any item has terms."""
    series = np.arange(len(trial.followed) if trial else view.count)
    weeks = range(week_of(today - PAST_DAYS), week_of(today) + 1)
    past = view.demand(series, weeks).reshape(len(series), -1)[:, : today - monday_of(weeks.start)][:, -PAST_DAYS:]
    position = view.position(model, series, buying)
    if trial:
        trial.sell(past[:, -1])
    trial = trial or Trial(position, past, buying)
    trial.order(position)
    return trial if trial.followed.any() else None
