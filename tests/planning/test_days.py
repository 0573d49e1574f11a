"""The days and sample paths that planning is given."""

import numpy as np
import pytest

from coldcast.models.forecaster import Forecaster
from coldcast.models.pretrain import simulated_history
from coldcast.planning import paths
from coldcast.planning.days import days_ahead
from tests.models.histories import daily, days_of, weekly


def ahead(history, count=28):
    days = days_of(history) if history.by_day else None
    return days_ahead(Forecaster.starter().forecast(history), days, history.day % 7, count)


def drawn(days):
    """(series, days, paths)."""
    rows = np.arange(len(days.mean))
    return np.stack([paths.demand(days, rows, day) for day in range(days.mean.shape[1])], axis=1)


def poisson(rates, days):
    return np.random.default_rng(0).poisson(np.array(rates)[:, None], (len(rates), days))


@pytest.mark.parametrize("history", [daily(poisson([0.1, 1, 30], 200)), weekly(poisson([0.5, 7, 200], 30))])
def test_the_paths_have_the_days_means_however_far_and_in_any_batch(history):
    days = ahead(history, 200)
    np.testing.assert_allclose(drawn(days).mean(axis=2), days.mean, rtol=0.3, atol=0.01)
    np.testing.assert_allclose(drawn(days).mean(axis=2).sum(axis=1), days.mean.sum(axis=1), rtol=0.01)
    np.testing.assert_allclose(drawn(days.select(slice(2, 3))), drawn(days)[2:], rtol=1e-5)
    assert days.mean[2, -70:].mean() == pytest.approx(30, rel=0.15)


def test_beyond_the_daily_forecast_the_weeks_are_spread_over_the_item_s_weekdays():
    history = daily(np.tile([5, 5, 5, 5, 10, 40, 0], 12)[:-3])
    week = ahead(history, 91).mean[0, 38:45]
    assert week.sum() == pytest.approx(Forecaster.starter().forecast(history).mean[0, 6])
    assert week == pytest.approx([5, 5, 5, 5, 10, 40, 0], rel=0.12, abs=0.3)


def test_a_slow_seller_sells_whole_units_by_day_or_by_week():
    by_day, by_week = drawn(ahead(daily(poisson([0.4], 200)))), drawn(ahead(weekly(poisson([1.5], 60))))
    assert (by_day == by_day.round()).all()
    assert (by_day == 0).mean() == pytest.approx(np.exp(-by_day.mean()), abs=0.1)  # as Poisson's would be
    weeks = by_week.reshape(4, 7, -1).sum(axis=1)
    np.testing.assert_allclose(weeks, weeks.round(), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("weekly_share", [0, 1])
def test_sums_of_days_are_calibrated_on_unseen_simulated_demand(weekly_share):
    inside = {days: [] for days in ((7, 21) if weekly_share else (2, 7, 21))}
    for seed in range(200, 216):
        history = simulated_history(np.random.default_rng(seed), series=64, weeks=40, weekly_share=weekly_share)
        history = history.select(
            np.flatnonzero((history.demand[:, 30:37] > 5).all(axis=1) & ~history.closed.any(axis=(1, 2)))
        )
        actual = history.demand[:, 37:].repeat(7, axis=1) / 7 if weekly_share else history.daily()[:, -21:]
        sums = drawn(ahead(history.on(7 * 37), 21)).cumsum(axis=1)
        for days, found in inside.items():
            low, high = np.quantile(sums[:, days - 1], [0.1, 0.9], axis=1)
            found += list((low <= actual[:, :days].sum(axis=1)) & (actual[:, :days].sum(axis=1) <= high))
    assert [np.mean(each) for each in inside.values()] == pytest.approx([0.8] * len(inside), abs=0.07)
