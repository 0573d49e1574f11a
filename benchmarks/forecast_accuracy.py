"""What a backtest's tables do not show: weeks 5 to 13 beside Chronos-2, and the ranges of sums of days.

Usage: OMP_NUM_THREADS=1 python -m benchmarks.forecast_accuracy quarter|sums FOLDER[:COUNTRY]...
Folders are as for benchmarks/forecast.py, and `quarter` needs chronos-forecasting. Tuning is at the first origin.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.forecast import LEVELS, chronos_2, quiet, read_history
from coldcast.domain.settings import Device, Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.metrics import quantile_loss
from coldcast.planning import paths
from coldcast.planning.days import days_ahead
from coldcast.tuning.retune import retune

QUARTER, FAR, SUMMED_DAYS = 13, slice(4, 13), (2, 7, 21)


def older_than(history, weeks, origin):
    """The series that are so many weeks old at this week, as they were known then."""
    rows = np.flatnonzero(~np.isnan(history.demand[:, max(origin - weeks, 0)]))
    return rows, history.select(rows, origin)


def tuned_at(history, week):
    known = older_than(history, 1, week)[1]
    return retune(known, Forecaster.starter(), Tuning(device=Device.CPU), timed=False, on_trial=quiet).model


def quarter(history):
    """Quantile loss from three origins, six weeks apart. Both know the promotions."""
    origins = [history.weeks - QUARTER - back for back in (12, 6, 0)]
    models, pipeline = {"starter": Forecaster.starter(), "tuned": tuned_at(history, origins[0])}, chronos_2()
    losses = dict.fromkeys([*models, "Chronos-2"], 0.0)
    for origin in origins:
        rows, known = older_than(history, 8, origin)
        inputs = []
        for demand, plan in zip(known.demand, known.promotion, strict=True):
            seen = ~np.isnan(demand)
            covariates = {"past_covariates": {"on": plan[:origin][seen]}, "future_covariates": {"on": plan[origin:]}}
            inputs.append({"target": demand[seen]} | (covariates if history.promoted.any() else {}))
        theirs = pipeline.predict_quantiles(inputs, prediction_length=QUARTER, quantile_levels=LEVELS, batch_size=48)
        found = {name: model.forecast(known).quantiles for name, model in models.items()}
        found["Chronos-2"] = np.sort(torch.cat(theirs[0]).numpy().clip(0))
        for name, quantiles in found.items():
            actual = history.demand[rows, origin : origin + QUARTER]
            losses[name] += quantile_loss(actual=actual[:, FAR], quantiles=quantiles[:, FAR]).sum()
    return {name: losses[name] / losses["Chronos-2"] for name in models}


def sums(history):
    """The share of sums between the paths' q10 and q90, from nine origins eight days apart. A tie counts in part."""
    origins = [day for day in range(history.day - max(SUMMED_DAYS), 0, -8)[:9] if day >= 21]
    model, sold, inside = tuned_at(history, origins[-1] // 7), history.daily(), {days: [] for days in SUMMED_DAYS}
    for day in origins:
        rows = np.flatnonzero(np.nansum(history.demand[:, max(day // 7 - 4, 0) : day // 7], axis=1) > 0)
        known, each = history.on(day).select(rows), np.arange(len(rows))
        weeks = model.forecast(known)
        ahead = days_ahead(weeks, model.days(known, weeks, each >= 0), day % 7, max(SUMMED_DAYS))
        totals = np.cumsum([paths.demand(ahead, each, step) for step in range(max(SUMMED_DAYS))], axis=0)
        for days, found in inside.items():
            actual = sold[rows, day : day + days].sum(axis=1, keepdims=True)
            low, high = ((totals[days - 1] < actual + margin).mean(axis=1) for margin in (-1e-3, 1e-3))
            found += list((high.clip(max=0.9) - low.clip(0.1) + 1e-9).clip(0) / (high - low + 1e-9))
    return {f"{days} days": np.mean(found) for days, found in inside.items()}


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (quarter, sums)}
    if len(sys.argv) < 3 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    results = []
    for folder, _, country in (each.partition(":") for each in sys.argv[2:]):
        results.append(benchmarks[sys.argv[1]](read_history(Path(folder), country or None)))
        print(Path(folder).name, *(f"{name}: {value:.3f}" for name, value in results[-1].items()), sep="  ", flush=True)
    print(
        "geometric mean", *(f"{np.exp(np.mean([np.log(each[name]) for each in results])):.3f}" for name in results[0])
    )
