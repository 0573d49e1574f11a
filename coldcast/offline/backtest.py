"""Forecasts from past weeks, each made by an engine that has been fed only what was known then, and their scores."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events
from coldcast.domain.outputs import KEY, QUANTILES
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.time import monday_of, start_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.engine.track_record import Errors
from coldcast.models.forecaster import Forecaster
from coldcast.models.metrics import point_scores, quantile_scores
from coldcast.offline.progress import Progress, silent
from coldcast.offline.tuning import tuned
from coldcast.report.page import Lineage

SCORED_DAYS = 14
_METHODS = {"q50": "coldcast, median", "mean": "coldcast, mean", "last": "same as last week", "four": "four-week mean"}


@dataclass(frozen=True, kw_only=True)
class Backtested:
    forecasts: pl.DataFrame
    days: pl.DataFrame  # from the end of every day; for weekly totals, of every week
    scores: pl.DataFrame  # a row for each method and horizon; a null horizon stands for all
    record: pl.DataFrame  # the Errors of each week, one week ahead
    weeks: pl.DataFrame  # the complete ones, as known at the end
    engine: Engine  # at the end of the history
    model: Forecaster
    lineage: Lineage


def backtest(
    events: Events, site: Site, tuning: Tuning, *, weeks: int, weekly: bool = False, progress: Progress = silent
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
    for today in _relive(engine, events, end, mondays if weekly else range(mondays.start, end.today(site.zone) + 1)):
        if not frames and (history := engine.view().history()):
            model, lineage = tuned(history, model, tuning, progress)
        if today in mondays:
            frames.append(engine.take_forecasts(model))
            step()
        days.append(engine.take_days(model, SCORED_DAYS))
    forecasts = pl.concat(frames).sort(*KEY, "origin", "horizon")
    totals = engine.take_weeks().filter("complete").sort(*KEY, "week")
    rows = _beside_actuals(forecasts, totals)
    return Backtested(
        forecasts=forecasts,
        days=pl.concat(days).sort(*KEY, "origin", "horizon"),
        scores=_scores(rows),
        record=_record(rows),
        weeks=totals,
        engine=engine,
        model=model,
        lineage=lineage,
    )


def _relive(engine: Engine, events: Events, end: Watermark, days: range) -> Iterator[int]:
    """Pauses at the start of each day, and then goes on to `end`. Rows with no time count as known all along."""
    site, waiting = engine.view().site, dict(events)
    for today in days:
        now = start_of(today, site.zone)
        for kind, frame in waiting.items():
            known = (pl.col("time").dt.epoch("us") < now).fill_null(True) if "time" in frame else pl.lit(True)
            engine.apply(kind, frame.filter(known))
            waiting[kind] = frame.filter(~known)
        read = end.balances and min(end.balances, now)
        deque(engine.advance(replace(end, orders=now, balances=read)), 0)
        yield today
    for kind, frame in waiting.items():
        engine.apply(kind, frame)
    deque(engine.advance(end), 0)


def _beside_actuals(forecasts: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Against `demand`, which is what is forecast. Without balances that is just what was sold."""
    four = pl.col("demand").rolling_mean(4, min_samples=1).over(KEY)
    rules = totals.select(*KEY, origin="week", last="demand", four=four)
    rows = forecasts.join(totals, on=[*KEY, "week"]).join(rules, on=[*KEY, "origin"]).sort(*KEY, "origin", "horizon")
    if rows.is_empty():
        raise ColdcastError("No series had an order before the last complete week, so there is nothing to score.")
    return rows


def _record(rows: pl.DataFrame) -> pl.DataFrame:
    """Of every origin, where the engine's own track record keeps only the latest."""
    record = []
    for (week,), part in rows.filter(horizon=1).sort("week").group_by("week", maintain_order=True):
        actual, last, four = (part[name].to_numpy() for name in ("demand", "last", "four"))
        forecast = part.select("q10", "q50", "q90").to_numpy()
        errors = Errors.of(actual=actual, forecast=forecast, last_week=last, four_weeks=four)
        record.append({"week": week, **errors._asdict()})
    return pl.DataFrame(record)


def _scores(rows: pl.DataFrame) -> pl.DataFrame:
    scores = []
    for horizon in (None, *rows["horizon"].unique().sort()):
        part = rows.filter(horizon=horizon) if horizon else rows
        actual = part["demand"].to_numpy()
        spread = quantile_scores(actual=actual, quantiles=part.select(QUANTILES).to_numpy())
        for column, method in _METHODS.items():
            points = point_scores(actual=actual, forecast=part[column].to_numpy())
            scores.append({"method": method, "horizon": horizon, **points, **(spread if column == "q50" else {})})
    return pl.DataFrame(scores).fill_nan(None)
