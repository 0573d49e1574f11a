"""The outlook's figures, against the sums that a planner would do."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldcast.domain.events import Kind
from coldcast.models.forecaster import Forecaster
from coldcast.planning.outlook import SHOWN_DAYS
from coldcast.planning.settings import Buying
from tests.events import event, instant
from tests.planning.shop import Certain, Shop, due, on, row, steady, time


@pytest.mark.parametrize(
    ("on_hand", "every", "wanted"),
    [
        (15, 1, {"days_of_cover": 1.5, "run_out_chance": 1, "shortfall": 5, "expiring": 0, "buy": 12}),
        (25, 1, {"days_of_cover": 2.5, "run_out_chance": 0, "shortfall": 0, "expiring": 0, "buy": 6}),
        (55, 1, {"days_of_cover": 5.5, "run_out_chance": 0, "expiring": 15, "buy": 0}),
        (55, 4, {"buy": 18}),  # the stock is out of date on the fifth day; a fourth case would sell 2 of its 6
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
        return shop.engine.take_plan(Certain()).outlook["sku"].to_list()

    assert (taken(), taken()) == (["A", "B"], [])
    shop.sell([28])
    assert taken() == []
    shop.read([28], 99, [0])
    assert taken() == ["A"]
    shop.buy(due(30, 5, sku="B"))
    assert taken() == ["B"]
    shop.close(28, hour=1)
    assert taken() == ["A", "B"]


def test_a_promotion_takes_its_share_of_the_week():
    shop = steady(15)
    shop.sell(range(11, 14))
    for day in (11, 32):
        shop.add(Kind.PROMOTIONS, {"start": on(day), "end": on(day + 2)})
    model = Forecaster.starter()
    days = shop.engine.take_plan(model, Buying()).outlook.select(SHOWN_DAYS[:7]).row(0)
    assert sum(days) == pytest.approx(shop.engine.take_forecasts(model)["mean"][0], abs=1e-2)
    assert min(days[4:]) > 1.3 * max(days[:4])


def test_weekly_totals_are_spread_evenly_from_the_next_monday():
    shop = Shop()
    shop.sell(range(0, 28, 7), {0: 70}, timed=False)
    shop.read([28], 25, [0])
    shop.buy()
    shop.close(28, weekly_until=instant(time(28)))
    found = row(shop, lead_time_days=2, shelf_life_days=4, case_size=1)
    assert (found["date"], found["day1"], found["day7"], found["buy"]) == (date(2026, 2, 2), 10, 10, 5)


def test_stock_that_never_sold_and_an_item_in_its_first_week_get_a_row():
    shop = steady(15, day=31)
    shop.read([31], 8, [0], sku="idle")
    shop.sell(range(28, 31), sku="new")
    shop.read([31], 0, [0], sku="new")
    rows = shop.engine.take_plan(Certain(), Buying(lead_time_days=1, case_size=1, shelf_life_days=5)).outlook
    idle, new = (rows.row(by_predicate=pl.col("sku") == sku, named=True) for sku in ("idle", "new"))
    assert (idle["buy"], idle["expiring"]) == (0, 8)
    assert "never sold" in idle["note"]
    assert 8 <= new["buy"] <= 40


@settings(max_examples=30)
@given(
    past=st.lists(st.sampled_from([0.001, 3, 50, 9e8]), min_size=7, max_size=16),
    on_hand=st.sampled_from([-1, 0, 0.5, 40, 9e8]),
    lead=st.sampled_from([0, 0.5, 3, 84]),
    life=st.sampled_from([1, 4, 27, None]),
    case=st.sampled_from([0.001, 1, 24]),
)
def test_any_history_gives_sound_figures_and_more_service_never_buys_less(past, on_hand, lead, life, case):
    shop = Shop()
    shop.add(Kind.ORDERS, *(event(time(day, 12), quantity) for day, quantity in enumerate(past)))
    shop.read([len(past)], on_hand, [0])
    shop.buy(due(len(past) + 1, 20))
    view = shop.close(len(past)).engine.view()
    less, more = (
        view.plan(Forecaster.starter(), np.arange(1), Buying(level, 1, lead, life, case)).outlook.row(0, named=True)
        for level in (0.6, 0.99)
    )
    assert all(0 <= more[name] < np.inf for name in ("shortfall", "expected_waste", "buy", *SHOWN_DAYS))
    assert (more["expiring"] or 0) <= max(on_hand, 0) * 1.0001
    assert less["buy"] <= more["buy"]
    assert more["buy"] / case == pytest.approx(round(more["buy"] / case))
    parts = more["top_up_to"] - max(on_hand, 0) - more["arriving"] - more["shortfall"]
    assert not more["buy"] or more["buy"] == pytest.approx(parts + case / 2, abs=case / 2 + 1e-3, rel=1e-4)
