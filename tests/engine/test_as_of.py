"""The moment of a plan from files."""

from datetime import date, timedelta

import polars as pl
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.inputs import TIMED
from coldcast.domain.settings import Tuning
from coldcast.domain.watermark import Watermark
from coldcast.offline.replay import replay
from coldcast.simulator.settings import NANNING, Scenario
from tests.events import at, instant, simulated

SCENARIO = Scenario(weeks=10, sku_count=3, skip_balances=True)
FRIDAY = "2026-04-24T00:00+08:00"


def cut(hours):
    end = at(FRIDAY) + timedelta(hours=hours)
    return {
        kind: rows.filter(pl.col("time") <= end) if kind in TIMED else rows
        for kind, rows in simulated(SCENARIO).items()
    }


def today(events):
    return (
        Watermark.at_end(events, NANNING.zone, weekly=False).today(NANNING.zone)
        - instant("2026-04-24") // 86_400_000_000
    )


@pytest.mark.parametrize(("hours", "day"), [(0, 0), (3, 0), (7, 0), (12, 0), (18, 0), (23, 1), (24, 1)])
def test_a_day_that_is_covered_in_part_is_today(hours, day):
    assert today(cut(hours)) == day


@pytest.mark.parametrize("days", [1, 2, 9])
def test_one_line_dated_ahead_does_not_move_the_plan(days):
    events = cut(7)
    stray = events[Kind.ORDERS].tail(1).with_columns(pl.col("time") + timedelta(days=days, hours=3), id=pl.lit("X"))
    assert today(events | {Kind.ORDERS: pl.concat([events[Kind.ORDERS], stray])}) == 0


def test_as_of_gives_what_files_that_end_then_give():
    told, ended = (
        replay(events, NANNING, Tuning(trials=0), as_of=as_of)
        for events, as_of in ((simulated(SCENARIO), date(2026, 4, 24)), (cut(0), None))
    )
    assert told.as_of == ended.as_of == at(FRIDAY)
    assert told.weeks.equals(ended.weeks)
    assert told.forecasts.equals(ended.forecasts)


@pytest.mark.parametrize(("as_of", "said"), [("next Monday", "takes a time such as"), ("2001-01-01", "before --as-of")])
def test_a_moment_that_cannot_be_planned_is_refused(as_of, said):
    with pytest.raises(ColdcastError, match=said):
        replay(cut(0), NANNING, Tuning(trials=0), as_of=as_of)


@pytest.mark.parametrize(("hours", "day"), [(9, 0), (24, 1)])
def test_a_later_stock_reading_does_not_finish_a_day_that_was_cut_short(hours, day):
    events = cut(hours)
    assert today(events | {Kind.BALANCES: pl.DataFrame({"time": [at(FRIDAY) + timedelta(hours=30)]})}) == day


@pytest.mark.parametrize(("hours", "day"), [(8, 0), (24, 1)])
def test_a_last_day_of_dated_lines_that_is_far_short_of_the_usual_is_today(hours, day):
    events, midnight = cut(hours), pl.col("time").dt.convert_time_zone(NANNING.time_zone).dt.truncate("1d")
    dated = events[Kind.ORDERS].with_columns(midnight.dt.convert_time_zone("UTC"), timed=False)
    assert today(events | {Kind.ORDERS: pl.concat([dated] * 5)}) == day


@pytest.mark.parametrize(("count", "days"), [(1, 0), (100, 3)])
def test_one_stock_reading_dated_ahead_does_not_move_the_plan(count, days):
    hours = [*range(-24 * 35, 1)] * 3 + [72] * count
    balances = pl.DataFrame({"time": [at(FRIDAY) + timedelta(hours=each) for each in hours]})
    end = Watermark.at_end(cut(0) | {Kind.BALANCES: balances}, NANNING.zone, weekly=False)
    assert end.balances == instant(FRIDAY) + days * 86_400_000_000
