"""What a planner tells the engine: adjustments, and the transfers and totals that follow."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.models.forecaster import Forecaster
from coldcast.planning.outlook import SHOWN_DAYS
from coldcast.planning.settings import Buying
from coldcast.rollup.read_model import read_model
from coldcast.rollup.totals import totals
from tests.events import at
from tests.planning.shop import Certain, Shop, on, time, weekly

ALL = {"warehouse": None, "sku": None}


def shop_with(*adjustments):
    shop = Shop()
    shop.sell(range(28))
    shop.add(Kind.PRODUCTS, {"warehouse": None, "category": "fruit"})
    shop.add(Kind.ADJUSTMENTS, *({"start": on(28), "end": on(34)} | each for each in adjustments))
    return shop.close(28)


def days(shop, count=8):
    shop.engine.share(Certain())
    shop.engine.republish()
    return pytest.approx(list(shop.engine.take_plan(Certain()).outlook.select(SHOWN_DAYS[:count]).row(0)), abs=1e-3)


@pytest.mark.parametrize(
    ("adjustments", "first", "eighth"),
    [
        ([{"factor": 2.0}], 20, 10),
        ([{"factor": 0.5, "end": None}], 5, 5),
        ([{"factor": 0.5, "end": None}, {"factor": 4.0}], 20, 5),
        ([ALL | {"category": "fruit", "factor": 2.0}, {"sku": None, "factor": 3.0}], 60, 10),
        ([ALL | {"category": "fish", "factor": 2.0}, {"warehouse": "south", "factor": 3.0}], 10, 10),
        ([{"factor": 3.0}, {"warehouse": None, "factor": 2.0}], 30, 10),
        ([{"quantity": 7000.0, "id": "1"}, {"factor": 2.0}], 1000, 10),
        ([{"factor": 2.0, "id": "1"}, {"factor": 3.0, "id": "1", "start": on(35), "end": on(35)}], 10, 30),
        ([{"factor": 2.0, "id": "1"}, {"id": "1", "cancelled": True}], 10, 10),
    ],
)
def test_adjustments_combine(adjustments, first, eighth):
    assert days(shop_with(*adjustments)) == [first] * 7 + [eighth]


def test_a_quantity_is_spread_over_the_days_that_are_open():
    shop = shop_with({"quantity": 12.0})
    shop.add(Kind.CLOSURES, {"start": on(29), "end": on(29)})
    assert days(shop) == [2, 0, 2, 2, 2, 2, 2, 10]


@pytest.mark.parametrize(
    ("plans", "wanted"),
    [
        ([{"category": "fruit", "quantity": 700.0}], [175, 525, 70, 700]),
        ([{"warehouse": "north", "quantity": 35.0}], [7, 21, 7, 70]),
        ([{"category": "fruit", "quantity": 560.0, "end": on(41)}], [70, 210, 70, 280]),
        ([{"quantity": 35.0}, {"category": "fruit", "quantity": 8.0}, {"sku": "A", "quantity": 1.0}], [1, 6, 7, 1]),
    ],
)
def test_the_quantity_of_a_group_is_split_as_its_items_would_have_sold(plans, wanted):
    shop = shop_with(*(ALL | each for each in plans))
    shop.sell(range(28), {12: 30}, sku="B")
    shop.sell(range(28), sku="C")
    shop.sell(range(28), warehouse="south")
    shop.add(Kind.PRODUCTS, {"sku": "B", "category": "fruit"})
    shop.engine.share(Certain())
    shop.restart()
    shop.engine.republish()
    assert shop.engine.take_forecasts(Certain()).filter(horizon=1).sort(KEY)["mean"].to_list() == pytest.approx(wanted)


def test_an_item_that_is_off_sale_or_leaves_its_category_gives_up_its_share():
    shop = shop_with(ALL | {"category": "fruit", "quantity": 100.0})
    shop.sell(range(28), sku="B")
    shop.add(Kind.PRODUCTS, {"sku": "B", "category": "fruit"})
    shop.add(Kind.CLOSURES, {"sku": "B", "start": on(28), "end": on(31)})
    assert [weekly(shop, sku)["mean"][0] for sku in "AB"] == pytest.approx([70, 30])
    shop.add(Kind.PRODUCTS, {"sku": "B", "category": "fish"})
    shop.engine.share(Certain())
    assert shop.engine.take_forecasts(Certain()).filter(horizon=1)["mean"].to_list() == pytest.approx([100, 30])


def test_what_would_spoil_goes_where_it_sells_and_the_order_allows_for_it():
    shop = Shop()
    for warehouse, held in {"north": 100, "south": 10, "west": 25}.items():
        shop.sell(range(28), warehouse=warehouse)
        shop.add(
            Kind.BALANCES, {"time": at(time(28)), "warehouse": warehouse, "quantity": float(held), "expires": on(31)}
        )
    shop.buy()
    view, terms = shop.close(28).engine.view(), {"lead_time_days": 3, "shelf_life_days": 20, "case_size": 5}
    apart, moved = (view.plan(Certain(), np.arange(3), Buying(**terms, transfer_days=days)) for days in (None, 1))
    assert (apart.transfers.height, apart.outlook["buy"].to_list()) == (0, [0, 10, 10])
    assert moved.transfers.rows() == [
        ("A", "north", to, each, on(29), each) for to, each in {"south": 30, "west": 15}.items()
    ]
    assert moved.outlook["buy"].to_list() == [0, 0, 0]
    assert moved.outlook["expiring"].to_list() == pytest.approx([15, 0, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "rows", "reason"),
    [
        (Kind.ADJUSTMENTS, [{"sku": "Z", "factor": 2.0}], "no item is known as Z"),
        (Kind.ADJUSTMENTS, [ALL | {"category": "fish", "factor": 2.0}], "no category is known as fish"),
        (Kind.ADJUSTMENTS, [{"factor": 2.0}, {"factor": 3.0, "start": on(30)}], "it overlaps a later one"),
        (Kind.ADJUSTMENTS, [{"sku": "new", "quantity": 5.0}], "give it a stock of 0"),
        (Kind.CLOSURES, [{"warehouse": "nowhere", "sku": None}], "no warehouse is known as nowhere"),
        (Kind.PRODUCTS, [{"sku": "B", "replaces": "Z"}], "no item is known as Z"),
        (Kind.PRODUCTS, [{"replaces": "A"}], "it replaces itself"),
    ],
)
def test_a_row_that_cannot_work_as_meant_is_reported(kind, rows, reason):
    shop = shop_with()
    shop.add(Kind.PRODUCTS, {"sku": "new"})
    shop.add(kind, *({"start": on(28), "end": on(34)} | each for each in rows))
    (text,) = read_model([shop.engine.view()], Certain(), Buying()).exceptions.filter(kind="Plan not applied")["text"]
    assert reason in text


@pytest.mark.parametrize("correlation", [0, 0.3, 0.9])
def test_the_range_of_a_total_follows_how_its_items_move_together(correlation):
    rng, count = np.random.default_rng(0), 30
    noise = np.sqrt(correlation) * rng.normal(size=2000) + np.sqrt(1 - correlation) * rng.normal(size=(count, 2000))
    items = pl.DataFrame({"warehouse": "north", "category": "fruit", "unit_price": [2.0] * count})
    low, mean, high = (np.full((count, 1), stats.norm(100, 10).ppf(level)) for level in (0.1, 0.5, 0.9))
    found = totals(items, mean=mean, low=low, high=high, past=100 + 10 * noise, first_week=3000)
    assert found.select("mean", "value").rows() == [(3000, 6000)] * 4
    total = (100 + 10 * noise).sum(axis=0)
    assert np.mean((found["q10"][0] < total) & (total < found["q90"][0])) == pytest.approx(0.8, abs=0.04)


def test_a_lasting_factor_is_not_applied_twice_and_the_record_scores_both():
    shop = shop_with({"factor": 0.5, "end": None})
    assert weekly(shop).select("mean", "baseline").row(0) == (35, 70)
    shop.sell(range(28, 35), {12: 5})
    assert weekly(shop.close(35)).select("mean", "baseline").row(0) == (35, 70)
    errors = shop.engine.view().errors()
    assert (errors.forecast, errors.baseline) == pytest.approx((0, 35))


def test_days_that_were_adjusted_to_nothing_say_nothing_of_later_demand():
    shop = shop_with({"factor": 0.0, "end": on(41)})
    assert weekly(shop.close(42), model=Forecaster.starter())["q50"][0] == pytest.approx(70, rel=0.15)


@pytest.mark.parametrize(("fresher_until", "moved"), [(50, 30), (33, 10)])
def test_a_transfer_is_sold_ahead_of_fresher_stock_as_far_as_that_still_sells(fresher_until, moved):
    shop = Shop()
    for warehouse, held, last_day in (("north", 100.0, 31), ("south", 50.0, fresher_until)):
        shop.sell(range(28), warehouse=warehouse)
        shop.add(
            Kind.BALANCES, {"time": at(time(28)), "warehouse": warehouse, "quantity": held, "expires": on(last_day)}
        )
    shop.buy()
    assert shop.close(28).engine.take_plan(Certain(), Buying(transfer_days=1)).transfers["quantity"].to_list() == [
        moved
    ]
