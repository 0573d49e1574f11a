"""The search for an adapter's settings, and the candidate that the best of them give."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from coldcast.domain.settings import Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metadata import Metadata, Trial
from coldcast.tuning.adapting import SPACE, adapt, stage_work
from coldcast.tuning.origins import Origins
from coldcast.tuning.search import Hyperparameters, Objective, best, search

_MOST_ORIGINS = 104  # two years; it bounds the memory of the starter's states
_HOPELESS = 1.02  # of the best loss so far: a trial that is further behind after a stage stops


def find_candidate(
    history: History,
    tuning: Tuning,
    device: torch.device,
    *,
    training_weeks: int,
    timed: bool,
    earlier: Sequence[Trial],
    on_trial: Callable[[], None],
) -> tuple[Forecaster, tuple[Trial, ...]]:
    """Trials learn from the first `training_weeks`, and the best from all. If none beats the starter, that is it."""
    origins = Origins.of(history, range(max(1, history.weeks - _MOST_ORIGINS), history.weeks), device)
    objective = validation_objective(origins, training_weeks, tuning.seed, on_trial)
    with _one_thread():
        trials = tuple(search(objective, SPACE, trials=tuning.trials, seed=tuning.seed, timed=timed, earlier=earlier))
        chosen, starter = best(trials), Forecaster.starter()
        if chosen.loss >= 1:
            return starter, trials
        *_, adapter = adapt(origins, chosen.settings, weeks=history.weeks, seed=tuning.seed)
    last = history.week(history.weeks - 1)
    metadata = Metadata(settings=chosen.settings, trained_through=last, chosen_through=last, trials=trials)
    return Forecaster(starter.network, adapter.cpu(), metadata), trials


def validation_objective(origins: Origins, weeks: int, seed: int, on_trial: Callable[[], None]) -> Objective:
    """Learn from the first `weeks` weeks. The loss is that on the rest, as a ratio to the starter's."""
    held_out = origins.since(weeks)
    starter, lowest = held_out.loss(None) or 1, 1.0

    def objective(settings: Hyperparameters) -> tuple[float, float]:
        nonlocal lowest
        work = 0.0
        for adapter in adapt(origins, settings, weeks=weeks, seed=seed):
            loss = held_out.loss(adapter) / starter
            work += stage_work(settings)
            if not loss < _HOPELESS * lowest:
                break
        lowest = min(lowest, loss)
        on_trial()
        return loss, work

    return objective


@contextmanager
def _one_thread() -> Iterator[None]:
    """An adapter's steps are too small to share out: further threads only spin."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
