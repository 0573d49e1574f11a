"""The BO-BiLSTM paper's comparison of four networks on one series, by its own protocol and by a causal one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import process_time

import numpy as np
import polars as pl
from skopt.space import Integer, Real, Space

from coldcast.domain.arrays import Array
from coldcast.domain.settings import Tuning
from coldcast.models.metadata import Trial
from coldcast.models.metrics import point_scores
from coldcast.models.network import BiLSTM
from coldcast.offline.progress import Progress
from coldcast.research.forecast.protocols import Protocol
from coldcast.research.forecast.training import train
from coldcast.tuning.search import Hyperparameters, Objective, best, search

UNTUNED = {"hidden": 300.0, "learning_rate": 1e-2, "l2": 1e-5}
SPACE = Space(
    [
        Integer(10, 800, "log-uniform", transform="normalize", name="hidden"),
        Real(1e-3, 1, "log-uniform", transform="normalize", name="learning_rate"),
        Real(1e-10, 1e-2, "log-uniform", transform="normalize", name="l2"),
    ]
)
Train = Callable[[BiLSTM, Array, Array, Hyperparameters], Array]


@dataclass(frozen=True, kw_only=True)
class Run:
    protocol: Protocol
    method: str
    settings: Hyperparameters
    forecast: Array  # (weeks,)
    trials: list[Trial]
    seconds: float


def compare(protocol: Protocol, tuning: Tuning, progress: Progress) -> Iterator[Run]:
    for tuned in (False, True) if tuning.trials else (False,):
        for name, both_ways in (("LSTM", False), ("BiLSTM", True)):
            method, started = f"BO-{name}" if tuned else name, process_time()
            trials = []
            if tuned:
                on_trial = progress(f"{method}, {protocol.name}", tuning.trials)
                objective = validation_objective(protocol, both_ways, tuning.seed, on_trial)
                trials = search(objective, SPACE, trials=tuning.trials, seed=tuning.seed)
            settings = best(trials).settings if tuned else UNTUNED
            forecast = fit(protocol, protocol.training, settings, both_ways, tuning.seed)
            seconds = process_time() - started
            yield Run(
                protocol=protocol, method=method, settings=settings, forecast=forecast, trials=trials, seconds=seconds
            )


def fit(
    protocol: Protocol, weeks: int, settings: Hyperparameters, both_ways: bool, seed: int, train: Train = train
) -> Array:
    """Learn from the protocol's first `weeks` weeks, and forecast all of them."""
    inputs, target = protocol.scaled(weeks)
    network = BiLSTM(inputs.shape[1], int(settings["hidden"]), 1, seed=seed, both_ways=both_ways)
    return protocol.unscaled(train(network, inputs, target[:weeks], settings), weeks)


def validation_objective(
    protocol: Protocol, both_ways: bool, seed: int, on_trial: Callable[[], None], train: Train = train
) -> Objective:
    """Trials are scored by their RMSE on the last fifth of the training weeks."""
    held_out = slice(protocol.training * 4 // 5, protocol.training)

    def objective(settings: Hyperparameters) -> tuple[float, float]:
        forecast = fit(protocol, held_out.start, settings, both_ways, seed, train)
        on_trial()
        rmse = point_scores(actual=protocol.target[held_out], forecast=forecast[held_out])["rmse"]
        return rmse, 1 + settings["hidden"] / 100

    return objective


def scores(runs: list[Run]) -> pl.DataFrame:
    """The paper's Table 7, and also its forecasts against the raw totals."""
    rows = []
    for run in runs:
        protocol, training, test = run.protocol, slice(run.protocol.training), slice(run.protocol.training, None)
        parts = {"training": (protocol.target, training), "test": (protocol.target, test)}
        if not np.array_equal(protocol.target, protocol.raw):
            parts["test, raw totals"] = protocol.raw, test
        for part, (actual, weeks) in parts.items():
            scored = point_scores(actual=actual[weeks], forecast=run.forecast[weeks])
            labels = {"protocol": protocol.name, "method": run.method, "weeks": part}
            rows.append(labels | scored | run.settings | {"cpu_seconds": run.seconds})
    return pl.DataFrame(rows).fill_nan(None)
