"""The backtest's orders, actuals and comparisons, through the API."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from coldcast.api.history import Buying, ColdcastError, Tuning, backtest, replay

pytestmark = pytest.mark.slow
DAYS = [date(2026, 1, 5) + timedelta(days=day) for day in range(7 * 14)]
QUICK = {"tuning": Tuning(trials=0)}
TERMS = {"lead_time_days": 2, "shelf_life_days": 3, "case_size": 1}


def orders(quantities):
    return pl.DataFrame({"time": DAYS, "sku": "A", "quantity": np.resize(quantities, len(DAYS)).astype(float)})


def test_orders_that_follow_the_weekdays_waste_less_than_the_rule_at_the_same_fill_rate():
    products = [{"sku": "A", "unit_cost": 2, "unit_price": 10, **TERMS}]
    result = backtest(orders([10, 10, 10, 10, 20, 90, 30]), weeks=3, products=products, **QUICK)
    ours, rule = result.buying_scores.iter_rows(named=True)
    assert ours["demand"] == rule["demand"] == 3 * 180 - 20  # from the first order's arrival
    assert ours["fill_rate"] == pytest.approx(rule["fill_rate"], abs=1e-3)
    assert ours["fill_rate"] > 0.95
    assert ours["waste"] < rule["waste"] / 3
    assert (rule["waste_value"], rule["lost_margin"]) == pytest.approx((2 * rule["waste"], 8 * rule["lost"]), abs=0.1)


def test_a_user_s_own_forecasts_are_scored_on_the_weeks_that_they_cover():
    theirs = [{"Item": "A", "Week": "2026-03-30", "Forecast": 77}, {"Item": "A", "Week": "2026-04-06", "Forecast": 49}]
    result = backtest(orders([10]), weeks=3, compare=theirs, **QUICK)
    assert result.scores.filter(method="your forecast", horizon=1)["wape"].item() == pytest.approx(28 / 140)
    assert result.item_scores.select("weeks", "demand", "wape_yours").row(0) == (3, 210, 0.2)
    assert result.actuals["sold"].to_list() == [70] * 3
    assert result.buying_scores.is_empty()
    with pytest.raises(ColdcastError, match="add a column `horizon`"):
        backtest(orders([10]), weeks=3, compare=[*theirs, theirs[0] | {"Forecast": 1}], **QUICK)


def test_a_plan_is_not_seen_before_it_was_known():
    change = {"sku": "A", "start": "2026-03-23", "end": "2026-04-12", "factor": 2, "time": "2026-04-01T09:00"}
    rows = backtest(orders([10]), weeks=3, adjustments=[change], **QUICK).forecasts.filter(horizon=1)
    assert (rows["mean"] / rows["baseline"]).round(2).to_list() == [1, 1, 2]


@pytest.mark.parametrize("bulk", [1_000, 10_000])
@pytest.mark.parametrize("days_ago", [1, 3, 9, 40])
def test_one_bulk_order_moves_the_quantity_by_under_a_fifth(bulk, days_ago):
    usual = np.random.default_rng(days_ago).gamma(25, 4, len(DAYS)).round()
    given = {
        "balances": [{"time": "2026-04-13T00:00", "sku": "A", "quantity": 0}],
        "purchases": pl.DataFrame(schema=["sku", "quantity", "due"]),
    }
    plain, with_bulk = (
        replay(
            orders(usual + extra * (np.arange(len(DAYS))[::-1] == days_ago - 1)),
            buying=Buying(**TERMS),
            **given,
            **QUICK,
        )
        .outlook["buy"]
        .item()
        for extra in (0, bulk)
    )
    assert with_bulk == pytest.approx(plain, rel=0.2)


def test_a_week_that_daily_forecasts_cover_in_part_is_not_scored():
    theirs = [{"Item": "A", "Date": day, "Forecast": 11} for day in DAYS[-17:-3]]
    result = backtest(orders([10]), weeks=3, compare=theirs, **QUICK)
    assert result.item_scores["wape_yours"].item() == 0.1


def test_a_backtest_takes_the_days_that_a_warehouse_did_not_report_as_unknown():
    north, south = (orders([10]).with_columns(warehouse=pl.lit(name)) for name in ("north", "south"))
    lines = pl.concat([north, south.filter(~pl.col("time").is_between(DAYS[80], DAYS[85]))])
    days = backtest(lines, weeks=3, **QUICK).days.filter(warehouse="south", origin=DAYS[85])
    assert days["mean"].to_list() == pytest.approx([10] * 14, rel=0.1)
