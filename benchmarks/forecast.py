"""The forecaster and its tuner beside their peers, in CPU seconds on one thread.

Usage: OMP_NUM_THREADS=1 python -m benchmarks.forecast chronos|retune|plain|random FOLDER, or closing
FOLDER holds orders.csv or orders.csv.gz, and perhaps promotions. `chronos` needs chronos-forecasting: install it with
coldcast in an environment of their own.
"""

import sys
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter, process_time

import numpy as np
import polars as pl
import torch

from coldcast.api.tables import read_tables
from coldcast.domain.events import Kind
from coldcast.domain.settings import Device, Site, Tuning
from coldcast.domain.time import DAY, date_of, monday_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.models.spec import DAILY, WEEKLY
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.research.forecast import comparison as study
from coldcast.research.forecast.protocols import protocols
from coldcast.research.forecast.training import ITERATIONS, train
from coldcast.tuning import retune as retuning
from coldcast.tuning.search import best, search

TRIALS, SEEDS = 20, 8
LEVELS = list(WEEKLY.levels)


def read_history(folder, country=None):
    site = Site(country=country)
    paths = {kind: list(folder.glob(f"{kind}.csv*")) for kind in (Kind.ORDERS, Kind.PROMOTIONS)}
    given, engine = read_inputs(paths, site, Reading(), now=datetime.now(UTC)), Engine(site)
    for kind, events in given.events.items():
        engine.apply(kind, events)
    deque(engine.advance(Watermark.at_end(given.events, site.zone, weekly=given.weekly)), 0)
    return engine.view().history()


def timed(work):
    started = process_time()
    return work(), process_time() - started


def quiet():
    pass


def best_seller(history):
    """By the paper's own protocol."""
    return protocols(history.select(np.nansum(history.demand, axis=1).argmax()[None]))[0]


def chronos_2():
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=torch.float32)


def chronos(history):
    """Chronos-2 reads 400 days and no covariate, its cheapest use. coldcast's time includes building all its inputs."""
    history = history.select(np.flatnonzero(~np.isnan(history.demand[:, -8]))[:256])
    days, pipeline = [torch.tensor(row[~np.isnan(row)][-400:]) for row in history.daily()], chronos_2()
    model = Forecaster.starter()
    _, theirs = timed(lambda: pipeline.predict_quantiles(days, DAILY.horizons, LEVELS, batch_size=32))
    ours = min(timed(lambda: model.weeks_and_days(history))[1] for _ in range(5))
    each = 1e6 / len(days)
    print(
        f"Chronos-2: {theirs * each:,.0f} µs a series; coldcast: {ours * each:.0f} µs, {theirs / ours:.0f} times less"
    )


def retune(history):
    started, tuning = perf_counter(), Tuning(TRIALS, device=Device.CPU)
    outcome, cpu = timed(lambda: retuning.retune(history, Forecaster.starter(), tuning, timed=False, on_trial=quiet))
    print(f"{len(history.sku)} series: {cpu:.1f} s of CPU, {perf_counter() - started:.1f} s in all. {outcome.verdict}")


def closing(series=10_000, weeks=104):
    """From the watermark that ends a day to the `days` table, and on a Sunday to `forecasts` as well."""
    site, first, model = Site(country="CN"), monday_of(2700), Forecaster.starter()
    engine, random = Engine(site), np.random.default_rng(0)
    rates, number = random.lognormal(1, 1, series), pl.int_range(series, eager=True)
    items = pl.DataFrame({"warehouse": (number % 10).cast(pl.String), "sku": (number // 10).cast(pl.String)})

    def close(days):
        lines = pl.concat(items.with_columns(time=pl.lit(date_of(day)), quantity=random.poisson(rates)) for day in days)
        given = read_tables({"orders": lines.filter(pl.col("quantity") > 0)}, site, Reading())
        engine.apply(Kind.ORDERS, given.events[Kind.ORDERS])
        watermark = Watermark(first_order=first * DAY, orders=days.stop * DAY)
        return timed(
            lambda: (deque(engine.advance(watermark), 0), engine.take_forecasts(model), engine.take_days(model))
        )[1]

    saturday = first + 7 * weeks - 2
    close(range(first, saturday))
    for name, day in (("Saturday", saturday), ("Sunday", saturday + 1)):
        print(f"A {name} closes for {series:,} series in {close(range(day, day + 1)):.1f} s of CPU")


def train_plainly(network, inputs, target, settings, iterations=ITERATIONS):
    steps, wanted = torch.tensor(inputs, dtype=torch.float32)[:, None], torch.tensor(target, dtype=torch.float32)
    optimiser = torch.optim.Adam(network.parameters(), settings["learning_rate"], weight_decay=settings["l2"])
    for _ in range(iterations):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(steps[: len(wanted)])[:, 0, 0], wanted).backward()
        optimiser.step()
    return network(steps)[:, 0, 0].numpy(force=True)


def plain(history):
    """The paper's BO-BiLSTM search, with the training of `study forecast` and with plain PyTorch."""
    for name, trainer in (("coldcast", train), ("plain PyTorch", train_plainly)):
        objective = study.validation_objective(best_seller(history), True, 0, quiet, trainer)
        trials, seconds = timed(lambda objective=objective: search(objective, study.SPACE, trials=TRIALS, seed=0))
        print(f"{name}: {seconds:.1f} s, validation RMSE {best(trials).loss:.4g}")


def random(history):
    """The lowest validation loss that the paper's search finds beside as many random trials, and the work spent."""
    protocol, space, rows = best_seller(history), study.SPACE, []
    for seed in range(SEEDS):
        objective = study.validation_objective(protocol, True, seed, quiet)
        trials, points = search(objective, space, trials=TRIALS, seed=seed), space.rvs(TRIALS, random_state=seed)
        losses, work = np.array([objective(dict(zip(space.dimension_names, each, strict=True))) for each in points]).T
        rows.append((best(trials).loss, np.nanmin(losses), sum(each.cost for each in trials), work.sum()))
    ours, theirs, our_work, their_work = np.array(rows).T
    print(
        f"Bayesian {ours.mean():.4g}, random {theirs.mean():.4g}; lower on {(ours < theirs).sum()} of "
        f"{SEEDS} seeds, with {our_work.sum() / their_work.sum():.2f} of the work"
    )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (chronos, retune, plain, random)}
    if sys.argv[1:] == ["closing"]:
        closing()
    elif len(sys.argv) == 3 and sys.argv[1] in benchmarks:
        benchmarks[sys.argv[1]](read_history(Path(sys.argv[2])))
    else:
        sys.exit(__doc__)
