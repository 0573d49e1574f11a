"""What operators do with files. All of it happens in one installation, each test at warehouses of its own.

It went live with north's history on 27 July 2026, and has come to Monday 12 October, just after China's National Day.
"""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

from coldcast.domain.events import Kind
from coldcast.domain.settings import Tuning
from coldcast.offline.replay import replay
from coldcast.simulator.settings import NANNING
from coldcast.transport.order_days import archived
from tests.events import assert_same, read_folder
from tests.live.harness import Installation

FIRST, LIVE, HOLIDAY, TODAY = date(2026, 3, 2), date(2026, 7, 27), date(2026, 10, 1), date(2026, 10, 12)
WEEK = timedelta(weeks=1)


def sales(warehouse, start, stop, quantity=5, *, skus="AB", ids=False):
    """Two lines of each SKU a day."""
    days = pl.date_range(start, stop, closed="left", eager=True)
    times = [f"{day}T{hour}:00" for day in days for hour in ("09", "16")]
    rows = [{"time": time, "warehouse": warehouse, "sku": sku, "quantity": quantity} for time in times for sku in skus]
    return pl.DataFrame(rows).with_columns(**{"id": "L" + pl.col("time")} if ids else {})


def stock(warehouse, start, stop, quantity):
    hours = pl.datetime_range(datetime.fromisoformat(str(start)), stop, "3h", closed="left", eager=True)
    return pl.DataFrame({"time": hours, "warehouse": warehouse, "sku": "A"}).with_columns(quantity=quantity)


@pytest.fixture(scope="module")
def live(services, tmp_path_factory):
    with Installation(services, tmp_path_factory.mktemp("corrections"), NANNING, partitions=2) as live:
        worker = live.worker("--max-series", 2_100)
        live.publish(sales("north", FIRST, LIVE, ids=True), balances=stock("north", LIVE - WEEK, LIVE, 50))
        live.settle(lambda shard: shard.watermark.orders)
        live.publish(sales("north", LIVE, TODAY, ids=True), balances=stock("north", TODAY - WEEK, TODAY, 50))
        live.settle(lambda shard: date(1970, 1, 1) + timedelta(shard.watermark.today(NANNING.zone)) == TODAY)
        yield live
        assert worker.poll() is None


def rows(live, table, warehouse, **others):
    live.settle()
    return live.table(table).filter(warehouse=warehouse, **others)


def sold(live, warehouse, sku="A"):
    return rows(live, "weeks", warehouse, sku=sku)["sold"].to_list()


def test_exports_with_no_ids_count_once_however_they_overlap(live):
    start = TODAY - 3 * WEEK
    export = pl.concat([sales("overlap", start, TODAY - WEEK)] * 2)  # equal rows of one file are all sales
    live.publish(export)
    assert "Published 0 events" in live.publish(export.write_csv(line_terminator="\r\n"))
    live.publish(pl.concat([sales("overlap", start + WEEK, TODAY)] * 2).reverse())
    assert sold(live, "overlap") == [140, 140, 140]

    web_shop = sales("overlap", TODAY - WEEK, TODAY, 1)
    refusal = live.publish(web_shop, succeeds=False)
    assert all(option in refusal for option in ("--replace", "--overlap add", "--overlap once"))
    for _ in range(2):
        live.publish(web_shop, "--overlap", "add")
    assert sold(live, "overlap") == [140, 140, 154]


def test_an_export_with_no_ids_adds_nothing_to_the_lines_of_a_feed_in_open_or_closed_weeks(live):
    assert "Published 0 events" in live.publish(sales("north", FIRST, TODAY))


@pytest.mark.parametrize("ids", [True, False])
def test_a_wrong_file_is_replaced(live, ids):
    name, start = f"wrong-{ids}", TODAY - 4 * WEEK
    live.publish(pl.concat([sales(name, start, TODAY, 50, ids=ids), sales(name, start, TODAY, skus="Z", ids=ids)]))
    right = sales(name, start, TODAY, ids=ids)
    assert "--replace" in live.publish(right, succeeds=False)
    assert f"Replaced the orders of {name}, from {start} 00:00 to 2026-10-11 23:59" in live.publish(right, "--replace")
    assert sold(live, name) == [70] * 4
    assert rows(live, "forecasts", name, sku="A", horizon=1)["mean"].item() == pytest.approx(70, rel=0.15)
    for table in ("weeks", "forecasts", "outlook"):
        assert set(rows(live, table, name)["sku"]) == {"A", "B"}
    assert sold(live, "north") == [70] * 32


def test_closed_weeks_change_only_with_replace_and_only_in_its_span(live):
    wednesday = FIRST + WEEK + timedelta(2)
    tripled = sales("north", wednesday, wednesday + WEEK, 15, ids=True)
    assert "closed weeks" in live.publish(tripled, succeeds=False)
    live.publish(tripled, "--replace")
    assert sold(live, "north")[:4] == [70, 170, 110, 70]
    live.publish(sales("north", FIRST, FIRST + 3 * WEEK, ids=True), "--replace")
    assert sold(live, "north") == [70] * 32


def test_a_higher_revision_reopens_a_cancelled_line(live):
    line = {"time": "2026-10-09T09:00", "warehouse": "reopened", "sku": "A", "quantity": 4, "id": "x"}
    for change, total in (({}, 4), ({"status": "cancelled"}, 0), ({}, 0), ({"revision": 2}, 4)):
        live.send([(Kind.ORDERS, line | change)])
        assert sold(live, "reopened") == [total]


def test_balances_and_purchases_are_replaced(live):
    def purchases(*quantities):
        return pl.DataFrame({"warehouse": "counted", "sku": "A", "quantity": quantities, "due": TODAY + timedelta(2)})

    start, orders = TODAY - WEEK, sales("counted", TODAY - 2 * WEEK, TODAY)
    live.publish(orders, balances=stock("counted", start, TODAY, 400), purchases=purchases(100, 200))
    live.publish(balances=stock("counted", start, TODAY, 300))
    assert set(rows(live, "balances", "counted", source="measured")["quantity"]) == {300}
    right = stock("counted", start, TODAY, 40).gather_every(5)
    live.publish(None, "--replace", "--until", TODAY, balances=right, purchases=purchases(30))
    balances = rows(live, "balances", "counted")
    assert balances.filter(source="measured")["quantity"].to_list() == [40] * right.height
    assert balances["quantity"].is_between(20, 60).all()
    assert rows(live, "outlook", "counted", sku="A")["on_order"].item() == 30


def test_a_second_warehouse_brings_its_history_weeks_after_going_live(live, tmp_path):
    empty = pl.col("time").cast(pl.String).str.starts_with("2026-05-13")
    orders = sales("second", FIRST, TODAY, ids=True).remove(empty)
    balances = stock("second", FIRST, TODAY, pl.when(empty).then(0).otherwise(50))
    live.publish(orders, balances=balances)
    orders.write_csv(tmp_path / "orders.csv")
    balances.write_csv(tmp_path / "balances.csv")
    wanted = replay(read_folder(tmp_path), NANNING, Tuning(trials=0)).weeks
    assert (wanted["demand"] > wanted["sold"] + 5).sum() == 1
    assert_same("weeks", rows(live, "weeks", "second").select(wanted.columns), wanted)
    assert not live.messages("rejected")


def test_days_that_a_warehouse_has_not_reported_are_unknown_even_over_a_holiday(live):
    live.publish(sales("down", LIVE, HOLIDAY))
    live.settle(lambda shard: "down" in [each.warehouse for each in shard.watermark.outages])
    weeks = rows(live, "weeks", "down", sku="A").tail(2)
    assert weeks["sold"].to_list() == [30, 0]
    assert weeks["demand"].to_list() == pytest.approx([70, 70], rel=0.03)
    assert rows(live, "forecasts", "down", sku="A", horizon=1)["mean"].item() == pytest.approx(70, rel=0.15)
    assert "Alert: no orders from down, 2026-10-01 to 2026-10-11" in live.run("status")

    live.publish(sales("down", HOLIDAY, TODAY, 2))
    live.settle(lambda shard: "down" not in [each.warehouse for each in shard.watermark.outages])
    assert rows(live, "weeks", "down", sku="A")["demand"].tail(2).to_list() == [46, 28]


def test_the_day_on_which_a_feed_died_is_unknown_from_that_hour_on(live):
    morning = sales("died", LIVE, HOLIDAY, 2.5)
    orders = pl.concat(
        [morning, morning.with_columns(pl.col("time").str.replace("T09", "T10").str.replace("T16", "T17"))]
    )
    live.publish(orders.filter(pl.col("time") < "2026-09-30T12"))
    live.settle(lambda shard: "died" in [each.warehouse for each in shard.watermark.outages])
    week = rows(live, "weeks", "died", sku="A").row(-2, named=True)
    assert (week["sold"], week["demand"]) == (25, pytest.approx(70, rel=0.02))


def test_a_warehouse_that_is_taken_back_raises_no_alert_until_it_is_published_again(live):
    def alerted(shard):
        return "mistake" in [each.warehouse for each in shard.watermark.outages]

    live.publish(sales("mistake", LIVE, HOLIDAY))
    live.settle(alerted)
    live.publish(sales("mistake", LIVE, HOLIDAY, 0, skus="A")[:1], "--replace", "--from", LIVE, "--until", TODAY)
    live.settle(lambda shard: not alerted(shard))
    assert "mistake" not in live.run("status")
    assert rows(live, "forecasts", "mistake").is_empty()
    assert [day for day in archived(live.servers) if day[0] == "mistake"] == [
        ("mistake", (LIVE - date(1970, 1, 1)).days)
    ]
    live.publish(sales("mistake", LIVE, HOLIDAY), "--replace")
    live.settle(alerted)


def test_stray_dates_are_rejected_and_warehouses_spelled_as_in_files(live):
    before = rows(live, "forecasts", "north").drop("version")
    strays = [{"time": f"2000-01-0{day}T09:00", "warehouse": "north", "sku": "A", "quantity": 1} for day in (1, 2)]
    live.send([(Kind.ORDERS, line, {"partition": 0}) for line in strays])
    live.settle(lambda _: len(live.messages("rejected")) == 2)
    assert set(live.table("rejected")["reason"]) == {"time is years from those of all other rows"}
    assert rows(live, "weeks", "north")["week"].min() == FIRST
    assert rows(live, "forecasts", "north").drop("version").equals(before)

    live.send([(Kind.ORDERS, {"time": "2026-10-09T09:00", "warehouse": "NORTH", "sku": "C", "quantity": 1})])
    assert "'North' is known as 'north'" in live.publish(sales("North", TODAY - timedelta(1), TODAY, skus="C"))
    assert sold(live, "north", "C") == [11]


def test_a_wrong_column_fills_neither_a_message_nor_the_memory(live):
    def readings(**columns):
        return pl.DataFrame({"time": "2026-10-11T12:00", "quantity": 1} | columns)

    spread = readings(sku="W", warehouse=[f"w{number}" for number in range(24_000)])
    assert "22,000 rows would be rejected" in live.publish(balances=spread, succeeds=False)
    many = readings(warehouse="north", sku=[f"s{number}" for number in range(5_000)])
    assert "limit of 2,100 series; raise --max-series" in live.publish(balances=many, succeeds=False)

    before = len(live.messages("rejected"))
    live.send([(Kind.BALANCES, part.to_dicts()) for part in spread.iter_slices(6_000)])
    live.settle()
    assert live.table("balances").filter(sku="W").height == 2_000
    assert len(live.messages("rejected")) - before == 22_000
    assert sold(live, "north") == [70] * 32
