"""One retune: search, train, and face the gate.

|--- training weeks ---|--- validation ---|--- gate ---|
Trials learn from the first part and are scored on the second. The best settings then learn from both,
and that candidate meets the live model on the third.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Device, Tuning
from coldcast.models.about import About, Trial
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.tuning.adapting import SPACE, adapt, stage_work
from coldcast.tuning.gate import contest
from coldcast.tuning.search import Objective, Settings, best, search
from coldcast.tuning.validation import Readings

MIN_WEEKS = 26
GATE_WEEKS = 6
MAX_SERIES = 600  # a sample of whole SKUs stands for a larger range
_TRAINING_WEEKS = 104
_HOPELESS = 1.02  # of the best loss so far


@dataclass(frozen=True)
class Outcome:
    model: Forecaster  # the candidate if it passed the gate, else the live model
    promoted: bool
    verdict: str
    trials: tuple[Trial, ...] = ()


def retune(history: History, live: Forecaster, tuning: Tuning, *, timed: bool, on_trial: Callable[[], None]) -> Outcome:
    """With `timed` the search weighs trials by their seconds; without, by counted work, and repeats exactly."""
    if not tuning.trials:
        return Outcome(live, False, "Tuning was skipped.")
    device = training_device(tuning.device)
    sold = np.flatnonzero((history.demand > 0).any(axis=0))
    weeks = history.weeks - sold[0] if len(sold) else 0
    if weeks < MIN_WEEKS:
        return Outcome(live, False, f"There is too little history to tune: {weeks} weeks of the {MIN_WEEKS} needed.")
    gate = history.weeks - GATE_WEEKS
    if live.about.chosen_through and live.about.chosen_through >= history.week(gate):
        return Outcome(live, False, f"Tuning waits for {GATE_WEEKS} weeks that {live.name} has not learnt from.")
    validation = gate - min(max(weeks // 6, 6), 13)
    history = _sample(history, validation, tuning.seed)
    if not len(history.sku):
        return Outcome(live, False, "There is too little history to tune: nothing sold in the training weeks.")

    origins = range(max(1, gate - _TRAINING_WEEKS), gate)
    readings = Readings.of(history.select(slice(None), gate), origins, device)
    objective = validation_objective(readings, validation, tuning.seed, on_trial)
    trials = tuple(
        search(objective, SPACE, trials=tuning.trials, seed=tuning.seed, timed=timed, earlier=live.about.trials)
    )
    chosen, last = best(trials), history.week(gate - 1)
    candidate = Forecaster.starter()
    if chosen.loss < 1:
        *_, adapter = adapt(readings, chosen.settings, weeks=gate, seed=tuning.seed)
        about = About(settings=chosen.settings, trained_through=last, chosen_through=last, trials=trials)
        candidate = Forecaster(candidate.network, adapter.cpu(), about)
    if candidate.name == live.name:
        return Outcome(live, False, f"Kept {live.name}: the search found nothing better.", trials)

    result = contest(history, candidate=candidate, live=live, weeks=GATE_WEEKS)
    change = f"{abs(result.gain):.1%} {'lower' if result.gain > 0 else 'higher'} on the last {GATE_WEEKS} weeks"
    if not result.won:
        doubt = ", too small or unsteady a gain" if result.gain > 0 else ""
        return Outcome(live, False, f"Kept {live.name}: the candidate's loss was {change}{doubt}.", trials)
    scores = {"candidate": float(result.candidate.sum()), "live": float(result.live.sum())}
    model = Forecaster(candidate.network, candidate.adapter, replace(candidate.about, scores=scores))
    return Outcome(model, True, f"Promoted {model.name}: its loss was {change}.", trials)


def training_device(wanted: Device) -> torch.device:
    if wanted == Device.CUDA and not torch.cuda.is_available():
        raise ColdcastError("PyTorch finds no CUDA device here; use --device cpu or --device auto.")
    return torch.device("cuda" if wanted != Device.CPU and torch.cuda.is_available() else "cpu")


def validation_objective(readings: Readings, weeks: int, seed: int, on_trial: Callable[[], None]) -> Objective:
    """Learn from the first `weeks` weeks. The loss is that on the rest, as a ratio to the starter's."""
    held_out = readings.since(weeks)
    starter, lowest = held_out.loss(None) or 1, 1.0

    def objective(settings: Settings) -> tuple[float, float]:
        nonlocal lowest
        work = 0.0
        for adapter in adapt(readings, settings, weeks=weeks, seed=seed):
            loss = held_out.loss(adapter) / starter
            work += stage_work(settings)
            if not loss < _HOPELESS * lowest:
                break
        lowest = min(lowest, loss)
        on_trial()
        return loss, work

    return objective


def _sample(history: History, weeks: int, seed: int) -> History:
    """Whole SKUs that sold in the year before `weeks`, up to MAX_SERIES series."""
    selling = (history.demand[:, max(0, weeks - 52) : weeks - 1] > 0).any(axis=1)
    skus, sku = np.unique(history.sku, return_inverse=True)
    rows = np.flatnonzero(np.isin(sku, sku[selling]))
    place = np.random.default_rng(seed).permutation(len(skus))[sku[rows]]
    return history.select(rows[np.argsort(place, kind="stable")[:MAX_SERIES]])
