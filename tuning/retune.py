"""One retune: search, train, and face the gate.

|--- training weeks ---|--- validation ---|--- gate ---|
Trials learn from the first part and are scored on the second. The best settings then learn from both,
and that candidate challenges the champion, the live model, on the third.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Device, Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metadata import Trial
from coldcast.tuning.gate import compare

MIN_WEEKS = 26  # leaves 14 to train on
GATE_WEEKS = 6  # enough for a standard error; the candidate never learns from them
MAX_SERIES = 600  # a sample of whole SKUs stands for a larger range


@dataclass(frozen=True)
class Outcome:
    model: Forecaster  # the candidate if it passed the gate, else the live model
    promoted: bool
    verdict: str
    trials: tuple[Trial, ...] = ()


def retune(
    history: History, champion: Forecaster, tuning: Tuning, *, timed: bool, on_trial: Callable[[], None]
) -> Outcome:
    """With `timed` the search weighs trials by their seconds; without, by counted work, and repeats exactly."""
    kept = partial(Outcome, champion, False)
    if not tuning.trials:
        return kept("Tuning was skipped.")
    device = training_device(tuning.device)
    sold = np.flatnonzero((history.demand > 0).any(axis=0))
    weeks = history.weeks - sold[0] if len(sold) else 0
    if weeks < MIN_WEEKS:
        return Outcome(
            champion, False, f"There is too little history to tune: {weeks} weeks of the {MIN_WEEKS} needed."
        )
    gate = history.weeks - GATE_WEEKS
    if champion.metadata.chosen_through and champion.metadata.chosen_through >= history.week(gate):
        return Outcome(
            champion, False, f"Tuning waits for {GATE_WEEKS} weeks that {champion.name} has not learnt from."
        )
    validation = gate - min(max(weeks // 6, 6), 13)
    history = _sample(history, validation, tuning.seed)
    if not len(history.sku):
        return kept("There is too little history to tune: nothing sold in the training weeks.")

    from coldcast.tuning.candidate import find_candidate  # its libraries take a second to load

    candidate, trials = find_candidate(
        history.select(slice(None), gate),
        tuning,
        device,
        training_weeks=validation,
        timed=timed,
        earlier=champion.metadata.trials,
        on_trial=on_trial,
    )
    if candidate.name == champion.name:
        return kept(f"Kept {champion.name}: the search found nothing better.", trials)

    result = compare(history, challenger=candidate, champion=champion, weeks=GATE_WEEKS)
    change = f"{abs(result.gain):.1%} {'lower' if result.gain > 0 else 'higher'} on the last {GATE_WEEKS} weeks"
    if not result.won:
        doubt = ", too small or unsteady a gain" if result.gain > 0 else ""
        return kept(f"Kept {champion.name}: the candidate's loss was {change}{doubt}.", trials)
    scores = {"candidate": float(result.challenger.sum()), "live": float(result.champion.sum())}
    model = Forecaster(candidate.network, candidate.adapter, replace(candidate.metadata, scores=scores))
    return Outcome(model, True, f"Promoted {model.name}: its loss was {change}.", trials)


def training_device(wanted: Device) -> torch.device:
    if wanted == Device.CUDA and not torch.cuda.is_available():
        raise ColdcastError("PyTorch finds no CUDA device here; use --device cpu or --device auto.")
    return torch.device("cuda" if wanted != Device.CPU and torch.cuda.is_available() else "cpu")


def _sample(history: History, weeks: int, seed: int) -> History:
    """Whole SKUs that sold in the year before `weeks`, up to MAX_SERIES series. A larger SKU is sampled alone."""
    selling = (history.demand[:, max(0, weeks - 52) : weeks - 1] > 0).any(axis=1)
    skus, sku = np.unique(history.sku, return_inverse=True)
    rows = np.flatnonzero(np.isin(sku, sku[selling]))
    place = np.random.default_rng(seed).permutation(len(skus))[sku[rows]]
    order = np.argsort(place, kind="stable")
    ends = np.bincount(place).cumsum()[place[order]]  # how many series are taken once each row's SKU is whole
    return history.select(rows[order[ends <= ends[:1].max(initial=MAX_SERIES)]])
