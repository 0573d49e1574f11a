from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.demand.weeks import KEPT_WEEKS
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.models.smoothing import SMOOTHING_WEEKS
from tests.events import batch, event, instant, latest, only

ORDERS = Kind.ORDERS


def closed(*events, site=None, weekly=False):
    engine, orders = Engine(site or Site()), batch(ORDERS, *events)
    engine.apply(ORDERS, orders)
    list(engine.advance(Watermark.at_end(only(orders=orders), engine.view().site.zone, weekly=weekly)))
    return engine


def advance(engine, time):
    list(engine.advance(Watermark(orders=instant(time))))


def daily(first, days, quantity=10, **fields):
    return [event(f"{date.fromisoformat(first) + timedelta(day)}T10:00", quantity, **fields) for day in range(days)]


def test_short_first_and_last_weeks_are_not_complete():
    weeks = closed(*daily("2026-02-25", 15)).take_weeks()
    assert weeks.select("sold", "smoothed", "complete").rows() == [(50, None, False), (70, 70, True), (30, None, False)]


def test_weekly_totals_make_every_week_complete():
    engine = closed(*(event(f"2026-03-{day:02}", 5, timed=False) for day in (8, 15, 22)), weekly=True)
    assert engine.take_weeks()["complete"].to_list() == [True] * 3
    assert np.isnan(engine.view().history().days).all()


def test_weeks_follow_the_local_clock():
    engine = closed(event("2026-03-08T15:59Z", 1), event("2026-03-08T16:00Z", 2), site=Site("Asia/Shanghai"))
    assert engine.take_weeks().select("week", "sold").rows() == [(date(2026, 3, 2), 1), (date(2026, 3, 9), 2)]


def test_a_series_starts_at_its_first_order_and_is_zero_after_it():
    weeks = closed(*daily("2026-03-02", 21), event("2026-03-10T09:00", 3, sku="B")).take_weeks()
    assert weeks.filter(sku="B").select("week", "sold").rows() == [(date(2026, 3, 9), 3), (date(2026, 3, 16), 0)]


def test_a_late_order_revises_its_week_and_forecast_and_nothing_else():
    engine, model = closed(*daily("2026-03-02", 21), *daily("2026-03-02", 21, sku="B")), Forecaster.starter()
    engine.take_weeks()
    before = engine.take_forecasts(model).filter(sku="B")
    engine.apply(ORDERS, batch(ORDERS, event("2026-03-17T09:00", 30, sku="B")))
    assert engine.take_weeks().select("sku", "sold").rows() == [("B", 100)]
    after = engine.take_forecasts(model)
    assert after["sku"].to_list() == ["B"] * 4
    assert after["mean"][0] > before["mean"][0]
    assert engine.take_weeks().is_empty()
    assert engine.take_forecasts(model).is_empty()


def test_a_line_sent_again_after_its_id_is_forgotten_is_rejected():
    line = event("2026-03-03T09:00", 5, id="a")
    engine = closed(line)
    advance(engine, "2026-05-04T00:00")
    assert engine.apply(ORDERS, batch(ORDERS, line)).is_empty()
    advance(engine, "2026-05-04T00:01")
    assert "too old" in engine.apply(ORDERS, batch(ORDERS, line))["reason"].item()
    assert engine.take_weeks()["sold"].sum() == 5
    assert not [name for name in engine.snapshot() if name.startswith("orders/")]


def test_history_sent_after_the_live_feed_began_still_counts():
    engine = closed(*daily("2026-03-04", 12))
    first = engine.take_weeks()
    assert engine.apply(ORDERS, batch(ORDERS, *daily("2025-03-03", 366))).is_empty()
    list(engine.advance(Watermark(first_order=instant("2025-03-03T10:00"))))
    weeks = latest("weeks", [first, engine.take_weeks()])
    assert weeks.select("sold", "complete").rows() == [(70, True)] * 54


def test_a_second_export_of_the_same_long_span_counts():
    engine = closed(*daily("2025-03-03", 364))
    assert engine.apply(ORDERS, batch(ORDERS, *daily("2025-03-03", 364, warehouse="south"))).is_empty()


def test_a_new_series_has_eight_weeks_for_its_history_and_counts_it_once():
    engine, history = closed(*daily("2026-01-05", 7)), daily("2026-01-05", 91, warehouse="south", id="a")
    history = batch(ORDERS, *(line | {"id": str(number)} for number, line in enumerate(history)))
    for day, rejected in (("2026-04-06", 0), ("2026-05-25", 0), ("2026-06-09", 91)):
        advance(engine, day)
        assert engine.apply(ORDERS, history).height == rejected
    assert engine.take_weeks().filter(warehouse="south")["sold"].sum() == 910


def test_lines_that_follow_weekly_totals_leave_their_week_open():
    engine = closed(*(event(f"2026-03-{day:02}", 70, timed=False) for day in (2, 9, 16)), weekly=True)
    engine.apply(ORDERS, batch(ORDERS, *daily("2026-03-23", 2)))
    advance(engine, "2026-03-25T00:00")
    assert engine.take_weeks()["complete"].to_list() == [True, True, True, False]


def test_old_weeks_leave_the_state_and_are_not_published_as_zero():
    engine = closed(*daily("2020-01-06", 7 * 191))
    for first in range(191, 200):
        engine.apply(ORDERS, batch(ORDERS, *daily(str(date(2020, 1, 6) + timedelta(weeks=first)), 7)))
        advance(engine, str(date(2020, 1, 6) + timedelta(weeks=first + 1)))
    assert engine.take_weeks().height == 200
    assert (
        sum(name.startswith("week/") for name in engine.snapshot())
        == engine.view().history().demand.shape[1]
        == KEPT_WEEKS
    )
    engine.republish(from_week=0)
    assert engine.take_weeks().select("sold", "smoothed").rows() == [(70, 70)] * (KEPT_WEEKS - SMOOTHING_WEEKS + 1)


def test_a_series_with_no_complete_week_waits():
    engine = closed(*daily("2026-03-02", 9), event("2026-03-10T09:00", 1, sku="NEW"))
    assert engine.view().waiting().rows() == [("north", "NEW")]
    assert set(engine.take_forecasts(Forecaster.starter())["sku"]) == {"A"}


def test_history_holds_price_types_prices_the_plan_and_holidays():
    engine = closed(
        event("2026-02-02T09:00+08:00", 1, unit_price=10.0),
        event("2026-02-08T09:00+08:00", 3, unit_price=6.0, price_type="discount"),
        site=Site("Asia/Shanghai", "CN"),
    )
    everywhere = {"warehouse": None, "start": date(2026, 2, 8), "end": date(2026, 2, 10), "discount": 0.35}
    elsewhere = {"warehouse": "south", "start": date(2026, 2, 1), "end": date(9999, 12, 31)}
    engine.apply(Kind.PROMOTIONS, batch(Kind.PROMOTIONS, everywhere, everywhere, elsewhere))
    history = engine.view().history()
    assert history.days.tolist() == [[[1, 0, 0, 0, 0, 0, 3]]]
    assert history.price_types.tolist() == [[[1, 0, 1]]]
    assert history.price.tolist() == [[7]]
    np.testing.assert_allclose(history.promotion, [[1 / 7, 2 / 7] + [0] * 12], rtol=1e-6)
    np.testing.assert_allclose(history.discount, [[0.05, 0.1] + [0] * 12], rtol=1e-6)
    # The Spring Festival of 2026 ran from 15 to 23 February, and the 14th and 28th were worked.
    assert history.calendar.sum(1)[:5, :2].tolist() == [[0, 0], [1, 1], [7, 0], [1, 1], [0, 0]]


lines = st.builds(
    lambda day, cents, **fields: event(f"2026-03-{day:02}T12:00", cents / 100, **fields),
    day=st.sampled_from([2, 3, 9, 20]),
    cents=st.sampled_from([-510, -10, 10, 20, 730]),
    sku=st.sampled_from("AB"),
    id=st.sampled_from([None, "x", "y", "z"]),
    revision=st.sampled_from([None, 1, 2]),
    cancelled=st.sampled_from([False, False, False, True]),
)


def by_hand(events):
    versions, days, weeks = defaultdict(list), defaultdict(Decimal), defaultdict(lambda: [0, 0])
    for row, each in enumerate(events):
        versions[each["sku"], each["id"] or row].append(each)
    for rivals in versions.values():
        unrevised = [each for each in rivals if not each["revision"]]
        rivals = unrevised if unrevised and all(each["cancelled"] for each in unrevised) else rivals
        line = max(rivals, key=lambda e: (e["revision"] or 0, e["cancelled"], e["time"], e["quantity"]))
        days[line["sku"], line["time"].date()] += 0 if line["cancelled"] else Decimal(str(line["quantity"]))
    for (sku, day), net in days.items():
        weeks[sku, day - timedelta(day.weekday())][net < 0] += abs(net)
    return {key: tuple(map(float, totals)) for key, totals in weeks.items() if any(totals)}


@given(st.lists(st.lists(lines, min_size=1, max_size=4), min_size=1, max_size=20))
def test_totals_match_a_slow_count_however_lines_are_batched(batches):
    engine, taken = Engine(Site()), []
    for events in batches:
        engine.apply(ORDERS, batch(ORDERS, *events))
        taken.append(engine.take_weeks())
    weeks = latest("weeks", taken).filter(pl.col("sold") + pl.col("returned") > 0)
    got = {
        (sku, week): (sold, back) for sku, week, sold, back in weeks.select("sku", "week", "sold", "returned").rows()
    }
    assert got == by_hand([each for events in batches for each in events])
