"""An item that replaces another takes over its history, its demand, its stock and its purchases."""

import numpy as np
import pytest

from coldcast.domain.events import Kind
from coldcast.models.forecaster import Forecaster
from coldcast.planning.settings import Buying
from tests.events import event
from tests.planning.shop import Certain, Shop, due, on, steady, time, weekly

TERMS = Buying(lead_time_days=2, shelf_life_days=9, case_size=1)


def selling():
    shop = Shop()
    shop.sell(range(28))
    return shop.close(28)


def replaced(on_hand, *, purchases=(), old=(), **new):
    """A sells 10 a day, and B replaces it. An order covers the third day."""
    shop = steady(on_hand, purchases=purchases, shelf_life_days=9.0, case_size=1.0, **dict(old))
    shop.add(Kind.PRODUCTS, {"sku": "B", "warehouse": None, "replaces": "A"} | new)
    return shop


def planned(shop, *names):
    """By SKU."""
    shop.engine.share(Certain(), TERMS)
    view = shop.engine.view()
    rows = view.plan(Certain(), np.arange(view.count), TERMS).outlook.sort("sku")
    return [pytest.approx(each, abs=1e-3) for each in rows.select(names).rows()]


@pytest.mark.parametrize(
    ("on_hand", "purchases", "wanted"),
    [(25, [], (25, 0, 5, 0)), (12, [due(29, 15)], (12, 15, 3, 0)), (100, [], (100, 0, 0, 10))],
)
def test_a_renamed_code_leaves_its_stock_and_purchases_to_the_new_one(on_hand, purchases, wanted):
    shop = replaced(on_hand, purchases=purchases)
    shop.engine.share(Certain(), TERMS)
    shop.restart()
    assert planned(shop, "on_hand", "on_order", "buy", "expiring")[1] == wanted
    assert planned(shop, "buy", "expiring")[0] == (0, 0)


@pytest.mark.parametrize(("read", "own", "on_hand"), [(None, None, 21), (0, 7, 28), (0, 0, 21), (11, 20, 20)])
def test_the_stock_of_both_codes_counts_once(read, own, on_hand):
    """4 are sold under the new code at nine. A later count of that alone holds what was booked over to it."""
    shop = replaced(25)
    shop.sell([28], {9: 4}, sku="B")
    shop.read([] if read is None else [28], own, [read], sku="B")
    assert planned(shop.close(28, hour=12, balances=False), "on_hand")[1] == (on_hand,)


@pytest.mark.parametrize(("last_day", "bought"), [(None, 4), (on(40), 4), (on(29), 10)])
def test_what_is_left_on_the_successor_s_first_day_is_sold_until_its_own_last(last_day, bought):
    shop = replaced(26, old={"last_day": last_day}, first_day=on(30))
    assert planned(shop, "buy", "day2", "day3") == [(0, 10, 0), (bought, 0, 10)]


def test_two_codes_that_sell_side_by_side_are_bought_for_one_demand():
    shop = replaced(0, old={"last_day": on(41)})
    shop.sell(range(28, 35), {12: 6})
    shop.sell(range(28, 35), {12: 4}, sku="B")
    shop.close(35)
    assert [weekly(shop, sku)["mean"][:2].to_list() for sku in "AB"] == [[42, 0], pytest.approx([28, 70])]


def test_stock_goes_down_a_chain_and_is_shared_and_returns_if_the_link_is_changed():
    shop = replaced(30)
    shop.add(Kind.PRODUCTS, {"sku": "C", "replaces": "B"}, {"sku": "D", "replaces": "B"})
    assert planned(shop, "on_hand", "buy")[2:] == [(15, 0), (15, 0)]
    shop.add(Kind.BALANCES, event(time(28, 0.5), 20))
    assert planned(shop, "on_hand", "buy")[2:] == [(10, 5), (10, 5)]
    shop.add(Kind.PRODUCTS, {"sku": "D", "replaces": "Z"})
    assert planned(shop, "on_hand")[2:] == [(20,), (None,)]


def test_a_predecessor_s_promotions_explain_its_history():
    shop, model = selling(), Forecaster.starter()
    shop.sell(range(21, 28), {13: 20})
    shop.add(Kind.PROMOTIONS, {"start": on(21), "end": on(27)})
    own = weekly(shop, "A", model)["mean"].to_list()
    shop.add(Kind.PRODUCTS, {"sku": "B", "replaces": "A"})
    assert weekly(shop, "B", model)["mean"].to_list() == pytest.approx(own, rel=1e-3)


def test_a_renamed_code_is_bought_once_and_a_link_can_be_changed():
    shop = selling()
    shop.sell(range(28, 31))
    shop.sell(range(31, 35), sku="B")
    shop.sell(range(35), {12: 1}, sku="C")
    shop.add(Kind.PRODUCTS, {"sku": "B", "warehouse": None, "replaces": "A"})
    assert [weekly(shop.close(35), sku)["mean"][0] for sku in "ABC"] == [0, 70, 7]
    shop.restart()
    shop.add(Kind.PRODUCTS, {"sku": "B", "warehouse": None, "replaces": "C"}, {"sku": "D", "replaces": "B"})
    assert [weekly(shop, sku)["mean"][0] for sku in "ABCD"] == [30, 0, 0, 47]


def test_the_empty_shelf_of_a_renamed_code_adds_nothing_to_its_successor():
    shop = Shop()
    shop.sell(range(28))
    shop.sell(range(28, 35), sku="B")
    shop.read(range(21, 28), 50)
    shop.read(range(28, 35), 0)
    shop.add(Kind.PRODUCTS, {"sku": "B", "warehouse": None, "replaces": "A"})
    assert weekly(shop.close(35), "B")["mean"][0] == 70


@pytest.mark.parametrize(
    ("kind", "plan"), [(Kind.PRODUCTS, {"last_day": on(27)}), (Kind.CLOSURES, {"start": on(28), "end": on(41)})]
)
def test_days_on_which_neither_item_was_on_sale_are_no_fall_in_demand(kind, plan):
    shop = selling()
    shop.add(Kind.PRODUCTS, {"sku": "B", "replaces": "A", "first_day": on(42)})
    shop.add(kind, plan)
    assert weekly(shop.close(42), "B", Forecaster.starter())["q50"][0] == pytest.approx(70, rel=0.15)


def test_a_successor_with_no_first_day_begins_when_its_predecessor_ends():
    shop = selling()
    shop.add(Kind.PRODUCTS, {"last_day": on(34)}, {"sku": "B", "replaces": "A"})
    assert [weekly(shop, sku)["mean"][:2].to_list() for sku in "AB"] == [[70, 0], [0, 70]]
