"""The forecaster and its tuner beside their peers, in CPU seconds on one thread.

Usage: OMP_NUM_THREADS=1 python benchmarks/forecast.py chronos|autolstm|plain|random FOLDER
FOLDER holds orders.csv or orders.csv.gz, and perhaps promotions. `chronos` needs chronos-forecasting, and `autolstm`
needs neuralforecast and optuna: install them with coldcast in an environment of their own.
"""

import sys
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from time import process_time

import numpy as np
import torch

from coldcast.domain.events import Kind
from coldcast.domain.settings import Device, Site, Tuning
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.models.spec import WEEKLY
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.research.forecast import comparison as study
from coldcast.research.forecast.protocols import protocols
from coldcast.research.forecast.training import ITERATIONS, train
from coldcast.tuning import adapting, candidate, retune
from coldcast.tuning.search import best, search

TRIALS, SEEDS = 20, 8
HORIZONS, LEVELS = WEEKLY.horizons, list(WEEKLY.levels)


def read_history(folder):
    site = Site()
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


def chronos(history):
    """Chronos-2 reads the totals alone, which is its cheapest use; coldcast's time includes building all its inputs."""
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=torch.float32)
    totals = [torch.tensor(row[~np.isnan(row)], dtype=torch.float32) for row in history.demand]

    def peer():
        pipeline.predict_quantiles(totals, prediction_length=HORIZONS, quantile_levels=LEVELS, batch_size=32)

    starter = Forecaster.starter()
    widest = starter
    theirs = min(timed(peer)[1] for _ in range(2))
    print(f"{len(totals)} series of {history.weeks} weeks. Chronos-2: {theirs / len(totals) * 1e6:,.0f} µs a series")
    for name, model in (("starter", starter), ("with the widest adapter", widest)):
        ours = min(timed(lambda model=model: model.forecast(history))[1] for _ in range(10))
        print(f"coldcast, {name}: {ours / len(totals) * 1e6:.0f} µs a series, {theirs / ours:.0f} times less")


def autolstm(history):
    """AutoLSTM is held to small networks and few steps; its default search space costs more."""
    import pandas as pd
    from neuralforecast import NeuralForecast
    from neuralforecast.auto import AutoLSTM
    from neuralforecast.losses.pytorch import MQLoss

    def config(trial):
        hidden = trial.suggest_categorical("hidden", [16, 32, 64])
        return {
            "encoder_hidden_size": hidden,
            "decoder_hidden_size": hidden,
            "encoder_n_layers": 1,
            "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
            "input_size": 4 * HORIZONS,
            "max_steps": 500,
            "num_lr_decays": 2,
            "start_padding_enabled": True,
            **dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False),
        }

    series, week = np.nonzero(~np.isnan(history.demand))
    frame = pd.DataFrame({"unique_id": series, "ds": week, "y": history.demand[series, week]})
    auto = AutoLSTM(HORIZONS, MQLoss(quantiles=LEVELS), config=config, backend="optuna", num_samples=TRIALS)
    tuning = Tuning(TRIALS, device=Device.CPU)
    _, ours = timed(lambda: retune.retune(history, Forecaster.starter(), tuning, timed=False, on_trial=quiet))
    _, theirs = timed(lambda: NeuralForecast([auto], freq=1).fit(frame))
    print(f"{len(history.sku)} series: coldcast {ours:.1f} s, AutoLSTM {theirs:.1f} s, a share of {ours / theirs:.3f}")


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
    """The lowest validation loss that each search finds in as many trials, and the work that it spends."""
    protocol = best_seller(history)
    origins = None
    problems = {
        "the paper's search": (study.SPACE, lambda seed: study.validation_objective(protocol, True, seed, quiet)),
        "the tuner": (
            adapting.SPACE,
            lambda seed: candidate.validation_objective(origins, history.weeks - 13, seed, quiet),
        ),
    }
    for name, (space, objective_for) in problems.items():
        rows = []
        for seed in range(SEEDS):
            trials, blind = search(objective_for(seed), space, trials=TRIALS, seed=seed), objective_for(seed)
            points = space.rvs(TRIALS, random_state=seed)
            losses, work = np.array([blind(dict(zip(space.dimension_names, each, strict=True))) for each in points]).T
            rows.append((best(trials).loss, np.nanmin(losses), sum(each.cost for each in trials), work.sum()))
        ours, theirs, our_work, their_work = np.array(rows).T
        print(
            f"{name}: Bayesian {ours.mean():.4g}, random {theirs.mean():.4g}; lower on {(ours < theirs).sum()} of "
            f"{SEEDS} seeds, with {our_work.sum() / their_work.sum():.2f} of the work"
        )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (chronos, autolstm, plain, random)}
    if len(sys.argv) != 3 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]](read_history(Path(sys.argv[2])))
