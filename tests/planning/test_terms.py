"""The terms of an order: whose they are, and what they do to it."""

import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.planning.settings import Buying
from tests.planning.shop import on, row, steady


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


@pytest.mark.parametrize("setting", [{"service_level": 95}, {"service_level": 1}, {"order_every_days": 0}])
def test_a_setting_outside_its_range_is_refused(setting):
    with pytest.raises(ColdcastError, match=next(iter(setting))):
        Buying(**setting)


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


@pytest.mark.parametrize(("last_day", "bought"), [(None, 500), (on(33), 0)])
def test_what_would_be_left_after_an_item_s_last_day_is_waste(last_day, bought):
    assert row(steady(20, shelf_life_days=None, case_size=500.0, last_day=last_day))["buy"] == bought
