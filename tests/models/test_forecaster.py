from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.settings import Site
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.models.metrics import quantile_loss
from coldcast.models.pretrain import simulated_history
from coldcast.models.spec import WEEKLY
from tests.models.histories import calendar, weekly

HORIZONS, MEDIAN = 4, WEEKLY.levels.index(0.5)


def forecast(history):
    return Forecaster.starter().forecast(history).first(HORIZONS)


def noisy(weeks, level=100.0, noise=0.08):
    return level * np.random.default_rng(0).lognormal(0, noise, weeks)


def market(seed, weeks, series=60):
    history = simulated_history(np.random.default_rng(seed), series=series, weeks=weeks, weekly_share=seed % 2)
    return history.select(np.flatnonzero(~np.isnan(history.demand[:, -1])))


@given(st.lists(st.sampled_from([0, 0, 1e-6, 1, 7, 1e4, 1e12]), min_size=1, max_size=260))
def test_any_totals_give_finite_ordered_forecasts(totals):
    result = forecast(weekly(totals))
    assert np.isfinite(result.quantiles).all()
    assert (np.diff(result.quantiles, prepend=0) >= 0).all()
    assert (result.mean >= 0).all()
    assert result.mean.max() <= 20 * max(totals) + 1e-5


@pytest.mark.parametrize("weeks", [3, 60, 170])
def test_a_sku_is_forecast_the_same_alone_and_in_any_order(weeks):
    history = market(weeks, weeks, series=300)
    whole = forecast(history).quantiles
    order = np.random.default_rng(0).permutation(len(whole))
    np.testing.assert_allclose(forecast(history.select(order)).quantiles, whole[order], rtol=5e-5, atol=5e-5)
    for sku in np.unique(history.sku)[:15]:
        rows = np.flatnonzero(history.sku == sku)
        np.testing.assert_allclose(forecast(history.select(rows)).quantiles, whole[rows], rtol=5e-5, atol=5e-5)


def test_weeks_before_a_series_starts_change_nothing():
    history = market(1, 150, series=200)
    starts = np.isnan(history.demand).sum(axis=1)
    assert (starts > 0).sum() > 20
    for row in np.flatnonzero(starts)[:40]:
        padded, start = history.select(np.array([row])), starts[row]
        padded.promoted[:, :start] = False  # else the first week would continue a promotion
        names = "demand", "days", "price_types", "price", "promoted", "depth", "closed"
        by_week = {name: getattr(padded, name)[:, start:] for name in names}
        by_week |= {name: getattr(padded, name)[start:] for name in ("calendar", "festival")}
        trimmed = replace(padded, first_week=padded.week(int(start)), **by_week)
        np.testing.assert_allclose(forecast(trimmed).quantiles, forecast(padded).quantiles, rtol=5e-5, atol=5e-5)


def test_quantiles_and_mean_are_calibrated_on_unseen_simulated_demand():
    below, shares, ours, naive = [], [], 0, 0
    for seed in range(100, 110):
        history = market(seed, 90, series=150)
        rows = np.flatnonzero((history.demand[:, -20:-HORIZONS] > 0).all(axis=1))
        known, actual = history.select(rows, 90 - HORIZONS), history.demand[rows, -HORIZONS:]
        result, level = forecast(known), known.demand[:, -13:].mean(axis=1, keepdims=True)
        below.append(actual[..., None] <= result.quantiles)
        shares.append(actual / result.mean)
        ours += (quantile_loss(actual=actual, quantiles=result.quantiles) / level).sum()
        naive += (np.abs(actual - known.demand[:, -1:]) / level).sum()
    np.testing.assert_allclose(np.concatenate(below).mean(axis=(0, 1)), WEEKLY.levels, atol=0.05)
    assert np.concatenate(shares).mean() == pytest.approx(1, abs=0.05)
    assert ours < 0.65 * naive


@pytest.mark.parametrize(
    ("totals", "low", "high"),
    [
        pytest.param([70] * 30, 67, 73, id="steady"),
        pytest.param([70], 55, 85, id="one week"),
        pytest.param([0.02], 0.012, 0.028, id="one week, in tonnes"),
        pytest.param([21] * 2, 17, 26, id="new"),
        pytest.param([42] * 17 + [0] * 13, 0, 1, id="ended"),
        pytest.param([3] + [0] * 11, 0, 1, id="rare"),
        pytest.param([0] * 9, 0, 1e-4, id="only returns"),
        pytest.param([49] * 16 + [449], 40, 100, id="a bulk order"),
        pytest.param([49] * 16 + [4e7], 40, 100, id="a vast order"),
        pytest.param([49] * 10 + [4e7, 49, 4e7, 49, 49], 40, 100, id="two vast orders"),
        pytest.param([10] * 30 + [500] * 6, 350, 650, id="a lasting rise"),
    ],
)
def test_odd_items_get_sensible_forecasts(totals, low, high):
    result = forecast(weekly(totals))
    assert low <= result.quantiles[0, 0, MEDIAN] <= high
    assert low <= result.mean[0, 0] <= 1.5 * high


def test_a_seasonal_item_is_expected_back():
    totals = noisy(104 + 18) * np.isin(np.arange(104 + 18) % 52, range(18, 34))
    assert forecast(weekly(totals[18:])).mean[0, -1] > 20
    assert forecast(weekly(totals[18:-16])).mean[0, -1] < 5


def test_a_planned_promotion_lifts_its_own_week():
    promotion = np.isin(np.arange(64), [3, 11, 17, 28, 34, 45, 52, 62])
    median = forecast(weekly(noisy(60) * (1 + promotion[:60]), promotion=promotion[None] * 1.0)).quantiles[0, :, MEDIAN]
    np.testing.assert_allclose(median, [100, 100, 200, 100], rtol=0.2)


def test_the_spring_festival_is_followed_when_it_moves():
    first, weeks = date(2024, 1, 1), 109  # the coming weeks are those of 2, 9, 16 and 23 February 2026
    dates = calendar(Site(country="CN"), first, weeks)
    totals = noisy(weeks) * (1 - 0.9 * dates["calendar"][:weeks, :5, 0].mean(axis=1))
    history = weekly(totals, **dates)
    assert history.week(weeks) + timedelta(weeks=2) == date(2026, 2, 16)
    median = forecast(history).quantiles[0, :, MEDIAN]
    assert median[2] < 50 < 75 < min(median[:2])


def test_joined_shards_are_forecast_as_they_are_apart():
    history = market(5, 30)
    shards = [history.select(np.flatnonzero(history.sku % 2 == number)) for number in (0, 1)]
    shards = [replace(each, sku=np.unique(each.sku, return_inverse=True)[1]) for each in shards]
    apart = np.concatenate([forecast(each).quantiles for each in shards])
    np.testing.assert_allclose(forecast(History.join(shards)).quantiles, apart, rtol=5e-5, atol=5e-5)
