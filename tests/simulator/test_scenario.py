"""The truth is checked against ledgers rebuilt from the users' tables alone."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import Scenario

SERIES = ["warehouse", "sku"]
SMALL = Scenario(warehouse_count=3, sku_count=3, weeks=6)
TIME = pl.col("time")

scenarios = st.builds(
    Scenario,
    seed=st.integers(0, 1000),
    warehouse_count=st.integers(1, 3),
    sku_count=st.integers(1, 10),
    weeks=st.integers(1, 3),
    daily_lines=st.floats(1, 40),
    tightness=st.floats(0, 1),
    drop_rate=st.floats(0, 1),
)


@pytest.fixture(scope="module")
def default():
    return simulate(Scenario())


def standing(simulated):
    return simulated.tables[Kind.ORDERS].filter((pl.col("status") != "cancelled").all().over("id"))


def grid(simulated, rows, column, width):
    rows = rows.join(simulated.series.with_row_index(), on=SERIES).select("index", "quantity", column=column)
    totals = np.zeros((len(simulated.series), width))
    np.add.at(totals, (rows["index"].to_numpy(), rows["column"].to_numpy()), rows["quantity"].to_numpy())
    return totals


def hourly(simulated, rows):
    hour = ((TIME - simulated.hours[0]).dt.total_seconds() + 3599) // 3600
    return grid(simulated, rows, hour, len(simulated.hours))


def unrecorded_loss(simulated):
    """(series, hours after the first)"""
    flows = hourly(simulated, simulated.tables[Kind.RECEIPTS]) - hourly(simulated, standing(simulated))
    return flows[:, 1:] - np.diff(simulated.stock)


@given(scenarios)
def test_stock_follows_the_flows_but_for_spoilage_at_night(scenario):
    simulated = simulate(scenario)
    loss = unrecorded_loss(simulated)
    write_off = simulated.hours[1:].dt.hour().is_in([3, 23]).to_numpy()
    assert simulated.stock.min() >= 0
    assert loss.min() > -1e-9
    np.testing.assert_allclose(loss[:, ~write_off], 0, atol=1e-9)


@given(scenarios)
def test_sales_add_up_and_are_lost_only_when_stock_runs_out(scenario):
    simulated = simulate(scenario)
    week = (TIME - simulated.hours[0]).dt.total_days() // 7
    np.testing.assert_allclose(grid(simulated, standing(simulated), week, scenario.weeks), simulated.sold, atol=1e-9)
    ran_out = (simulated.stock.reshape(*simulated.sold.shape, -1) == 0).any(axis=2)
    assert (simulated.demand >= simulated.sold).all()
    assert (simulated.demand == simulated.sold)[~ran_out].all()


@given(scenarios)
def test_balances_are_true_and_tables_are_well_formed(scenario):
    simulated = simulate(scenario)
    balances = simulated.tables[Kind.BALANCES]
    reported = hourly(simulated, balances.with_columns(quantity=1.0)) == 1
    assert reported.sum() == len(balances)
    np.testing.assert_array_equal(hourly(simulated, balances)[reported], simulated.stock[reported])
    assert not simulated.tables[Kind.ORDERS].select("id", "revision").is_duplicated().any()
    for kind in (Kind.ORDERS, Kind.RECEIPTS, Kind.BALANCES):
        table = simulated.tables[kind]
        assert table["time"].is_sorted()
        assert all(quantity == round(quantity, 1) for quantity in table["quantity"].unique())


def test_the_seed_decides_everything():
    first, again, other = simulate(SMALL), simulate(SMALL), simulate(replace(SMALL, seed=1))
    assert all(first.tables[kind].equals(again.tables[kind]) for kind in first.tables)
    assert not first.tables[Kind.ORDERS].equals(other.tables[Kind.ORDERS])


def test_tightness_changes_sales_and_not_demand():
    loose, usual, tight = (simulate(replace(SMALL, tightness=each)) for each in (0, 0.3, 1))
    np.testing.assert_array_equal(loose.sold, loose.demand)
    np.testing.assert_array_equal(tight.demand, loose.demand)
    assert tight.sold.sum() < 0.85 * usual.sold.sum()
    assert usual.sold.sum() < loose.sold.sum()


def test_skipping_balances_changes_nothing_else():
    whole, part = simulate(SMALL), simulate(replace(SMALL, skip_balances=True))
    assert part.tables.keys() == whole.tables.keys() - {Kind.BALANCES}
    assert all(table.equals(whole.tables[kind]) for kind, table in part.tables.items())


@pytest.mark.parametrize(
    ("fault", "rate", "silent_together"), [("drop_rate", 0.3, []), ("outage_rate", 2, ["warehouse"])]
)
def test_each_fault_of_the_feed_silences_its_own_unit(fault, rate, silent_together):
    sound = replace(SMALL, drop_rate=0, outage_rate=0, blackout_rate=0)
    balances = simulate(replace(sound, **{fault: rate})).tables[Kind.BALANCES]
    assert 0.6 < len(balances) / (9 * 6 * 168) < 0.97
    assert set(balances.group_by("time", "warehouse").len()["len"]) == ({3} if silent_together else {1, 2, 3})


def test_a_blackout_silences_every_warehouse():
    simulated = simulate(replace(SMALL, drop_rate=0, outage_rate=0, blackout_rate=2))
    per_hour = simulated.tables[Kind.BALANCES].group_by("time").len()
    assert set(per_hour["len"]) == {9}
    assert len(per_hour) < len(simulated.hours)


def test_the_default_is_seventy_whole_weeks_of_a_working_business(default):
    orders = default.tables[Kind.ORDERS]
    assert (orders["time"][0].date(), orders["time"][-1].date()) == (date(2024, 12, 23), date(2026, 4, 26))
    assert default.weeks.to_list() == [date(2024, 12, 23) + timedelta(weeks=week) for week in range(70)]
    assert 100_000 < len(orders) < 200_000
    assert 0 < (orders["quantity"] < 0).mean() < 0.02
    assert 0 < (orders["status"] == "cancelled").mean() < 0.02
    assert 0.95 < default.sold.sum() / default.demand.sum() < 1
    assert 0.005 < unrecorded_loss(default).sum() / default.sold.sum() < 0.1


def test_durian_keeps_three_to_five_days_and_comes_in_cases(default):
    durian = default.tables[Kind.RECEIPTS].filter(sku="durian")
    assert set((durian["expires"] - durian["time"].dt.date()).dt.total_days()) == {3, 4, 5}
    assert set(durian["quantity"] % 18) == {0}


def test_promotions_are_announced_and_lift_sales(default):
    promotions, orders = default.tables[Kind.PROMOTIONS], default.tables[Kind.ORDERS].with_columns(day=TIME.dt.date())
    assert date(2026, 4, 26) < promotions["start"].max() <= promotions["end"].max() <= date(2026, 5, 24)
    announced = {
        (warehouse, each["sku"], each["start"] + timedelta(days=day))
        for each in promotions.iter_rows(named=True)
        for warehouse in ([each["warehouse"]] if each["warehouse"] else default.series["warehouse"])
        for day in range((each["end"] - each["start"]).days + 1)
    }
    days = orders.group_by(*SERIES, "day").agg(pl.len(), promoted=(pl.col("price_type") == "promotion").any())
    assert set(days.filter("promoted").select(*SERIES, "day").rows()) <= announced
    assert days.filter("promoted")["len"].mean() > 1.3 * days.filter(promoted=False)["len"].mean()


def test_spring_festival_lifts_shrimp_and_a_make_up_saturday_is_a_working_day():
    busy = Scenario(warehouse_count=1, weeks=12, last_sunday="2026-03-29", daily_lines=500, tightness=0)
    orders = simulate(busy).tables[Kind.ORDERS].with_columns(day=TIME.dt.date())
    plain = orders.filter((pl.col("price_type") != "promotion").all().over("sku", "day"))
    days = plain.group_by("sku", "day").len().with_columns(share=pl.col("len") / pl.col("len").median().over("sku"))
    festival = days.filter(pl.col("day").is_between(date(2026, 2, 15), date(2026, 2, 23)))
    assert festival.filter(sku="shrimp")["share"].mean() > 1.5
    saturdays = days.filter(pl.col("day").dt.weekday() == 6)
    assert saturdays.filter(day=date(2026, 2, 28))["share"].mean() < 0.85 * saturdays["share"].mean()


@pytest.mark.parametrize(
    "settings",
    [
        {"last_sunday": "soon"},
        {"last_sunday": "2026-04-27"},
        {"last_sunday": "0001-01-07"},
        {"sku_count": 10**9},
        {"sku_count": 1000, "daily_lines": 1000},
    ],
)
def test_an_impossible_scenario_is_refused(settings):
    with pytest.raises(ColdcastError):
        Scenario(**settings)
