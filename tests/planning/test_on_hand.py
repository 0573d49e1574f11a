"""The stock at the moment of the plan."""

from datetime import date

import pytest

from coldcast.domain.events import Kind
from coldcast.domain.units import canonical
from coldcast.domain.watermark import Outage
from tests.events import at, batch, event, instant
from tests.planning.shop import FIRST_DAY, Shop, counted, on, row, shown, steady, time


def test_what_is_on_hand_is_what_came_last_and_spoils_on_its_own_date():
    shop = steady(35)
    shop.add(Kind.RECEIPTS, event(time(20, 5), 99), event(time(25, 5), 40), event(time(27, 5), 5))
    assert row(shop)["expiring"] == pytest.approx(20)  # 30 from Friday, with Monday to sell 10 of them
    shop.add(Kind.RECEIPTS, event(time(26, 5), 25, expires=date(2026, 3, 1)))
    assert row(shop)["expiring"] == 0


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


def test_a_reading_and_a_receipt_count_before_their_hour_closes():
    shop = steady(15, hour=7)
    shop.add(Kind.BALANCES, event(time(28, 7.25), 12))
    assert [*map(row(shop).get, ("on_hand", "source", "stock_time"))] == [12, "measured", at(time(28, 7.25))]
    shop.add(Kind.RECEIPTS, event(time(28, 7.1), 99), event(time(28, 7.5), 6))
    assert row(shop)["on_hand"] == 18


@pytest.mark.parametrize(("unit", "on_hand"), [("case", 12), ("kg", 2), ("litre", None)])
def test_a_message_in_cases_is_converted_and_one_in_another_unit_is_rejected(unit, on_hand):
    shop = steady(15, unit="Kg")
    rejected = shop.engine.apply(Kind.BALANCES, batch(Kind.BALANCES, event(time(28, 0.5), 2, unit=canonical(unit))))
    assert row(shop)["on_hand"] == (on_hand or 15)
    assert ["sold in kg" in reason for reason in rejected["reason"]] == [True] * (on_hand is None)


def test_stock_follows_the_usual_demand_on_days_that_its_warehouse_has_not_reported():
    shop = steady(45, hour=1)
    shop.close(29, hour=12, balances=False, outages=(Outage("north", FIRST_DAY + 28, FIRST_DAY + 29),))
    found = row(shop)
    assert (found["on_hand"], found["days_of_cover"]) == pytest.approx((35, 3.5), abs=0.1)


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


@pytest.mark.parametrize(("timed", "received", "on_hand"), [(False, 0, 25), (False, 100, 125), (True, 100, 125)])
def test_lines_with_only_a_date_count_when_other_items_were_read_later(timed, received, on_hand):
    shop = Shop()
    shop.sell(range(28), {12 * timed: 10}, timed=timed)
    shop.read([27], 35, [6])
    shop.add(Kind.RECEIPTS, event(time(28), received, timed=False))
    assert row(shop.close(28, hour=6))["on_hand"] == on_hand
