"""Topics that are made again, a Kafka that is restored, and a Redis that is lost after the log was cut."""

import subprocess
from datetime import date, timedelta

from kafka import TopicPartition

from coldcast.domain.events import Kind
from coldcast.simulator.settings import NANNING
from coldcast.transport import kafka
from coldcast.transport.topics import Own
from tests.live.harness import Installation, until

LAST_WEEK = date.today() - timedelta(7)


def send(live, count, sku="A"):
    """Lines with no ids, so that none can be read twice unnoticed."""
    live.send([(Kind.ORDERS, {"time": f"{LAST_WEEK}T09:00", "sku": sku, "quantity": 1}, {"partition": 0})] * count)


def sold(live):
    live.settle()
    return dict(live.table("weeks").select("sku", "sold").iter_rows())


def stop(worker):
    worker.terminate()
    assert worker.wait(60) == 0


def test_unread_events_that_were_deleted_are_named_and_a_topic_made_again_counts_once(live):
    worker = live.worker()
    send(live, 100)
    for total, more in ((100, 200), (300, 50)):  # a longer new topic, then a shorter one
        assert sold(live) == {"A": total}
        live.remake(Kind.ORDERS)
        send(live, more)
        assert worker.wait(60) == 1
        assert "start the worker again" in worker.logged("")[-1]["message"]
        worker = live.worker()
    assert sold(live) == {"A": 350}

    stop(worker)
    send(live, 10)
    topic = live.store.topics.inputs[Kind.ORDERS].name
    with kafka.admin(live.servers) as admin:
        admin.delete_records({TopicPartition(topic, 0): 57})
    worker = live.start("worker")
    assert worker.wait(120) == 1
    [told] = [entry for entry in worker.logged("") if entry["level"] == "critical"]
    assert told["message"].startswith(f"Kafka no longer holds offset 50 of {topic}/0")
    assert "--skip-lost-events" in told["message"]
    live.worker("--skip-lost-events")
    assert sold(live) == {"A": 353}


def test_nothing_is_lost_when_kafka_is_restored_or_when_redis_is_lost_after_that(services, tmp_path):
    with Installation(services, tmp_path, NANNING, partitions=1) as live:
        worker = live.worker()
        send(live, 10)
        assert sold(live) == {"A": 10}
        stop(worker)
        send(live, 5)  # in the backup, though not yet read
        subprocess.run(["cp", "-a", services.folder / "kafka", tmp_path / "backup"], check=True)
        worker = live.worker()
        send(live, 15, "B")  # only Redis will know of these
        assert sold(live) == {"A": 15, "B": 15}
        version = live.table("weeks")["version"].max()
        stop(worker)

        services("kill", "kafka")
        (services.folder / "kafka").rename(tmp_path / "lost")
        (tmp_path / "backup").rename(services.folder / "kafka")
        services("start", "kafka")
        send(live, 50)  # more than was lost, so the offsets alone show nothing
        worker = live.worker()
        worker.wait_for("Made a snapshot")
        assert sold(live) == {"A": 65, "B": 15}
        assert live.table("weeks")["version"].min() > version

        log = (live.store.topics.own[Own.SHARDS].name, 0)
        with kafka.admin(live.servers) as admin:
            assert kafka.offsets(admin, [log], latest=False)[log] > 0
        send(live, 1, "B")
        live.settle()
        live.store.redis.flushall()
        until(lambda: len(worker.logged("Claimed shards")) > 1, what="a rebuild")
        send(live, 2)
        send(live, 2, "B")
        assert sold(live) == {"A": 67, "B": 18}
