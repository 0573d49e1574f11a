from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.models.history import HORIZONS, LEVELS, Forecast
from coldcast.planning.days import DAYS, PAST_WEEKS, Days, split
from coldcast.planning.outlook import SHOWN_DAYS, TERMS, Lots, outlook
from coldcast.planning.settings import Buying
from tests.events import at, event, instant
from tests.planning.shop import Certain, Shop, time


def steady(on_hand, *, day=28, hour=0, **terms):
    """Sells 4 every morning and 6 every evening."""
    shop = Shop()
    shop.sell(range(day), {9: 4, 18: 6})
    shop.read([day], on_hand, [hour])
    shop.add(Kind.PRODUCTS, {"lead_time_days": 2.0, "shelf_life_days": 4.0, "case_size": 6.0} | terms)
    return shop.close(day, hour=hour)


def row(shop, **buying):
    return shop.engine.take_outlook(Certain(), Buying(**buying)).row(0, named=True)


@pytest.mark.parametrize(
    ("on_hand", "every", "wanted"),
    [
        (15, 1, {"days_of_cover": 1.5, "run_out_chance": 1, "shortfall": 5, "expiring": 0, "buy": 12}),
        (25, 1, {"days_of_cover": 2.5, "run_out_chance": 0, "shortfall": 0, "expiring": 0, "buy": 6}),
        (55, 1, {"days_of_cover": 5.5, "run_out_chance": 0, "expiring": 15, "buy": 0}),
        (55, 4, {"buy": 24}),  # what is left on the fifth day is out of date
        (0, 7, {"days_of_cover": 0, "buy": 42}),  # no more than it can sell in its life
        (-3, 1, {"on_hand": -3, "shortfall": 20}),
    ],
)
def test_certain_demand_gives_the_sums_that_a_planner_would_do(on_hand, every, wanted):
    found = row(steady(on_hand), order_every_days=every)
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=1e-3)
    assert (found["date"], found["source"], found["day1"]) == (date(2026, 2, 2), "measured", 10)


def test_at_noon_only_the_rest_of_the_day_is_still_to_come():
    assert row(steady(15, day=30, hour=12))["shortfall"] == pytest.approx(1, abs=1e-3)


def test_what_is_on_hand_is_what_came_last_and_spoils_on_its_own_date():
    shop = steady(35)
    shop.add(Kind.RECEIPTS, event(time(20, 5), 99), event(time(25, 5), 40), event(time(27, 5), 5))
    assert row(shop)["expiring"] == pytest.approx(20)  # 30 from Friday, with Monday to sell 10 of them
    shop.add(Kind.RECEIPTS, event(time(26, 5), 25, expires=date(2026, 3, 1)))
    assert row(shop)["expiring"] == 0


@pytest.mark.parametrize(("term", "label"), TERMS.items())
def test_a_missing_term_is_named_and_nothing_is_suggested_unless_a_setting_gives_it(term, label):
    missing, given = row(steady(15, **{term: None})), row(steady(15, **{term: None}), **{term: 2})
    assert (missing["buy"], missing["days_of_cover"]) == (None, 1.5)
    assert f"no {label}" in missing["note"]
    assert given["buy"] > 0
    assert given == row(steady(15, **{term: 2.0}))


@pytest.mark.parametrize(("term", "own"), [("lead_time_days", 2), ("shelf_life_days", 4), ("case_size", 6)])
def test_the_term_of_a_product_outranks_the_setting(term, own):
    found = row(steady(15), **{term: 1})
    assert found[term] == own
    assert found == row(steady(15))


def test_feeds_that_end_far_apart_suggest_nothing():
    old_stock, old_orders = steady(15), steady(15)
    old_stock.sell(range(28, 35))
    old_orders.read([70], 15, [0])
    assert "no recent stock" in (found := row(old_stock.close(35, balances=False)))["note"]
    assert found["buy"] is found["on_hand"] is None
    assert "orders end too long before" in (found := row(old_orders.close(70, orders=False)))["note"]
    assert found["buy"] is None


def test_only_changed_rows_are_taken():
    shop = steady(15)
    shop.sell(range(28), sku="B")

    def taken():
        return shop.engine.take_outlook(Certain())["sku"].to_list()

    assert (taken(), taken()) == (["A", "B"], [])
    shop.sell([28])
    assert taken() == []
    shop.read([28], 99, [0])
    assert taken() == ["A"]
    shop.close(28, hour=1)
    assert taken() == ["A", "B"]


def test_a_promotion_takes_its_share_of_the_week():
    shop = steady(15)
    shop.add(Kind.PROMOTIONS, {"start": date(2026, 2, 6), "end": date(2026, 2, 6) + timedelta(days=2)})
    days = [value for name, value in row(shop).items() if name in SHOWN_DAYS[:7]]
    assert sum(days) == pytest.approx(70, abs=1e-3)
    assert min(days[4:]) > 1.2 * max(days[:4])


def plan(on_hand, days, *, service_level=0.95, **terms):
    items = pl.DataFrame({"on_hand": [float(on_hand)], **{name: [float(terms[name])] for name in TERMS}})
    lots = Lots(row=np.zeros(0, int), quantity=np.zeros(0), received=np.zeros(0, int), last_day=np.zeros(0))
    return outlook(items, lots, days, np.ones(1), Buying(service_level)).row(0, named=True)


def noisy(mean, variance):
    ones = np.ones((1, DAYS))
    return Days(mean=mean * ones, level_variance=0 * ones, noise_variance=variance * ones)


def test_chances_and_quantities_match_the_gamma_distribution():
    terms, day = {"shelf_life_days": 90, "case_size": 0.1}, stats.gamma(4, scale=5)
    chance = plan(70, noisy(20, 100), lead_time_days=3, **terms)["run_out_chance"]
    assert chance == pytest.approx(stats.gamma(12, scale=5).sf(70), abs=0.03)
    assert plan(0, noisy(20, 100), lead_time_days=1, **terms)["buy"] == pytest.approx(day.ppf(0.95), rel=0.03)


def test_a_case_that_would_mostly_spoil_is_not_bought():
    found = plan(0, noisy(0.5, 1), lead_time_days=1, shelf_life_days=3, case_size=20)
    assert (found["buy"], found["note"]) == (0, "one more case would risk too much waste")


def split_one(weekly, past, today):
    forecast = Forecast(mean=np.full((1, HORIZONS), weekly), quantiles=np.tile(2 * weekly * LEVELS, (1, HORIZONS, 1)))
    past = np.pad(past, (7 * PAST_WEEKS + today - len(past), 7 - today), constant_values=np.nan).reshape(1, -1, 7)
    return split(forecast, past, np.zeros((1, PAST_WEEKS + HORIZONS, 7), bool), today)


def test_days_follow_the_item_s_weekdays_and_a_change_within_the_week():
    week = np.array([5.0, 5, 5, 5, 10, 40, 0])
    assert split_one(70.0, np.tile(week, 8), 0).mean[0, :7] == pytest.approx(week, abs=0.01)
    assert split_one(70.0, np.array([10.0] * 56 + [30] * 4), 4).mean[0, 0] > 22


@settings(max_examples=60, deadline=None)
@given(
    past=st.lists(st.sampled_from([0.0, 0.001, 3, 50, 9e8]), min_size=7, max_size=40),
    weekly=st.sampled_from([0.0, 0.01, 70, 1e9]),
    today=st.integers(0, 6),
    on_hand=st.sampled_from([-1, 0, 0.5, 40, 9e8]),
    lead=st.sampled_from([0, 0.5, 3, 26]),
    life=st.sampled_from([0.5, 4, 27, 4000]),
    case=st.sampled_from([0.001, 1, 24]),
)
def test_any_history_gives_sound_figures_and_more_service_never_buys_less(
    past, weekly, today, on_hand, lead, life, case
):
    days = split_one(weekly, np.array(past), today)
    terms = {"lead_time_days": lead, "shelf_life_days": life, "case_size": case}
    less, more = (plan(on_hand, days, service_level=level, **terms) for level in (0.6, 0.99))
    assert all(0 <= more[name] < np.inf for name in ("shortfall", "expiring", "buy", *SHOWN_DAYS))
    assert more["expiring"] <= max(on_hand, 0) * 1.0001
    assert less["buy"] <= more["buy"]
    assert more["buy"] / case == pytest.approx(round(more["buy"] / case))


def test_a_setting_that_is_no_number_is_refused():
    with pytest.raises(ColdcastError, match="ordinary numbers"):
        Buying(service_level=float("nan"))


def test_weekly_totals_are_spread_evenly_from_the_next_monday():
    shop = Shop()
    shop.sell(range(0, 28, 7), {0: 70}, timed=False)
    shop.read([28], 25, [0])
    shop.close(28, weekly_until=instant(time(28)))
    found = row(shop, lead_time_days=2, shelf_life_days=4, case_size=1)
    assert (found["date"], found["day1"], found["day7"], found["buy"]) == (date(2026, 2, 2), 10, 10, 5)


@pytest.mark.parametrize("setting", [{"service_level": 95}, {"service_level": 1}, {"order_every_days": 0}])
def test_a_setting_outside_its_range_is_refused(setting):
    with pytest.raises(ColdcastError, match=next(iter(setting))):
        Buying(**setting)


@pytest.mark.parametrize(("counted", "received", "on_hand"), [(27, 0, 15), (27, 30, 45), (26, 0, 5)])
def test_a_morning_count_is_carried_to_the_plan_by_what_came_and_went_since(counted, received, on_hand):
    shop = Shop()
    shop.sell(range(28), {9: 4, 18: 6})
    shop.read([counted], 25, [6])
    shop.add(Kind.RECEIPTS, event(time(27, 20), received), event(time(28, 5), 99))
    found = row(shop.close(counted, hour=6).close(28, balances=False), lead_time_days=2)
    assert (found["on_hand"], found["source"], found["stock_time"]) == (on_hand, "imputed", at(time(28)))
    assert found["shortfall"] == pytest.approx(max(20 - on_hand, 0), abs=1e-3)


@pytest.mark.parametrize("expires", [date(1899, 12, 30), date(1970, 1, 1), date(9999, 12, 31)])
def test_an_expiry_that_stands_for_none_leaves_it_to_the_shelf_life(expires):
    shop = steady(35)
    shop.add(Kind.RECEIPTS, event(time(27, 5), 35, expires=expires))
    assert row(shop)["expiring"] == pytest.approx(5)
