"""What moves the live watermark, with no server."""

import json
from datetime import date
from types import SimpleNamespace

import pytest

from coldcast.agents.coordinator import reached
from coldcast.agents.routing import Routed, Router
from coldcast.agents.settings import WorkerSettings
from coldcast.domain.events import Kind
from coldcast.domain.outages import outages
from coldcast.domain.settings import Grain, Servers, Site, Streaming
from coldcast.domain.watermark import Outage, Watermark
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading
from coldcast.transport.progress import BACKFILL, END, SourceProgress
from coldcast.transport.topics import Source
from tests.events import at, instant

NOW = "2026-06-01T12:00"
TODAY = (date(2026, 6, 1) - date(1970, 1, 1)).days  # a Monday


def routed(*batches, headers=(), site=None):
    router = Router(WorkerSettings(Servers(), site or Site(), Streaming(), Reading(), Buying()), shards=2)
    progress = SourceProgress(kind=Kind.ORDERS, offset=0)
    for times in batches:
        values = [json.dumps({"time": time, "sku": "A", "quantity": 1}).encode() for time in times]
        records = [
            SimpleNamespace(value=value, key=None, offset=n, timestamp=0, headers=headers)
            for n, value in enumerate(values)
        ]
        progress = router.route(Source(Kind.ORDERS, "orders/0", "id/0"), [records], progress, at(NOW), Routed())
    return progress


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("outlier", ["2026-06-01T11:59", "2000-01-01T00:00"])
def test_one_outlying_time_moves_no_clock_wherever_and_however_often_it_comes(place, together, outlier):
    times = ["2026-03-03T09:00", "2026-03-03T09:30", "2026-03-03T10:00", "2026-03-03T11:00"]
    times[place:place] = [outlier, outlier]
    progress = routed(*([times] if together else [[time] for time in times]))
    assert progress.watermark == Watermark(first_order=instant("2026-03-03T09:00"), orders=instant("2026-03-03T10:50"))
    assert not progress.live


def test_a_feed_that_resumes_after_a_long_pause_is_believed_at_its_second_event():
    assert routed(["2026-03-03T09:00", "2026-04-01T09:00", "2026-04-01T09:10"]).watermark.orders == instant(
        "2026-04-01T09:00"
    )


def test_times_a_little_in_the_future_close_nothing_early():
    progress = routed(["2026-06-01T11:00", "2026-06-02T09:00", "2026-06-02T09:01"])
    assert progress.watermark.orders == instant("2026-06-01T11:50")


def test_weekly_totals_complete_their_own_week_and_wall_time_completes_none():
    site = Site(grain=Grain.WEEK)
    progress = routed(["2026-05-17T20:00", "2026-05-24T20:00", "2026-05-31T20:00"], site=site)
    assert len(reached([progress], now=instant("2026-06-20"), grace=0).complete_weeks(site.zone)) == 3


@pytest.mark.parametrize("headers", [[(BACKFILL, b"")], [(BACKFILL, None), (END, b'{"orders": 99999999999999999}')]])
def test_neither_a_backfill_nor_a_forged_end_moves_the_clock(headers):
    progress = routed(["2026-06-01T09:00"] * 3, headers=headers)
    assert progress == SourceProgress(kind=Kind.ORDERS, offset=0, last=progress.last)


def test_wall_time_moves_only_a_feed_that_was_live():
    old = Watermark(orders=instant("2026-03-03T09:07"))
    sources = [
        SourceProgress(kind=Kind.ORDERS, offset=1, watermark=old),
        SourceProgress(kind=Kind.BALANCES, offset=1, live=True),
    ]
    assert reached(sources, now=instant(NOW), grace=0) == Watermark(
        orders=instant("2026-03-03T09:00"), balances=instant(NOW)
    )


def test_yesterday_is_unreported_until_its_orders_come_and_of_earlier_days_it_takes_two():
    every_day = set(range(TODAY - 60, TODAY))
    gaps = {"down": {TODAY - 3, TODAY - 2}, "late": {TODAY - 1}, "off": {TODAY - 3}, "well": set()}
    days = {name: every_day - gap for name, gap in gaps.items()}
    assert outages(days, TODAY, Site()) == (Outage("down", TODAY - 3, TODAY - 2), Outage("late", TODAY - 1, TODAY - 1))


def test_today_is_unreported_by_a_warehouse_that_uploads_at_night():
    days = {"live": set(range(TODAY - 60, TODAY + 1)), "nightly": set(range(TODAY - 60, TODAY))}
    assert outages(days, TODAY, Site(), begun=True) == (Outage("nightly", TODAY, TODAY),)


def test_a_holiday_is_unreported_if_the_feed_is_still_down_or_other_warehouses_worked():
    today, festival = TODAY - 97, set(range(TODAY - 106, TODAY - 97))  # 15 to 23 February
    every_day, found = set(range(today - 40, today + 5)), (Outage("down", today - 9, today - 1),)
    assert outages({"down": set(range(today - 40, today - 9))}, today, Site(country="CN")) == found
    assert outages({"down": every_day - festival, "well": every_day}, today + 5, Site(country="CN")) == found


def test_weekends_holidays_and_slow_trade_are_no_outage():
    span = range(TODAY - 112, TODAY)
    festival = set(range(TODAY - 106, TODAY - 97))  # 15 to 23 February
    days = {"weekdays": {day for day in span if (day - TODAY) % 7 < 5}, "slow": set(span[::5])}
    assert outages(days, TODAY, Site()) == ()
    shut = {"shut": set(range(TODAY - 150, TODAY - 60)) - festival}
    assert outages(shut, TODAY - 60, Site(country="CN")) == ()
    assert len(outages(shut, TODAY - 60, Site())) == 1


def test_a_warehouse_silent_for_over_four_weeks_is_taken_to_have_closed():
    assert outages({"gone": set(range(TODAY - 100, TODAY - 40))}, TODAY, Site()) == (
        Outage("gone", TODAY - 40, TODAY - 13),
    )
