from datetime import date

import numpy as np
import polars as pl
import pytest
import torch

from coldcast.domain.settings import Device, Tuning
from coldcast.models.adapter import Adapter
from coldcast.models.forecaster import Forecaster
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import WEEKLY
from coldcast.tuning import retune as module
from coldcast.tuning.adapting import adapt, losses
from coldcast.tuning.calibration import mean_factor
from coldcast.tuning.candidate import SPACE
from coldcast.tuning.cells import Cells
from coldcast.tuning.gate import SHARES, Validated, trusted_share
from coldcast.tuning.retune import GATE_WEEKS, retune
from tests.models.histories import daily, days_of, weekly
from tests.tuning.learnable import learnable_totals

pytestmark = pytest.mark.slow


def tune(totals, live=None, trials=4, device=Device.CPU, on_trial=lambda: None):
    return retune(
        weekly(totals), live or Forecaster.starter(), Tuning(trials, device=device), timed=False, on_trial=on_trial
    )


@pytest.fixture(scope="module")
def learnt():
    return tune(learnable_totals())


def test_a_learnable_habit_is_promoted_by_a_wide_margin(learnt):
    assert learnt.promoted
    assert learnt.model.metadata.scores["candidate"] < 0.85 * learnt.model.metadata.scores["live"]
    assert learnt.model.metadata.chosen_through == weekly(learnable_totals()).week(60 - GATE_WEEKS - 1)


def test_a_habit_by_day_is_learnt_for_the_series_that_has_it():
    """Half of the series sell double on each month's first two days."""
    day_of_month = pl.date_range(date(2025, 1, 6), date(2026, 3, 1), eager=True).dt.day().to_numpy()
    rates = 50 * (1 + (day_of_month <= 2) * (np.arange(6)[:, None] < 3))
    history = daily(np.random.default_rng(0).poisson(rates)[:, :-7])
    outcome = retune(history, Forecaster.starter(), Tuning(3, device=Device.CPU), timed=False, on_trial=lambda: None)
    assert outcome.promoted
    first_of_march = [
        days_of(history, each).mean[:, 6] / rates[:, -1] for each in (outcome.model, Forecaster.starter())
    ]
    assert abs(first_of_march[0] - 1).mean() < 0.75 * abs(first_of_march[1] - 1).mean()


def test_a_trial_learns_the_same_in_any_batch():
    history, starter = weekly(learnable_totals()), Forecaster.starter().weekly
    cells = Cells.of(history, range(140, 280, 7), starter, SiteIndex.of(history), torch.device("cpu"))
    batch = [dict(zip(SPACE.dimension_names, map(float, each), strict=True)) for each in SPACE.rvs(3, random_state=0)]
    together, alone = (
        losses(adapt(cells, WEEKLY, each, 0), cells, WEEKLY, [1])[0].sum(1) for each in (batch, batch[1:2])
    )
    assert together[1].item() == pytest.approx(alone.item(), rel=1e-3)
    assert len(set(together.tolist())) == 3


def test_the_mean_is_set_right_in_total_but_not_by_one_bulk_order():
    totals, starter = np.random.default_rng(0).poisson(700, (3, 60)), Forecaster.starter().weekly

    def factor(history, actual=1):
        cells = Cells.of(history, range(70, 413, 7), starter, SiteIndex.of(history), torch.device("cpu"))
        cells.targets[:, 0] += np.log((actual + 0.3) / 1.3) / cells.targets[:, 2]
        return mean_factor(cells, starter)

    usual = factor(weekly(totals))
    assert factor(weekly(totals), actual=1.1) == pytest.approx(1.1 * usual, abs=0.015)
    totals[0, 40] += 10_000
    assert factor(weekly(totals)) == pytest.approx(usual, abs=0.015)


def test_a_retune_repeats_exactly_and_reports_each_trial(learnt):
    calls = []
    assert tune(learnable_totals(), on_trial=lambda: calls.append(1)).model.to_bytes() == learnt.model.to_bytes()
    assert len(calls) == 4


def test_trials_run_on_one_thread_and_the_callers_number_comes_back(monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 7)
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    tune([70] * 26, trials=1, on_trial=lambda: asked.append("trial"))
    assert asked == [1, "trial", 7]


def test_the_gates_weeks_teach_nothing_and_stop_a_habit_that_has_ended(learnt):
    totals = learnable_totals()
    totals[:, -GATE_WEEKS:] = totals[:, -GATE_WEEKS - 1, None]
    outcome = tune(totals)
    assert outcome.trials == learnt.trials
    assert outcome.model.metadata.settings.get("trust", 0) < learnt.model.metadata.settings["trust"]


def test_no_model_is_judged_on_weeks_that_it_has_learnt_from(learnt):
    outcome = tune(learnable_totals()[:, :-1], learnt.model)
    assert (outcome.model, outcome.trials) == (learnt.model, ())


def test_a_stale_model_is_replaced():
    adapter, starter = Adapter(WEEKLY, torch.zeros(1, dtype=torch.int64)), Forecaster.starter()
    torch.nn.init.constant_(adapter.write, 0.05)
    totals = np.random.default_rng(0).poisson(50, (5, 40))
    assert tune(totals, Forecaster(Predictor(starter.weekly.network, adapter), starter.daily), trials=1).promoted


@pytest.mark.parametrize("totals", [[5] * 25, [0] * 60, [np.nan] * 50 + [5] * 10, [5] + [0] * 99])
def test_too_little_history_keeps_the_live_model(totals):
    outcome = tune(totals)
    assert "too little history" in outcome.verdict
    assert (outcome.model, outcome.promoted, outcome.trials) == (Forecaster.starter(), False, ())


@pytest.mark.parametrize("totals", [[70] * 26, [5] * 10 + [0] * 30, [5, 6] * 15 + [1e9] + [5, 6] * 5])
def test_a_single_odd_series_is_tuned_without_fault(totals):
    outcome = tune(totals, trials=1)
    assert np.isfinite(outcome.model.forecast(weekly(totals)).quantiles).all()


@pytest.mark.parametrize(("most", "sizes"), [(12, [3] * 4), (14, [3] * 4), (2, [3]), (90, [3] * 30)])
def test_a_large_range_is_sampled_by_whole_skus(most, sizes):
    sample = module._sample(weekly(np.ones((90, 30)), sku=np.arange(90) % 30), 20, most, seed=0)
    assert np.unique(sample.sku, return_counts=True)[1].tolist() == sizes


@pytest.mark.parametrize(
    ("slope", "bend", "weeks", "share"),
    [
        pytest.param(-1, 0, 7, 0.5, id="a gain"),
        pytest.param(-1, 2, 7, 0.25, id="an overshoot"),
        pytest.param(0.5, 0, 50, 0.5, id="a small loss after a year of gains"),
        pytest.param(0.5, 0, 7, 0, id="a small loss after a few weeks of gains"),
        pytest.param(3, 0, 50, 0, id="a large loss"),
        pytest.param(np.nan, 0, 50, 0, id="no number"),
    ],
)
def test_the_gate_weighs_its_own_weeks_against_the_validating_ones(slope, bend, weeks, share):
    shares = np.array(SHARES)[:, None]
    by_share = 10 + shares * [slope] * np.ones(GATE_WEEKS) + bend * shares**2
    assert SHARES[trusted_share(by_share, Validated(None, 0.03, weeks))] == share


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_a_gpu_that_cannot_be_used_leaves_the_work_to_the_cpu_with_a_message(learnt, caplog):
    assert tune(learnable_totals(), device=Device.CUDA).model.name == learnt.model.name
    assert "Training on the CPU" in caplog.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_learns_as_well_and_its_weights_load_on_a_cpu(learnt):
    model = Forecaster.from_bytes(tune(learnable_totals(), device=Device.CUDA).model.to_bytes())
    assert model.metadata.scores["candidate"] == pytest.approx(learnt.model.metadata.scores["candidate"], rel=0.1)


def test_slow_sellers_get_the_peak_that_their_site_has_every_year():
    rates = np.where(np.isin(np.arange(161) % 52, [5, 20, 33]), 3, 1)
    history = weekly(np.random.default_rng(0).poisson(rates, (150, 161)))
    model = retune(history, Forecaster.starter(), Tuning(1, device=Device.CPU), timed=False, on_trial=lambda: 0).model
    means = Forecaster.from_bytes(model.to_bytes()).forecast(history).mean.mean(axis=0)
    assert means[:4] == pytest.approx([3, 1, 1, 1], rel=0.15)
