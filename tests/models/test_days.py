"""The daily network, and what both networks make of bulk orders, closures and earlier years."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldcast.domain.settings import Site
from coldcast.models.forecaster import Forecaster
from coldcast.models.pretrain import simulated_history
from coldcast.models.site_index import SiteIndex
from tests.models.histories import calendar, daily, days_of, weekly

WEEK = np.array([1, 0.9, 0.9, 1, 1.3, 1.6, 0.3])


def sales(days, level=100, series=1):
    return np.random.default_rng(0).poisson(level * np.resize(WEEK, days), (series, days)).astype(float)


def weeks_of(history):
    return Forecaster.starter().forecast(history)


def spread(forecast):
    return forecast.quantiles[..., -1] - forecast.quantiles[..., 0]


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 0, 1e-6, 1, 7, 1e4, 1e12]), min_size=7, max_size=120))
def test_any_days_give_finite_ordered_forecasts(days):
    result = days_of(daily(days))
    assert np.isfinite(result.knots).all()
    assert (np.diff(result.knots, prepend=0) >= 0).all()
    assert 0 <= result.mean.min() <= result.mean.max() <= 20 * max(days) + 1e-5


@pytest.mark.parametrize("day", [10, 7 * 60 + 3])
def test_a_sku_s_days_are_the_same_alone(day):
    history = simulated_history(np.random.default_rng(day), series=60, weeks=61, weekly_share=0).on(day)
    history = history.select(np.flatnonzero(~np.isnan(history.demand[:, -1])))
    whole = days_of(history).knots
    for sku in np.unique(history.sku)[:8]:
        rows = np.flatnonzero(history.sku == sku)
        np.testing.assert_allclose(
            days_of(history.select(rows)).knots, whole[rows], rtol=1e-4, atol=1e-5 * whole[rows].max()
        )


def test_the_days_follow_the_weekdays_and_add_up_to_the_weeks():
    history = daily(sales(140))
    days = days_of(history).mean.reshape(4, 7)
    np.testing.assert_allclose(days, np.tile(100 * WEEK, (4, 1)), rtol=0.1)
    np.testing.assert_allclose(days.sum(axis=1), weeks_of(history).mean[0, :4], rtol=1e-5)


def test_a_change_within_the_week_is_followed():
    assert days_of(daily([10] * 56 + [30] * 4)).mean[0, 0] > 20


def test_a_standing_order_has_a_narrow_range():
    result = days_of(daily([10] * 56))
    assert 9.3 < result.quantiles[0, :7].min() <= result.quantiles[0, :7].max() < 10.7


@pytest.mark.parametrize("bulk", [1_000, 10_000])
@pytest.mark.parametrize("ago", [1, 4, 9, 60, 360])
def test_one_bulk_order_moves_neither_mean_nor_spread_by_a_fifth(bulk, ago):
    usual = sales(400)
    odd = usual + bulk * (np.arange(400) == 400 - ago)
    totals = (weekly(each[:, 1:].reshape(57, 7).sum(axis=1)) for each in (odd, usual))
    for one, other in (map(days_of, map(daily, (odd, usual))), map(weeks_of, totals)):
        np.testing.assert_allclose(one.mean, other.mean, rtol=0.1)
        np.testing.assert_allclose(spread(one).sum(), spread(other).sum(), rtol=0.2)


def test_an_item_that_stopped_selling_expects_next_to_nothing():
    history = daily(sales(150) * (np.arange(150) < 108))
    assert days_of(history).mean[0, :7].mean() < 3


@pytest.mark.parametrize("totals", [[1], [3], [2, 3], [0.4], [12, 5]])
def test_a_new_item_s_mean_stays_near_its_sales(totals):
    assert weeks_of(weekly(totals)).mean.max() <= 2 * max(totals)


@pytest.mark.parametrize("shut", [slice(126, 140), slice(136, 140), slice(60, 140)])
@pytest.mark.parametrize("by_day", [True, False])
def test_closed_days_are_no_fall_in_demand(shut, by_day):
    sold, closed = sales(140), np.zeros((1, 7 * 33), bool)
    sold[:, shut], closed[:, shut] = 0, True
    fields = {"closed": closed.reshape(1, -1, 7)}
    history = daily(sold, **fields) if by_day else weekly(sold.reshape(20, 7).sum(axis=1), **fields)
    assert weeks_of(history).quantiles[0, 0, 4] == pytest.approx(700, rel=0.1)
    assert not by_day or days_of(history).quantiles[0, :7, 4] == pytest.approx(100 * WEEK, abs=20)


@pytest.mark.parametrize("told", ["by the plan", "by the lines"])
def test_last_year_s_promotion_lifts_nothing_when_none_is_planned(told):
    on = np.isin(np.arange(70), [5, 19, 20, 41])
    sold = sales(490)
    history = daily(sold * (1 + on.repeat(7)), promotion=on * (told == "by the plan"))
    history = replace(history, price_types=np.stack([~on, on, 0 * on], axis=1)[None] * 1.0)
    np.testing.assert_allclose(weeks_of(history).mean[0, :4], 700, rtol=0.06)


def shut_on(history, *days):
    """Its days with no sale on these dates."""
    sold = history.daily()
    sold[:, [(each - history.first_week).days for each in days]] = 0
    return daily(sold, **calendar(Site(country="DE"), history.first_week, history.weeks))


def test_a_holiday_on_which_the_site_has_always_been_shut_gets_no_demand():
    first = date(2023, 1, 2)  # the origin is Sunday 29 March 2026, and Good Friday is 3 April
    history = daily(sales(169 * 7), first_week=first)
    median = days_of(shut_on(history, date(2023, 4, 7), date(2024, 3, 29), date(2025, 4, 18))).quantiles[0, :, 4]
    assert median[4] == 0
    assert min(median[3], median[11], median[18]) > 80


def test_the_site_s_index_tells_a_new_item_of_a_season_that_it_has_not_seen():
    starter, season = Forecaster.starter(), np.where(np.isin(np.arange(120 * 7) // 7 % 52, [17, 18, 19]), 2, 1)
    site = SiteIndex.of(daily(sales(120 * 7, series=40) * season))
    new = sales(120 * 7, level=2)
    new[:, : 110 * 7] = np.nan
    means = Forecaster(starter.weekly, starter.daily, site).forecast(daily(new)).mean[0]
    assert means[1:4].min() > 1.05 * means[[0, 6, 7]].max()


def test_an_item_that_is_on_promotion_whenever_it_sells_has_a_mean_near_its_sales():
    sold = sales(700, level=8) * (np.arange(700) % 23 > 0)
    planned = np.pad(sold > 0, ((0, 0), (0, 91)), constant_values=True)
    history = replace(daily(sold), promoted=planned.reshape(1, -1, 7))
    assert days_of(history).mean.mean() == pytest.approx(8, rel=0.12)
