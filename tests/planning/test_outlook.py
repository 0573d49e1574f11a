from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.units import canonical
from coldcast.domain.watermark import Outage
from coldcast.models.forecaster import Forecaster
from coldcast.planning.outlook import SHOWN_DAYS
from coldcast.planning.settings import Buying
from tests.events import at, batch, event, instant
from tests.planning.shop import FIRST_DAY, Certain, Shop, on, time


def steady(on_hand, *, day=28, hour=0, purchases=(), **terms):
    """Sells 4 every morning and 6 every evening. Purchases are given, unless they are None."""
    shop = Shop()
    shop.sell(range(day), {9: 4, 18: 6})
    shop.read([day], on_hand, [hour])
    shop.add(
        Kind.PRODUCTS, {"warehouse": None, "lead_time_days": 2.0, "shelf_life_days": 4.0, "case_size": 6.0} | terms
    )
    if purchases is not None:
        shop.buy(*purchases)
    return shop.close(day, hour=hour)


def due(day, quantity, **fields):
    return {"due": on(day), "quantity": float(quantity), **fields}


def row(shop, **buying):
    return shop.engine.take_plan(Certain(), Buying(**buying)).outlook.row(0, named=True)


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


def test_what_is_on_hand_is_what_came_last_and_spoils_on_its_own_date():
    shop = steady(35)
    shop.add(Kind.RECEIPTS, event(time(20, 5), 99), event(time(25, 5), 40), event(time(27, 5), 5))
    assert row(shop)["expiring"] == pytest.approx(20)  # 30 from Friday, with Monday to sell 10 of them
    shop.add(Kind.RECEIPTS, event(time(26, 5), 25, expires=date(2026, 3, 1)))
    assert row(shop)["expiring"] == 0


@pytest.mark.parametrize(("term", "label"), [("lead_time_days", "lead time"), ("case_size", "case size")])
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


def test_a_case_that_would_mostly_spoil_is_not_bought():
    found = row(steady(0, case_size=500.0))
    assert (found["buy"], found["note"]) == (0, "one more case would risk too much waste")


@pytest.mark.parametrize(("cost", "bought"), [(1.0, 60), (9.0, 0)])
def test_cost_and_price_decide_whether_a_case_is_worth_its_waste(cost, bought):
    """It sells 40 of the 60."""
    assert row(steady(0, case_size=60.0, unit_cost=cost, unit_price=10.0))["buy"] == bought


def test_a_setting_that_is_no_number_is_refused():
    with pytest.raises(ColdcastError, match="ordinary numbers"):
        Buying(service_level=float("nan"))


def test_weekly_totals_are_spread_evenly_from_the_next_monday():
    shop = Shop()
    shop.sell(range(0, 28, 7), {0: 70}, timed=False)
    shop.read([28], 25, [0])
    shop.buy()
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
    shop.buy()
    shop.add(Kind.RECEIPTS, event(time(27, 20), received), event(time(29, 5), 99))
    found = row(shop.close(counted, hour=6).close(28, balances=False), lead_time_days=2)
    assert (found["on_hand"], found["source"], found["stock_time"]) == (on_hand, "imputed", at(time(28)))
    assert found["shortfall"] == pytest.approx(max(20 - on_hand, 0), abs=1e-3)


@pytest.mark.parametrize("expires", [date(1899, 12, 30), date(1970, 1, 1), date(9999, 12, 31)])
def test_an_expiry_that_stands_for_none_leaves_it_to_the_shelf_life(expires):
    shop = steady(35)
    shop.add(Kind.RECEIPTS, event(time(27, 5), 35, expires=expires))
    assert row(shop)["expiring"] == pytest.approx(5)


def test_without_purchases_only_the_level_to_top_up_to_is_known():
    found = row(steady(15, purchases=None))
    assert [found[name] for name in ("buy", "run_out_chance", "shortfall", "run_out_date", "on_order")] == [None] * 5
    assert found["top_up_to"] == pytest.approx(30)
    assert "no purchases given" in found["note"]


@pytest.mark.parametrize(("lead", "every", "hour"), [(0.0, 1, 0), (2.0, 3, 0), (1.0, 1, 7)])
def test_no_purchases_are_needed_if_the_last_order_came_before_the_reading(lead, every, hour):
    assert row(steady(5, purchases=None, lead_time_days=lead, hour=hour), order_every_days=every)["buy"] > 0


def test_a_purchase_is_changed_by_its_id_in_order_of_revision_and_withdrawn_by_a_tombstone():
    shop = steady(5, purchases=[due(29, 30, id="P", revision=2), due(29, 99, id="P", revision=1)])
    assert (row(shop)["on_order"], shown(shop)["buy"]) == (30, 0)
    shop.buy({"id": "P", "sku": None, "warehouse": None, "cancelled": True})
    assert (row(shop)["on_order"], shown(shop)["buy"]) == (0, 12)


def shown(shop):
    return shop.engine.view().plan(Certain(), np.arange(1), Buying()).outlook.row(0, named=True)


@pytest.mark.parametrize(("late", "bought"), [(1, 0), (2, 12), (400, 12)])
def test_an_overdue_purchase_stays_open_but_is_not_counted_on_for_long(late, bought):
    found = row(steady(10, purchases=[due(28 - late, 50)]))
    assert (found["on_order"], found["overdue"], found["buy"]) == (50, 50, bought)


def test_receipts_fill_the_schedule_lines_of_an_order_in_turn_however_long_ago():
    shop = steady(10, purchases=[due(1, 20, id="7"), due(200, 20, id="7#2"), due(2, 5, id="8")])
    shop.add(Kind.RECEIPTS, event(time(1, 5), 25, purchase="7"), event(time(2, 5), 5, purchase="8"))
    shop.sell(range(28, 150))
    shop.close(150).restart()
    shop.engine.republish()
    assert row(shop)["on_order"] == 15


def test_a_purchase_that_expires_first_is_sold_first():
    found = row(steady(40, shelf_life_days=9.0, purchases=[due(29, 35, expires=on(30))]), order_every_days=7)
    assert (found["expected_waste"], found["run_out_date"]) == (pytest.approx(15), on(34))


def test_terms_are_the_warehouse_s_own_then_the_product_s_then_the_supplier_s():
    shop = steady(0, lead_time_days=None, supplier="S")
    shop.add(Kind.SUPPLIERS, {"supplier": "S", "warehouse": None, "lead_time_days": 5.0})
    assert row(shop, lead_time_days=9)["lead_time_days"] == 5
    shop.add(Kind.PRODUCTS, {"lead_time_days": 1.0}, {"warehouse": None, "lead_time_days": 3.0})
    shop.add(Kind.PRODUCTS, {"warehouse": "south", "case_size": 99.0})
    assert [*map(row(shop).get, ("lead_time_days", "case_size"))] == [1, 6]


@pytest.mark.parametrize(("day", "arrives", "bought"), [(29, 31, 42), (30, 35, 0)])
def test_nothing_is_bought_while_the_next_chance_makes_the_same_delivery(day, arrives, bought):
    shop = steady(0, day=day, supplier="S", shelf_life_days=9.0)
    shop.add(Kind.SUPPLIERS, {"supplier": "S", "delivery_days": "Mon Thu"})
    found = row(shop)
    assert (found["arrives"], found["buy"]) == (on(arrives), bought)


def test_a_shut_warehouse_sells_and_receives_nothing_while_its_stock_ages():
    shop = steady(40, lead_time_days=3.0)
    shop.add(Kind.CLOSURES, {"sku": None, "start": on(30), "end": on(31)})
    found = row(shop, order_every_days=2)
    assert (found["day3"], found["expiring"], found["arrives"]) == (0, pytest.approx(20), on(32))


def test_a_reading_and_a_receipt_count_before_their_hour_closes():
    shop = steady(15, hour=7)
    shop.add(Kind.BALANCES, event(time(28, 7.25), 12))
    assert [*map(row(shop).get, ("on_hand", "source", "stock_time"))] == [12, "measured", at(time(28, 7.25))]
    shop.add(Kind.RECEIPTS, event(time(28, 7.1), 99), event(time(28, 7.5), 6))
    assert row(shop)["on_hand"] == 18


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


@pytest.mark.parametrize(("unit", "on_hand"), [("case", 12), ("kg", 2), ("litre", None)])
def test_a_message_in_cases_is_converted_and_one_in_another_unit_is_rejected(unit, on_hand):
    shop = steady(15, unit="Kg")
    rejected = shop.engine.apply(Kind.BALANCES, batch(Kind.BALANCES, event(time(28, 0.5), 2, unit=canonical(unit))))
    assert row(shop)["on_hand"] == (on_hand or 15)
    assert ["sold in kg" in reason for reason in rejected["reason"]] == [True] * (on_hand is None)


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


def test_stock_follows_the_usual_demand_on_days_that_its_warehouse_has_not_reported():
    shop = steady(45, hour=1)
    shop.close(29, hour=12, balances=False, outages=(Outage("north", FIRST_DAY + 28, FIRST_DAY + 29),))
    found = row(shop)
    assert (found["on_hand"], found["days_of_cover"]) == pytest.approx((35, 3.5), abs=0.1)


def counted(day, hour, *rows, now=(28, 0), **terms):
    """The steady shop, whose stock was last read some time before the plan."""
    shop = Shop()
    shop.sell(range(28), {9: 4, 18: 6})
    shop.sell([28], {hour: sold for hour, sold in {0: 0, 9: 4, 18: 6}.items() if hour <= now[1]})
    for each in rows:
        shop.read([day], hours=[hour], **each)
    shop.add(Kind.PRODUCTS, {"warehouse": None, "lead_time_days": 2.0, "case_size": 1.0} | terms)
    shop.buy()
    return shop.close(day, hour=hour).close(now[0], hour=now[1], balances=False)


@pytest.mark.parametrize(
    "rows",
    [
        [{"location": "B1", "expires": on(40)}, {"location": "B1", "expires": on(50)}],
        [{"expires": on(40)}, {}],
        [{}, {"expires": on(40)}],
        [{"lot": "L"}, {}],
    ],
)
def test_all_parts_of_one_count_add_up(rows):
    shop = counted(27, 22)
    for each, quantity in zip(rows, (20, 15), strict=True):
        shop.read([27], quantity, [23], **each)
    assert shown(shop)["on_hand"] == shown(shop.close(27, hour=23))["on_hand"] == 35


@pytest.mark.parametrize(
    ("first", "then", "hour", "wanted"),
    [
        ({}, {"quantity": 15, "blocked": True}, 22, (20, 15)),
        ({"lot": "L"}, {"quantity": 20, "lot": "L", "blocked": True}, 23, (0, 20)),
        ({"lot": "L"}, {"quantity": 5, "lot": "L", "blocked": True}, 23, (20, 5)),
        ({"location": "B", "expires": on(40)}, {"quantity": 60, "location": "B", "expires": on(50)}, 23, (60, 0)),
    ],
)
def test_stock_that_is_blocked_or_replaced_counts_once(first, then, hour, wanted):
    shop = counted(27, 21)
    shop.read([27], 20, [22], **first)
    shop.read([27], hours=[hour], **then)
    found = shown(shop.close(27, hour=hour))
    assert (found["on_hand"], found["unusable"]) == wanted


def test_sales_since_the_count_are_not_taken_from_a_lot_that_was_out_of_date():
    """The old lot sells 6 on its last evening, and the fresh one 4 the next morning."""
    found = row(counted(27, 12, {"quantity": 20, "expires": on(27)}, {"quantity": 30, "expires": on(40)}, now=(28, 12)))
    assert (found["on_hand"], found["unusable"]) == (26, 14)


def test_a_booked_order_that_left_after_the_reading_is_taken_off_the_stock():
    shop = counted(27, 6, {"quantity": 100})
    shop.add(Kind.ORDERS, event(time(20, 9), 60, due=on(27)))
    assert row(shop)["on_hand"] == 30


@pytest.mark.parametrize(("read", "short"), [(6, 320), (20, 0)])
def test_in_the_evening_today_s_booked_order_is_still_to_be_taken_from_a_morning_count(read, short):
    shop = counted(28, read, {"quantity": 100}, now=(28, 20))
    shop.add(Kind.ORDERS, event(time(20, 9), 400, due=on(28)))
    assert row(shop)["shortfall"] == pytest.approx(short, abs=0.01)


def test_friday_s_count_is_carried_over_a_weekend_with_no_sales():
    shop = Shop()
    shop.sell([day for day in range(28) if day % 7 < 5])
    shop.read([25], 40, [6])
    assert row(shop.close(25, hour=6).close(28, hour=7, balances=False))["on_hand"] == 30


def test_with_weekly_totals_the_usual_demand_is_taken_off_since_the_reading():
    shop = Shop()
    shop.sell(range(0, 28, 7), {0: 70}, timed=False)
    shop.read([27], 35, [23])
    shop.close(27, hour=23, orders=False).close(29, hour=14, balances=False, weekly_until=instant(time(28)))
    assert row(shop)["on_hand"] == 20


@pytest.mark.parametrize(("day", "on_hand"), [(27, 15), (28, 55)])
def test_a_purchase_that_came_after_the_reading_is_in_stock_though_no_receipts_are_given(day, on_hand):
    shop = counted(27, 23, {"quantity": 15}, now=(28, 7))
    shop.buy(due(day, 40, received=40.0))
    assert [*map(row(shop).get, ("on_hand", "on_order"))] == [on_hand, 0]


def test_a_receipt_that_is_dated_ahead_leaves_its_purchase_open():
    shop = steady(15, purchases=[due(30, 40, id="P")])
    shop.add(Kind.RECEIPTS, event(time(30, 5), 40, purchase="P"))
    assert [*map(row(shop).get, ("on_hand", "on_order", "buy"))] == [15, 40, 0]


def test_a_purchase_that_waits_for_the_warehouse_to_open_is_not_late():
    shop = steady(0, purchases=[due(25, 50)])
    shop.add(Kind.CLOSURES, {"sku": None, "start": on(25), "end": on(28)})
    assert [*map(row(shop).get, ("overdue", "arriving", "buy"))] == [0, 50, 0]


@pytest.mark.parametrize(("last_day", "bought"), [(None, 500), (on(33), 0)])
def test_what_would_be_left_after_an_item_s_last_day_is_waste(last_day, bought):
    assert row(steady(20, shelf_life_days=None, case_size=500.0, last_day=last_day))["buy"] == bought


@pytest.mark.parametrize(("timed", "received", "on_hand"), [(False, 0, 25), (False, 100, 125), (True, 100, 125)])
def test_lines_with_only_a_date_count_when_other_items_were_read_later(timed, received, on_hand):
    shop = Shop()
    shop.sell(range(28), {12 * timed: 10}, timed=timed)
    shop.read([27], 35, [6])
    shop.add(Kind.RECEIPTS, event(time(28), received, timed=False))
    assert row(shop.close(28, hour=6))["on_hand"] == on_hand
