"""Taking events back, and letting series go."""

from collections import deque

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.events import Kind
from coldcast.domain.replacement import Scope
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.offline.replay import replay
from tests.events import assert_same, batch, event, instant, latest, only
from tests.planning.shop import START, on, time

ORDERS, BALANCES = Kind.ORDERS, Kind.BALANCES


def close(engine, day, hour=0):
    now = instant(time(day, hour))
    deque(engine.advance(Watermark(first_order=instant(START), orders=now, balances=now)), 0)


def saved(engine, before):
    return {name: before[name] if part is None else part for name, part in engine.snapshot().items()}


lines = st.lists(
    st.builds(
        lambda day, quantity, **fields: event(time(day, 12), quantity, **fields),
        day=st.sampled_from([1, 3, 9, 15]),
        quantity=st.sampled_from([-2, 3, 50]),
        warehouse=st.sampled_from(["north", "south"]),
        id=st.sampled_from([None, "x", "y"]),
        revision=st.sampled_from([None, 1]),
        cancelled=st.sampled_from([False, False, True]),
    ),
    min_size=1,
    max_size=8,
)


@given(lines, lines, lines)
def test_after_a_replacement_it_is_as_if_only_it_had_come(wrong, right, later):
    def totals(engine):
        engine.apply(ORDERS, batch(ORDERS, *later))
        weeks = engine.take_weeks().filter(pl.col("sold") + pl.col("returned") > 0)
        return sorted(weeks.select("warehouse", "week", "sold", "returned").rows())

    right = [line | {"warehouse": "north"} for line in right]
    corrected, clean = Engine(Site()), Engine(Site())
    corrected.apply(ORDERS, batch(ORDERS, *wrong))
    corrected.replace(ORDERS, Scope(("north",)), batch(ORDERS, *right))
    clean.apply(ORDERS, batch(ORDERS, *right, *(line for line in wrong if line["warehouse"] == "south")))
    assert totals(corrected) == totals(clean)


def test_a_late_reading_saves_only_its_own_series_of_the_imputer():
    engine, skus = Engine(Site()), "ABCDEF"
    engine.apply(
        BALANCES, batch(BALANCES, *(event(time(0, hour), 50 - hour, sku=sku) for hour in (1, 2, 5) for sku in skus))
    )
    close(engine, 0, 9)
    engine.take_balances()
    before = saved(engine, {})
    engine.apply(BALANCES, batch(BALANCES, event(time(0, 8), 20, sku="C")))
    engine.take_balances()
    parts = engine.snapshot()
    assert [name for name, part in parts.items() if part and "imputer" in name] == ["imputer-patch/2"]
    restored = Engine(Site(), {name: part or before[name] for name, part in parts.items()})
    for each in (engine, restored):
        close(each, 0, 12)
    assert restored.take_balances().equals(engine.take_balances())


@pytest.mark.slow
def test_dead_series_leave_and_the_others_go_on_as_they_would_have():
    def run(*, expiring):
        engine, state, weeks, gone = Engine(Site(), max_series=9 if not expiring else 4), {}, [], []
        engine.apply(ORDERS, batch(ORDERS, event(time(1, 9), 1, sku="0-delisted")))
        engine.apply(
            BALANCES, batch(BALANCES, event(time(1, 9), 1, sku="0-wrong"), event(time(1, 9), 1, sku="1-wrong"))
        )
        for start, stop, skus in ((1, 70, "A"), (70, 600, "A"), (600, 610, "ABCD")):
            days = [day for day in range(start, stop) if not 70 < day < 590]
            for kind, quantity in ((ORDERS, 3), (BALANCES, 40)):
                rows = (event(time(day, 9), quantity + day % 5, sku=sku) for day in days for sku in skus)
                assert engine.apply(kind, batch(kind, *rows)).is_empty()
            close(engine, stop)
            weeks.append(engine.take_weeks())
            balances = engine.take_balances()
            if expiring:
                engine.expire()
                gone += [sku for table, keys in engine.take_withdrawn() if table == "outlook" for sku in keys["sku"]]
            state = saved(engine, state)
            engine = Engine(Site(), state, max_series=9 if not expiring else 4)
        return latest("weeks", weeks).filter(pl.col("sku") != "0-delisted"), balances, gone

    (weeks, balances, gone), kept = run(expiring=True), run(expiring=False)
    assert gone == ["0-wrong", "1-wrong", "0-delisted"]
    assert_same("weeks", weeks, kept[0])
    assert_same("balances", balances, kept[1])


@pytest.mark.slow
def test_in_files_the_days_after_a_warehouses_last_order_are_unknown():
    days = {"north": 42, "south": 41}
    orders = batch(ORDERS, *(event(time(day, 9), 10, warehouse=name) for name in days for day in range(days[name])))
    last = replay(only(orders=orders), Site(), Tuning(trials=0)).weeks.filter(warehouse="south").row(-1, named=True)
    assert (last["sold"], last["demand"]) == (60, pytest.approx(70, rel=0.01))
    shut = batch(Kind.CLOSURES, {"warehouse": "south", "sku": None, "start": on(41), "end": on(41)})
    assert not replay(only(orders=orders, closures=shut), Site(), Tuning(trials=0)).engine.watermark.outages


@pytest.mark.slow
def test_in_files_the_hours_in_which_a_feed_died_and_came_back_are_unknown_and_its_stock_follows():
    def run(reported):
        hours = [(day, hour) for day in range(63) for hour in range(6, 22)]
        rows = [event(time(*each), 1, warehouse="north") for each in hours]
        rows += [event(time(*each), 1, warehouse="south") for each in hours if reported(each)]
        stock = batch(BALANCES, event(time(61, 5), 100, warehouse="south"))
        result = replay(only(orders=batch(ORDERS, *rows), balances=stock), Site(), Tuning(trials=0))
        outlook = result.engine.take_plan(result.model).outlook.filter(warehouse="south")
        return result.weeks.filter(warehouse="south")["demand"].to_list(), outlook["on_hand"].item()

    weeks, stock = run(lambda at: not (43, 11) < at < (47, 17) and at <= (61, 11))
    assert weeks == pytest.approx([112] * 9, rel=0.02)
    assert stock == pytest.approx(100 - 32, abs=1)


def test_the_weeks_after_a_warehouses_last_weekly_total_are_unknown():
    weeks = {"north": range(12), "south": range(11), "gap": [*range(9), 10, 11]}
    totals = (event(str(on(7 * week)), 70, warehouse=name) for name in weeks for week in weeks[name])
    found = replay(only(orders=batch(ORDERS, *totals)), Site(), Tuning(trials=0), weekly=True).weeks
    assert found.filter(warehouse="south")["demand"].to_list() == pytest.approx([70] * 12, rel=0.01)
    assert found.filter(warehouse="gap")["demand"].to_list() == [70] * 9 + [0, 70, 70]
