"""The search for one network's adapter."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from skopt.space import Integer, Real, Space

from coldcast.domain.settings import Tuning
from coldcast.models.adapter import HIDDEN
from coldcast.models.history import History
from coldcast.models.metadata import Trial
from coldcast.models.spec import Spec
from coldcast.models.training import on_sale
from coldcast.tuning.adapting import adapt, losses
from coldcast.tuning.cells import Cells
from coldcast.tuning.gate import SHARES, Validated
from coldcast.tuning.search import BatchObjective, Hyperparameters, best, search_batches

SPACE = Space(
    [
        Integer(16, HIDDEN, "log-uniform", transform="normalize", name="hidden"),
        Real(1.5e-4, 6e-3, "log-uniform", transform="normalize", name="learning_rate"),
        Real(1e-4, 3e-2, "log-uniform", transform="normalize", name="l2"),  # the share by which a step decays
        # How fast these inputs learn, beside the starter's states.
        *(Real(0.05, 3, "log-uniform", transform="normalize", name=name) for name in ("calendar", "seasons", "habits")),
    ]
)
_YEARS_DAYS = 1095  # how far back origins go
_MOST_ROWS, _MOST_ORIGINS = 20_000, 240  # series times origins bounds the time and memory; so do origins alone
_BLOCK_WEEKS, _ONE_IN = 7, 3  # one block of weeks in so many validates
_LEAST_GAIN = 0.005  # on those weeks; the best of many trials gains a little by luck
_MOST_VALIDATED = 30_000  # cells
_AT_ONCE = 5  # trials on a CPU
GPU_WIDENING = 16  # a GPU runs this many times the trials, and as many times more at once


def find_adapter(
    cells: Cells, spec: Spec, tuning: Tuning, *, timed: bool, earlier: Sequence[Trial], on_trial: Callable[[], None]
) -> tuple[Validated | None, tuple[Trial, ...]]:
    """Trials learn from most weeks and are scored on the others. The best then learns from all, if it was any good."""
    if not len(cells):
        return None, ()
    widening, (training, validation) = GPU_WIDENING if cells.week.is_cuda else 1, _split(cells, spec)
    if not (len(training) and len(validation)):
        return None, ()
    objective = _validation_objective(training, validation, spec, tuning.seed, on_trial)
    budget = {"trials": tuning.trials * widening, "batch": _AT_ONCE * widening}
    trials = tuple(search_batches(objective, SPACE, **budget, seed=tuning.seed, timed=timed, earlier=earlier))
    chosen = best(trials)
    if not chosen.loss < 1 - _LEAST_GAIN:
        return None, trials
    adapter = adapt(cells, spec, [chosen.settings], tuning.seed)
    return Validated(adapter, 1 - chosen.loss, len(torch.unique(validation.week))), trials


def _split(cells: Cells, spec: Spec) -> tuple[Cells, Cells]:
    """Into training and validating cells, a third of the weeks.

    By day those are blocks all through the history, so that they hold its holidays. By week they are its end: a swing
    that lasts for months would be learnt from the blocks on both sides of one, and pass for a gain.
    """
    last = cells.week.max()
    block = _BLOCK_WEEKS if spec.daily else (last - cells.origin.min()) // _ONE_IN + 1
    # A forecast that crosses from one block into the next would carry a shock of one part into the other.
    starts, ends = ((last - each) // block % _ONE_IN == 0 for each in (cells.origin, cells.week))
    return cells.select(~starts & ~ends), cells.select(starts & ends & cells.near)


def training_origins(history: History, spec: Spec, seed: int) -> list[int]:
    """In days, evenly spread. The last week's is always among them."""
    step, first = 1 if spec.daily else 7, 7 * (int((~np.isnan(history.demand)).any(axis=0).argmax()) + 1)
    days = np.arange(7 * history.weeks - 7, max(first, 7 * history.weeks - _YEARS_DAYS) - 1, -step)
    series = np.mean([on_sale(history, week).sum() for week in np.unique(days // 7)])
    parts = np.array_split(days, min(len(days), _MOST_ORIGINS, int(_MOST_ROWS / series) + 1))
    random = np.random.default_rng(seed)
    return [int(parts[0][0]), *(int(random.choice(part)) for part in parts[1:])]


def _validation_objective(
    training: Cells, validation: Cells, spec: Spec, seed: int, on_trial: Callable[[], None]
) -> BatchObjective:
    """The loss is that on the validating cells, as a ratio to the starter's."""
    order = torch.randperm(len(validation), generator=torch.Generator().manual_seed(seed))
    validation = validation.select(order[:_MOST_VALIDATED])
    starter = float(validation.losses(validation.no_change(), spec).sum()) or 1

    def objective(batch: Sequence[Hyperparameters]) -> list[tuple[float, float]]:
        tried = losses(adapt(training, spec, batch, seed), validation, spec, SHARES[-1:])[0].sum(dim=1)
        for _ in batch:
            on_trial()
        return [(loss / starter, 1) for loss in tried.tolist()]

    return objective
