"""What is on its way."""

import pytest

from coldcast.domain.events import Kind
from tests.events import event
from tests.planning.shop import Shop, counted, due, on, row, shown, steady, time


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


@pytest.mark.parametrize(("purchases", "on_hand"), [([due(28, 50)], 25), ([due(29, 50)], 75)])
def test_the_usual_delivery_is_not_on_the_shelf_while_its_purchase_is_open(purchases, on_hand):
    """50 come at five each morning, and no receipts say so. The readings end on Sunday evening."""
    shop = Shop()
    shop.sell(range(28), {12: 50})
    shop.read(range(28), 75, range(5, 12))
    shop.read(range(28), 25, [*range(5), *range(12, 23)])
    shop.buy(*purchases)
    assert row(shop.close(28, hour=7))["on_hand"] == pytest.approx(on_hand, rel=0.15)
