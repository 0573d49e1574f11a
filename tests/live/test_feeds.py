"""Other people's producers, and what their feeds do to time."""

import json
from datetime import UTC, datetime, timedelta
from itertools import cycle
from time import time_ns
from urllib.request import ProxyHandler, build_opener

import polars as pl
import pytest
from kafka.admin import ConfigResource

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.transport import kafka
from coldcast.transport.status import status
from coldcast.transport.topics import Own, input_topic, own_topic
from tests.events import instant
from tests.live.harness import Installation

ORDERS, BALANCES = Kind.ORDERS, Kind.BALANCES


class Latin1(str):
    def encode(self, *arguments):
        return super().encode("latin-1")


def order(time, quantity=1, **fields):
    return {"time": str(time), "warehouse": "north", "sku": "A", "quantity": quantity, **fields}


def fetch(worker, path):
    with build_opener(ProxyHandler({})).open(worker.wait_for("Listening")["url"] + path) as response:
        return response.read().decode()


def sold(live):
    return live.table("weeks")["sold"].to_list()


def test_keys_codecs_transactions_and_bad_messages_change_no_total(live):
    with kafka.admin(live.servers) as admin:
        topic = input_topic(live.servers, ORDERS)
        admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": str(2**23)})])
        for own, codec in zip(Own, cycle(["snappy", "zstd"])):  # the broker compresses what coldcast writes anew
            admin.alter_configs([ConfigResource("TOPIC", own_topic(live.servers, own), {"compression.type": codec})])
    worker = live.worker()
    for number, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        keyed = [(ORDERS, order("2026-03-03T09:00", id=f"{number}/{n}"), {"key": bytes([n])}) for n in range(20)]
        live.send(keyed + keyed[:5], compression=codec)
    bad = [
        b"\xff\xfe{",
        b"",
        b"{}",
        b"[" * 100_000,
        b'"' + b"x" * 2**21 + b'"',
        order("2026-03-03", "many"),
        order("2062-03-03"),
    ]
    live.send([(ORDERS, value) for value in bad] + [(ORDERS, None, {"key": b"gone"})])
    with kafka.producer(live.servers) as producer:
        producer.send(topic, json.dumps(order("2026-03-03T09:00", 0.5)).encode(), headers=[(Latin1("café"), b"")]).get()
    # A time days ahead is believed once the next one is near it, so nothing older may be read between these two.
    live.settle()
    live.send([(ORDERS, order("2026-03-09T09:00", 7), {"partition": 1})] * 2, transaction="commit")
    live.send([(ORDERS, order("2026-03-03T09:00", 1000), {"partition": n}) for n in range(4)], transaction="abort")
    live.send([(ORDERS, order("2026-03-09T10:00"), {"partition": 1})] * 2, transaction="commit")
    live.settle(lambda shard: shard.watermark.orders == instant("2026-03-09T09:45+08:00"))
    assert sold(live) == [100.5, 16]
    rejected = live.table("rejected")
    assert rejected.height == len(bad)
    assert rejected["source"].str.starts_with(topic).all()
    assert f"coldcast_rejected_total {len(bad)}.0" in fetch(worker, "/metrics")
    assert fetch(worker, "/health") == fetch(worker, "/ready") == "yes\n"


def test_a_lagging_partition_makes_nothing_late_and_one_outlying_time_closes_nothing(live):
    start = datetime(2026, 3, 2)
    hours = [start + timedelta(hours=hour) for hour in range(40 * 24)]
    # One partition holds the end of the history in a few records, another all the rest in many fetches' worth.
    live.send([(BALANCES, order(hour, 5), {"partition": 0}) for hour in hours[-3:]])
    padded = [json.dumps(order(hour, 5)).encode() + b" " * 12_000 for hour in hours[:-3]]
    padded.insert(500, json.dumps(order("2026-11-01T00:00", 5)).encode())
    live.send([(BALANCES, value, {"partition": 1}) for value in padded])
    live.worker()
    live.settle(lambda shard: shard.watermark.balances)
    balances = live.table("balances")
    assert balances.height == len(hours) - 1  # the last hour waits out its grace
    assert balances["live"].null_count() == balances.height
    assert live.table("rejected").is_empty()


def test_a_live_feed_that_falls_silent_has_its_hours_filled_and_raises_an_alert(live):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    worker = live.worker("--grace-minutes", 0, "--country", "")
    days = [now - timedelta(days=ago, hours=1) for ago in range(42, -1, -1)]
    orders = [
        order(day, 10, warehouse=name)
        for day in days
        for name in ("north", "south")
        if name == "north" or day < days[-12]
    ]
    live.send([(ORDERS, orders), (BALANCES, [order(now - timedelta(hours=ago), 30) for ago in (7, 6, 5)])])
    live.settle(
        lambda shard: (shard.watermark.balances or 0) >= int(now.timestamp()) * 10**6 and shard.watermark.outages
    )
    assert (
        live.table("balances").filter(pl.col("time") <= now)["source"].to_list() == ["measured"] * 3 + ["imputed"] * 5
    )
    assert worker.wait_for("A warehouse's order feed has stopped")["warehouse"] == "south"
    assert 'coldcast_warehouse_silent{warehouse="south"} 1.0' in fetch(worker, "/metrics")
    assert "Alert: no orders from south" in live.run("status")
    weeks = live.table("weeks").drop("version")
    last = weeks.filter("complete", warehouse="south").row(-1, named=True)
    assert last["sold"] < 70
    assert last["demand"] == pytest.approx(70, rel=0.1)

    worker.kill()
    live.store.redis.flushall()
    live.worker("--grace-minutes", 0, "--country", "").wait_for("A warehouse's order feed has stopped")
    live.settle(lambda shard: shard.watermark.outages)
    assert live.table("weeks").drop("version").equals(weeks)


def test_no_file_closes_a_day_that_is_not_over_and_a_fast_clock_is_reported(services, tmp_path):
    """In a zone where it is about noon."""
    now = datetime.now(UTC).replace(microsecond=0)
    site = Site(f"Etc/GMT{now.hour - 12:+}")
    local = now.astimezone(site.zone).replace(tzinfo=None)
    hours = pl.datetime_range(local - timedelta(weeks=5), local, "1h", eager=True)
    lines = pl.DataFrame({"time": hours, "warehouse": "north", "sku": "A", "quantity": 1})
    products = pl.DataFrame({"sku": "A", "lead_time_days": 2, "shelf_life_days": 30, "case_size": 1})

    def plan():
        live.settle(lambda shard: shard.watermark.orders)
        assert all(each.watermark.orders <= time_ns() // 1000 for each in status(live.store).shards)
        return live.table("outlook").filter(warehouse="north", sku="A").select("date", "day1", "buy").row(0)

    with Installation(services, tmp_path, site, partitions=1) as live:
        worker = live.worker()
        balances, purchases = lines.tail(1).with_columns(quantity=30), "sku,quantity,due\n"
        live.publish(lines, balances=balances, products=products, purchases=purchases)
        day, demand, buy = plan()
        assert (day, demand) == (local.date(), pytest.approx(24, rel=0.1))
        assert buy > 20

        fast = lines.tail(16).with_columns(pl.col("time") + timedelta(hours=20), warehouse=pl.lit("south"))
        assert "orders from south are dated 20.0 hours in the future" in live.publish(
            fast.with_columns(sku=pl.lit("B"))
        )
        assert plan() == (day, demand, pytest.approx(buy, rel=0.05))
        assert "Alert: orders from south are dated 20.0 hours in the future" in live.run("status")
        assert worker.logged("Some orders from south")
        live.send(
            [(Kind.PURCHASES, {"warehouse": "north", "sku": "A", "quantity": 10, "due": str(day + timedelta(1))})]
        )
        assert plan()[2] < buy  # with no hour closed
        assert live.table("outlook").filter(sku="A")["on_order"].item() == 10
        assert 'coldcast_clock_skew_seconds{input="orders"} 7' in fetch(worker, "/metrics")
