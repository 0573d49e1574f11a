import polars as pl
import pytest

from coldcast.domain.events import Kind
from coldcast.domain.watermark import Outage, Watermark
from coldcast.engine.engine import Engine
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario
from tests.events import simulated
from tests.planning.shop import FIRST_DAY, Shop

OUT = range(32, 35)  # Friday to Sunday of the fifth week
OPEN = [day for day in range(42) if day not in OUT]


def sold_out(sales=None, *, hours=range(24), **fields):
    shop = Shop()
    shop.sell(OPEN, sales, **fields)
    shop.read(OPEN, 25, hours)
    shop.read(OUT, 0, hours)
    return shop


@pytest.mark.parametrize("hours", [range(24), range(0, 24, 5)], ids=["hourly", "with gaps"])
@pytest.mark.parametrize("timed", [True, False])
def test_days_measured_empty_count_as_the_usual_days(hours, timed):
    shop = sold_out(hours=hours, timed=timed).close(42)
    assert shop.lost() == [0, 0, 0, 0, 30, 0]
    assert shop.engine.view().history().demand[0].tolist() == pytest.approx(shop.weeks()["demand"].to_list())


def test_hours_that_were_only_filled_are_no_stock_out():
    shop = Shop()
    shop.sell(OPEN)
    shop.read(range(31), 10)  # the next sale empties the ledger
    shop.read(range(35, 42), 10)
    assert not any(shop.close(42).lost())


def test_an_empty_evening_loses_the_evening_s_share_and_an_empty_night_nothing():
    shop = Shop()
    shop.sell(range(35), {9: 4})
    shop.sell([day for day in range(35) if day != 30], {19: 12})
    shop.read(range(35), 0, range(5))
    shop.read(range(35), 30, range(5, 14))
    shop.read([day for day in range(35) if day != 30], 30, range(14, 24))
    shop.read([30], 0, range(14, 24))
    assert shop.close(35).lost() == [0, 0, 0, 0, pytest.approx(12, abs=0.2)]


def test_a_weekday_on_which_nothing_ever_sells_loses_nothing():
    shop = Shop()
    shop.sell([day for day in range(41) if day % 7 < 6])
    shop.read(range(41), 25)
    shop.read([41], 0)
    assert shop.close(42).lost()[-1] < 0.5


@pytest.mark.parametrize(("hours", "every"), [(range(24), 1), (range(24), 3), ([0], 1)])
def test_a_zero_that_stops_no_sales_is_no_stock_out(hours, every):
    shop = Shop()
    shop.sell(range(0, 42, every))
    shop.read(range(43), 0, hours)
    assert not any(shop.close(42).lost())


def test_the_uplift_of_a_slow_seller_is_capped():
    shop = Shop()
    shop.sell([0, 7], {10: 6})
    shop.read([0, 7], 6, range(10))
    shop.read([0, 7], 0, range(10, 24))
    shop.read([day for day in range(14) if day % 7], 0)
    assert 0 < shop.close(14).lost()[1] < 1


def test_an_item_loses_nothing_before_its_launch_nor_long_after_its_last_sale():
    shop = Shop()
    shop.sell(range(70), sku="other")
    shop.sell(range(10, 35))
    shop.read([*range(10), *range(35, 70)], 0)
    shop.read(range(10, 35), 25)
    assert shop.close(70).lost(sku="A") == [0, 0, 0, 0, 70, 70, 0, 0, 0]


def test_it_does_not_matter_whether_hours_or_weeks_close_first():
    wanted = sold_out().close(42).weeks()
    for first in (True, False):
        shop = sold_out().close(42, orders=first, balances=not first)
        shop.restart()
        assert shop.close(42).weeks().equals(wanted)


def test_late_readings_revise_the_week_both_ways():
    shop = Shop()
    shop.sell(OPEN)
    shop.read(OPEN, 25)
    assert not any(shop.close(42).lost())
    shop.read(OUT, 0)
    assert shop.lost()[4] == 30
    shop.read(OUT, 5)
    assert not any(shop.lost())


def test_a_silent_feed_counts_as_usual_demand_until_it_is_backfilled():
    shop = Shop()
    shop.sell(OPEN)
    shop.sell(OPEN, warehouse="south")
    shop.close(42, outages=(Outage("north", FIRST_DAY + OUT[0], FIRST_DAY + OUT[-1]),))
    assert shop.lost(warehouse="north") == [0, 0, 0, 0, 30, 0]
    assert not any(shop.lost(warehouse="south"))
    shop.restart()
    shop.sell(OUT[:1], {12: 2})
    assert shop.close(42).weeks().filter(warehouse="north")["demand"][4] == 42


def test_a_silence_older_than_eight_weeks_outlives_the_list():
    shop = Shop()
    shop.sell([*OPEN, *range(42, 98)])
    shop.close(42, outages=(Outage("north", FIRST_DAY + OUT[0], FIRST_DAY + OUT[-1]),))
    assert shop.close(98).lost()[4] == 30


@pytest.mark.parametrize(("tightness", "raw_at_most", "bias"), [(0, 0, 0), (0.9, -0.1, 0.03)])
def test_simulated_demand_is_recovered(tightness, raw_at_most, bias):
    scenario = Scenario(weeks=10, tightness=tightness, daily_lines=10)
    events, engine = simulated(scenario), Engine(NANNING)
    for kind in (Kind.ORDERS, Kind.BALANCES):
        engine.apply(kind, events[kind])
    list(engine.advance(Watermark.at_end(events, NANNING.zone, weekly=False)))
    sold, demand = engine.take_weeks().select((pl.col("sold", "demand") - pl.col("returned")).sum()).row(0)
    truth = simulate(scenario).demand.sum()
    assert sold / truth - 1 <= raw_at_most + 1e-9
    assert abs(demand / truth - 1) <= bias + 1e-9


def test_stock_that_is_bought_to_order_loses_nothing():
    shop = Shop()
    shop.sell(range(28))
    shop.read(range(28), 10, range(6, 12))
    shop.read(range(28), 0, [*range(6), *range(12, 24)])
    assert shop.close(28).lost() == [0] * 4


def test_a_standing_order_that_takes_the_last_of_the_stock_was_not_cut_short():
    shop = Shop()
    shop.sell(range(53))
    shop.read(range(52), 25)
    shop.read([52], 10, range(12))
    shop.read([52], 0, range(12, 24))
    shop.read(range(53, 56), 0)
    assert shop.close(56).lost()[-1] == pytest.approx(30, abs=0.01)


@pytest.mark.parametrize("lines", [{12: 400}, {8: 2000, 9: -2000}], ids=["bulk order", "slip at the till"])
def test_one_huge_line_has_little_pull_on_the_loss(lines):
    shop = Shop()
    shop.sell(range(53))
    shop.sell([46], lines)
    shop.read(range(53), 25)
    shop.read(range(53, 56), 25, range(10))
    shop.read(range(53, 56), 0, range(10, 24))
    assert shop.close(56).lost()[-1] == pytest.approx(30, abs=4)


def test_daily_counts_need_not_be_punctual():
    shop = Shop()
    shop.sell([*range(23), *range(25, 28)])
    for day in range(28):
        shop.read([day], 0 if day in (22, 23, 24) else 25, [21 + day % 2])
    assert shop.close(28).lost()[-1] == pytest.approx(20, abs=1)
