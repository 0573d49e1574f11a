"""One retune: pool the site's index, search for each network's adapter, and face the gate.

|--- training and validating weeks ---|--- gate ---|
The gate's weeks teach the adapters nothing. They decide how much of each is applied, and whether the result
takes the place of the champion, the live model.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from threading import Event
from typing import NamedTuple

import numpy as np
import torch

from coldcast.domain.settings import Device, Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metadata import Metadata, Trial
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.tuning.calibration import mean_factor
from coldcast.tuning.cells import Cells
from coldcast.tuning.gate import GATE_WEEKS, gate_losses, shrunk
from coldcast.tuning.seasonality import seasonality

logger = logging.getLogger(__name__)
MIN_WEEKS = 26  # leaves 20 to learn from
MAX_SERIES = 600  # a sample of whole SKUs stands for a larger range
_MOST_POOLED = 5_000  # series in the site's index
# Of the champion's loss. A tie goes to the candidate, whose index knows seasons that the gate's weeks cannot show.
TOLERANCE = 0.003


@dataclass(frozen=True)
class Outcome:
    model: Forecaster  # the candidate if it passed the gate, else the live model
    promoted: bool
    verdict: str
    trials: tuple[Trial, ...] = ()  # of the daily network, or for weekly totals of the weekly


class _Challenge(NamedTuple):
    predictor: Predictor
    share: float
    ratio: float  # of its loss to the champion's
    trials: tuple[Trial, ...]


def retune(
    history: History, champion: Forecaster, tuning: Tuning, *, timed: bool, on_trial: Callable[[], None]
) -> Outcome:
    """With `timed` the trials record their seconds; without, a retune repeats exactly."""
    kept = partial(Outcome, champion, False)
    if not tuning.trials:
        return kept("Tuning was skipped.")
    sold = np.flatnonzero((history.demand > 0).any(axis=0))
    weeks = history.weeks - sold[0] if len(sold) else 0
    if weeks < MIN_WEEKS:
        return kept(f"There is too little history to tune: {weeks} weeks of the {MIN_WEEKS} needed.")
    gate = history.weeks - GATE_WEEKS
    if champion.metadata.chosen_through and champion.metadata.chosen_through >= history.week(gate):
        return kept(f"Tuning waits for {GATE_WEEKS} weeks that {champion.name} has not learnt from.")
    history = history.select(slice(None), history.weeks)
    sample = _sample(history, gate, MAX_SERIES, tuning.seed)
    if not len(sample.sku):
        return kept("There is too little history to tune: nothing sold in the training weeks.")

    with _one_thread():
        pooled = _sample(history, gate, _MOST_POOLED, tuning.seed, since=0)
        model, ratio, trials = _challenge(sample, pooled, champion, tuning, timed=timed, on_trial=on_trial)
    change = f"{abs(1 - ratio):.1%} {'lower' if ratio < 1 else 'higher'} on the last {GATE_WEEKS} weeks"
    if not ratio < 1 + TOLERANCE:
        return kept(f"Kept {champion.name}: the candidate's loss was {change}.", trials)
    why = ", which is as good, and it knows more" if ratio >= 1 else ""
    return Outcome(model, True, f"Promoted {model.name}: its loss was {change}{why}.", trials)


def _challenge(
    history: History,
    pooled: History,
    champion: Forecaster,
    tuning: Tuning,
    *,
    timed: bool,
    on_trial: Callable[[], None],
) -> tuple[Forecaster, float, tuple[Trial, ...]]:
    """The candidate, its loss as a ratio to the champion's, averaged over the networks, and the last one's trials."""
    from coldcast.tuning import candidate  # its libraries take a second to load

    starter, device, before = Forecaster.starter(), training_device(tuning.device), history.weeks - GATE_WEEKS
    site, known = SiteIndex.of(pooled.select(slice(None), before)), history.select(slice(None), before)
    site = replace(site, seasonality=seasonality(known, starter.weekly, site))
    rivals = [(starter.weekly, champion.weekly, champion.metadata.weekly_trials)]
    rivals += [(starter.daily, champion.daily, champion.metadata.trials)] * history.by_day
    done, each_step = count(1), len(rivals) * (candidate.GPU_WIDENING if device.type == "cuda" else 1)
    ended = Event()

    def step() -> None:
        if ended.is_set():
            raise CancelledError
        if next(done) % each_step == 0:
            on_trial()

    def challenge(start: Predictor, live: Predictor, earlier: Sequence[Trial]) -> _Challenge:
        spec = start.network.spec
        cells = Cells.of(known, candidate.training_origins(known, spec, tuning.seed), start, site, device, idle=False)
        validated, trials = candidate.find_adapter(cells, spec, tuning, timed=timed, earlier=earlier, on_trial=step)
        found, theirs = shrunk(history, start, site, validated, device), gate_losses(history, live, champion.site).sum()
        predictor = replace(found.predictor, mean_factor=mean_factor(cells, found.predictor))
        return _Challenge(predictor, found.share, found.losses.sum() / theirs if theirs else 1, trials)

    with ThreadPoolExecutor() as pool:  # a core for each network
        try:
            results = list(pool.map(challenge, *zip(*rivals, strict=True)))
        finally:
            ended.set()  # so that Ctrl-C does not wait for the searches
    ratio, trials = float(np.mean([each.ratio for each in results])), results[-1].trials
    last = history.week(before - 1)
    metadata = Metadata(
        settings=(min(trials, key=lambda each: each.loss).settings if trials else {})
        | {"trust": results[-1].share, "seasonality": site.seasonality},
        trained_through=last,
        chosen_through=last,
        scores={"candidate": ratio, "live": 1.0},
        trials=trials,
        weekly_trials=results[0].trials,
    )
    daily = results[1].predictor if history.by_day else starter.daily
    latest = replace(SiteIndex.of(pooled), seasonality=site.seasonality)
    return Forecaster(results[0].predictor, daily, latest, metadata), ratio, trials


def training_device(wanted: Device) -> torch.device:
    """A GPU may be missing, too old for this torch, or full. Then the CPU trains, and a message says so."""
    if wanted == Device.CPU or (wanted == Device.AUTO and not torch.cuda.device_count()):
        return torch.device("cpu")
    try:
        torch.ones(2, 2, device="cuda").matrix_power(2).sum().item()
    except (AssertionError, RuntimeError) as error:
        logger.warning("Training on the CPU, since PyTorch cannot use a GPU here: %s", str(error).partition("\n")[0])
        return torch.device("cpu")
    return torch.device("cuda")


def _sample(history: History, weeks: int, most: int, seed: int, since: int | None = None) -> History:
    """Whole SKUs that sold before `weeks`, by default within a year, up to `most` series. A larger SKU goes alone."""
    selling = (history.demand[:, max(0, weeks - 52) if since is None else since : weeks - 1] > 0).any(axis=1)
    skus, sku = np.unique(history.names[:, 1], return_inverse=True)
    rows = np.flatnonzero(np.isin(sku, sku[selling]))
    place = np.random.default_rng(seed).permutation(len(skus))[sku[rows]]
    order = np.argsort(place, kind="stable")
    ends = np.bincount(place).cumsum()[place[order]]  # how many series are taken once each row's SKU is whole
    return history.select(rows[order[ends <= ends[:1].max(initial=most)]])


@contextmanager
def _one_thread() -> Iterator[None]:
    """An adapter's steps are too small to share out: further threads only spin."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
