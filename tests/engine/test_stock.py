import polars as pl
import pytest

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from tests.events import at, batch, event, instant, latest

BALANCES = Kind.BALANCES


class Books:
    """An engine, and the latest of every balance row that it has given."""

    def __init__(self, zone="UTC"):
        self.engine, self.taken = Engine(Site(zone)), []

    def read(self, *readings):
        return self.engine.apply(BALANCES, batch(BALANCES, *readings))

    def close(self, time):
        self.taken += [*self.engine.advance(Watermark(balances=instant(time))), self.engine.take_balances()]
        return latest("balances", self.taken)


def test_an_hour_takes_its_last_reading_and_closes_only_when_time_has_passed():
    books = Books()
    books.read(event("2026-03-03T08:00", 9), event("2026-03-03T07:10", 5), event("2026-03-03T08:00:01", 0))
    assert books.close("2026-03-03T08:59").select("time", "quantity").rows() == [(at("2026-03-03T08:00"), 9)]
    assert books.close("2026-03-03T09:00").select("quantity", "source").row(1) == (0, "measured")


def test_hours_strike_on_the_local_clock():
    books = Books("Asia/Kolkata")
    books.read(event("2026-03-03T08:00+05:30", 9))
    assert books.close("2026-03-03T08:00+05:30")["time"].item() == at("2026-03-03T08:00+05:30")


@pytest.mark.parametrize(("timed", "expected"), [(True, 26), (False, 30)])
def test_only_an_order_with_a_time_of_day_moves_one_hour(timed, expected):
    books = Books()
    books.read(event("2026-03-02T23:00", 30))
    books.engine.apply(Kind.ORDERS, batch(Kind.ORDERS, event("2026-03-03T00:00", 4, timed=timed)))
    assert books.close("2026-03-03T00:00")["live"][1] == pytest.approx(expected, abs=0.5)


def test_a_late_reading_becomes_the_quantity_and_leaves_live_alone():
    books = Books()
    books.read(event("2026-03-03T08:00", 30), event("2026-03-03T09:00", 7, warehouse="south"))
    before = books.close("2026-03-03T09:00").filter(warehouse="north").row(1, named=True)
    books.read(event("2026-03-03T08:50", 12), event("2026-03-03T08:20", 99))
    books.read(event("2026-03-03T08:40", 98))
    rows = books.engine.take_balances().filter(time=at("2026-03-03T09:00"))
    assert before["source"] == "imputed"
    assert rows.filter(warehouse="north").row(0, named=True) == before | {"quantity": 12, "source": "measured"}
    assert rows.height == 2  # a message holds every warehouse of the SKU


def test_a_series_is_filled_for_fourteen_days_and_older_readings_are_rejected():
    books = Books()
    books.read(event("2026-03-01T00:00", 30), event("2026-05-01T00:00", 20))
    rows = books.close("2026-05-01T00:00")
    assert rows.filter(source="imputed")["time"].max() == at("2026-03-15T00:00")
    assert rows.height == 2 + 14 * 24
    assert books.read(event("2026-04-17T00:00", 1), event("2026-04-17T00:01", 1))["row"].to_list() == [0]


def test_bins_are_summed_at_their_latest_readings_also_when_one_is_late():
    books = Books()
    books.read(
        event("2026-03-03T08:00", 10, location="a"),
        event("2026-03-03T08:00", 5.1, location="b"),
        event("2026-03-03T09:30", 8, location="a"),
        event("2026-03-03T11:00", 7, location="a"),
    )
    measured = pl.col("source") == "measured"
    assert books.close("2026-03-03T11:00").filter(measured)["quantity"].to_list() == [15.1, 13.1, 12.1]
    books.read(event("2026-03-03T09:10", 1, location="b"), event("2026-03-20T00:00", 3, location="a"))
    assert books.close("2026-03-20T00:00").filter(measured)["quantity"].to_list() == [15.1, 9, 8, 3]


def test_a_late_receipt_after_the_last_reading_changes_the_outlook():
    books, model = Books(), Forecaster.starter()
    sales = [event(f"2026-03-{day:02}T05:00", 1) for day in range(2, 9)]
    books.engine.apply(Kind.ORDERS, batch(Kind.ORDERS, *sales))
    books.read(event("2026-03-08T06:00", 20))
    books.close("2026-03-08T06:00")
    list(books.engine.advance(Watermark(first_order=instant("2026-03-02"), orders=instant("2026-03-09"))))
    assert books.engine.take_plan(model).outlook["on_hand"].item() == 20
    books.engine.apply(Kind.RECEIPTS, batch(Kind.RECEIPTS, event("2026-03-08T15:00", 5)))
    assert books.engine.take_plan(model).outlook["on_hand"].item() == 25


@pytest.mark.parametrize(
    ("readings", "full_count", "last"),
    [
        ("8 dock 60, 9 dock 60, 10 shelf 60", None, 60),  # only a full list repeats a bin that has not changed
        ("8 dock 60, 9 dock 50, 10 shelf 60", None, 110),
        ("8 dock 60, 9 dock 50, 10 shelf 60", True, 60),
        ("8 dock 60, 9 dock 60, 10 shelf 60", False, 120),
        ("8 a 1, 8 b 2, 9 b 1, 9 c 4", None, 5),
        ("6 a 1, 7 b 2, 8 a 1, 9 a 1, 10 a 1", None, 3),  # a bin that was left out has come back before
    ],
)
def test_a_full_count_empties_the_bins_that_it_leaves_out(readings, full_count, last):
    books = Books()
    for hour, name, quantity in map(str.split, readings.split(",")):
        books.read(event(f"2026-03-03T{int(hour):02}:00", quantity, location=name, full_count=full_count))
        rows = books.close(f"2026-03-03T{int(hour):02}:00")
    assert rows["quantity"][-1] == last


def test_blocked_and_expired_stock_is_not_on_hand():
    books, day = Books(), at("2026-03-03").date()
    lots = [{"expires": day}, {"expires": day, "blocked": True}, {"expires": day.replace(day=2)}]
    books.read(*(event("2026-03-03T08:00", 10**number, **lot) for number, lot in enumerate(lots)))
    assert books.close("2026-03-03T08:00")["quantity"].item() == 1
