"""Other people's producers, and what their feeds do to time."""

import json
from datetime import UTC, date, datetime, timedelta
from urllib.request import ProxyHandler, build_opener

import polars as pl
import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource

from coldcast.domain.events import Kind
from coldcast.transport import kafka
from coldcast.transport.topics import ensure_topics, input_topic
from tests.events import instant
from tests.live.harness import until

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
    worker = live.worker()
    with kafka.admin(live.servers) as admin:
        topic = input_topic(live.servers, ORDERS)
        admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": str(2**23)})])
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
    live.send([(ORDERS, order("2026-03-09T09:00", 7))] * 2, transaction="commit")
    live.send([(ORDERS, order("2026-03-03T09:00", 1000), {"partition": n}) for n in range(4)], transaction="abort")
    live.send([(ORDERS, order("2026-03-09T10:00"))] * 2, transaction="commit")
    live.settle(lambda shard: shard.watermark.orders == instant("2026-03-09T09:45+08:00"))
    assert sold(live) == [100.5, 16]
    rejected = live.table("rejected")
    assert rejected.height == len(bad)
    assert rejected["source"].str.starts_with(topic).all()
    assert f"coldcast_rejected_total {len(bad)}.0" in fetch(worker, "/metrics")
    assert fetch(worker, "/health") == fetch(worker, "/ready") == "yes\n"


def test_a_lagging_partition_makes_nothing_late_and_one_wild_time_closes_nothing(live):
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


def test_a_worker_stops_and_says_so_when_unread_events_were_deleted(live):
    worker = live.worker()
    live.send([(ORDERS, order("2026-03-03T09:00"), {"partition": 0})])
    live.settle()
    worker.terminate()
    worker.wait()
    live.send([(ORDERS, order("2026-03-03T09:00", quantity), {"partition": 0}) for quantity in (10, 100)])
    topic = input_topic(live.servers, ORDERS)
    with kafka.admin(live.servers) as admin:
        admin.delete_records({TopicPartition(topic, 0): 2})
    worker = live.start("worker")
    assert worker.wait(60) == 1
    assert "--skip-lost-events" in worker.logged(f"Kafka no longer holds offset 1 of {topic}/0")[0]["message"]

    worker = live.worker("--skip-lost-events")
    live.settle()
    assert sold(live) == [101]

    # A topic that is made again starts over at offset 0, and its events are new all the same.
    worker.terminate()
    worker.wait()
    with kafka.admin(live.servers) as admin:
        admin.delete_topics([topic])
        until(lambda: topic not in admin.list_topics())
    live.store.topics = ensure_topics(live.servers)
    live.send([(ORDERS, order(date(2026, 3, 4), 1000), {"partition": 0})])
    live.worker()
    live.settle()
    assert sold(live) == [1101]
