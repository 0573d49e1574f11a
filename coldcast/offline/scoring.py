"""Scores a backtest's forecasts against `demand`, which is what is forecast. Without balances that is what was sold."""

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.outputs import KEY, QUANTILES
from coldcast.engine.track_record import Errors
from coldcast.models.metrics import point_scores, quantile_scores

_METHODS = {"q50": "coldcast, median", "mean": "coldcast, mean", "last": "same as last week", "four": "four-week mean"}
_BASELINE = {"baseline": "coldcast, mean before adjustments"}
_COMPARED = {"yours": "your forecast", "q50": "coldcast, median, on your weeks"}


def beside_actuals(forecasts: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """The forecasts of the weeks that are over, with those weeks' totals and the simple rules' forecasts."""
    four = pl.col("demand").rolling_mean(4, min_samples=1).over(KEY)
    rules = totals.select(*KEY, origin="week", last="demand", four=four)
    rows = forecasts.join(totals, on=[*KEY, "week"]).join(rules, on=[*KEY, "origin"]).sort(*KEY, "origin", "horizon")
    if rows.is_empty():
        raise ColdcastError("No series had an order before the last complete week, so there is nothing to score.")
    return rows


def record(rows: pl.DataFrame) -> pl.DataFrame:
    """Of every origin, where the engine's own track record keeps only the latest."""
    weeks = []
    for (week,), part in rows.filter(horizon=1).sort("week").group_by("week", maintain_order=True):
        actual, last, four, own = (part[name].to_numpy() for name in ("demand", "last", "four", "baseline_median"))
        forecast = part.select("q10", "q50", "q90").to_numpy()
        errors = Errors.of(actual=actual, forecast=forecast, baseline=own, last_week=last, four_weeks=four)
        weeks.append({"week": week, **errors._asdict()})
    return pl.DataFrame(weeks)


def scores(rows: pl.DataFrame) -> pl.DataFrame:
    """`wape_in_stock` leaves out the weeks with lost sales, so it rests on no estimate of coldcast's."""
    found, methods = [], _METHODS | (_BASELINE if (rows["mean"] != rows["baseline"]).any() else {})
    for horizon in (None, *rows["horizon"].unique().sort()):
        part = rows.filter(horizon=horizon) if horizon else rows
        compared = [(part.drop_nulls("yours"), _COMPARED)] if "yours" in part and part["yours"].count() else []
        for own, named in ((part, methods), *compared):
            actual, in_stock = own["demand"].to_numpy(), own.filter(pl.col("demand") == pl.col("sold"))
            spread = quantile_scores(actual=actual, quantiles=own.select(QUANTILES).to_numpy())
            for column, method in named.items():
                points = point_scores(actual=actual, forecast=own[column].to_numpy())
                points |= (spread if column == "q50" else {}) | in_stock.select(wape_in_stock=_wape(column)).row(
                    0, named=True
                )
                found.append({"method": method, "horizon": horizon, **points})
    return pl.DataFrame(found, infer_schema_length=None).fill_nan(None)


def item_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """One week ahead. Each error is a WAPE, and `bias` that of the mean."""
    actual, theirs = pl.col("demand"), pl.col("yours") if "yours" in rows else pl.lit(None, pl.Float64)
    return (
        rows.filter(horizon=1)
        .with_columns(yours=theirs)
        .group_by(KEY, maintain_order=True)
        .agg(
            weeks=pl.len(),
            demand=actual.sum(),
            wape=_wape("q50"),
            bias=pl.when(actual.sum() > 0).then(pl.sum("mean") / actual.sum() - 1),
            coverage=actual.is_between("q10", "q90").mean(),
            wape_last_week=_wape("last"),
            wape_four_weeks=_wape("four"),
            wape_yours=_wape("yours"),
        )
        .with_columns(pl.col(pl.Float64).round(4))
    )


def _wape(column: str) -> pl.Expr:
    actual = pl.col("demand").filter(pl.col(column).is_not_null()).sum()
    return pl.when(actual > 0).then((pl.col(column) - pl.col("demand")).abs().sum() / actual)
