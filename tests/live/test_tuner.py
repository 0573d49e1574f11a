"""The tuner beside a worker, and the registry between them."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from threading import Event

import numpy as np
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.models.forecaster import Forecaster
from coldcast.models.registry import STARTER
from coldcast.transport import kafka, log
from coldcast.transport.redis import key
from coldcast.transport.topics import Own, own_topic
from tests.events import read_folder
from tests.live.harness import until
from tests.live.tuned import tuned_model
from tests.tuning.learnable import learnable_totals

FIRST = date(2025, 1, 6)


def write_orders(folder):
    totals = learnable_totals()
    rows = [f"{FIRST + timedelta(weeks=week)},S{sku},{totals[sku, week]}" for sku, week in np.ndindex(totals.shape)]
    (folder / "orders.csv").write_text("\n".join(["time,sku,quantity", *rows]))
    return totals


def served(live):
    return set(forecasts["model"]) if (forecasts := live.table("forecasts")).height else set()


def test_a_worker_under_load_swaps_in_the_tuners_model_and_loses_no_event(live, tmp_path):
    totals = write_orders(tmp_path)
    worker = live.worker()
    live.run("publish", tmp_path / "orders.csv")
    live.settle(lambda shard: shard.watermark.weekly)
    assert served(live) == {Forecaster.starter().name}

    stop, last_week = Event(), FIRST + timedelta(weeks=totals.shape[1] - 1)

    def load():
        sent = 0
        while not stop.wait(0.2):
            sent += 600
            # So small that they leave the tuner's lesson as it was, yet each shows in the exact totals.
            live.send(
                [(Kind.ORDERS, {"time": str(last_week), "sku": f"S{n % 12}", "quantity": 1e-6}) for n in range(600)]
            )
        return sent

    with ThreadPoolExecutor() as pool:
        loader = pool.submit(load)
        try:
            verdict = live.run("tuner", "--once", "--trials", 4)
            name = live.store.registry.manifest().live
            assert f"Promoted {name}" in verdict
            until(lambda: served(live) == {name}, what="the swap")
        finally:
            stop.set()
    live.settle()
    assert loader.result() > 0
    assert live.table("weeks")["sold"].sum() == pytest.approx(totals.sum() + loader.result() / 1e6, abs=1e-7)
    assert worker.poll() is None
    assert len(worker.logged("Claimed shards")) == 1

    assert name in live.run("models")
    assert ["starter", "live,", "pinned"] in map(str.split, live.run("models", "--rollback").splitlines())
    until(lambda: served(live) == {Forecaster.starter().name}, what="the rollback")
    assert "pinned" in live.run("tuner", "--once")
    live.run("models", "--unpin")
    assert not live.store.registry.manifest().pinned


def test_a_worker_refuses_damaged_weights_and_needs_no_notification(live, tmp_path):
    write_orders(tmp_path)
    model, registry, models = tuned_model(), live.store.registry, key(live.servers, "models")
    worker = live.worker()
    live.run("publish", tmp_path / "orders.csv")
    live.settle(lambda shard: shard.watermark.weekly)

    def make_live(name, weights):
        version = {"name": name, "promoted": "2026-01-01T00:00:00Z", "about": {}}
        manifest = json.dumps({"live": name, "versions": [version]})
        live.store.redis.hset(models, mapping={"lineup": manifest, name: weights})

    make_live(model.name, model.to_bytes())
    until(lambda: served(live) == {model.name}, what="the swap")
    make_live("tuned-damaged", model.to_bytes()[:-4] + b"\0\0\0\1")
    worker.wait_for("Refused a model")
    live.settle()
    live.assert_as_replayed(read_folder(tmp_path), model, weekly=True)
    with pytest.raises(ColdcastError, match="corrupt"):
        registry.choose("tuned-damaged", pinned=True)


def test_a_late_swap_from_a_worker_that_lost_the_shard_is_undone(live, tmp_path):
    write_orders(tmp_path)
    model, registry = tuned_model(), live.store.registry
    registry.promote(model, over=registry.manifest())
    live.worker()
    live.run("publish", tmp_path / "orders.csv")
    live.settle(lambda shard: shard.watermark.weekly and shard.model == model.name)
    with kafka.producer(live.servers) as producer:
        stale = producer.send(own_topic(live.servers, Own.SHARDS), log.encode(log.SetModel(model=STARTER)), partition=0)
        offset = stale.get().offset
    until(lambda: (header := live.store.checkpoints(0).header()).offset > offset and header.model == model.name)
    assert served(live) == {model.name}


def test_of_two_tuners_only_the_first_promotes_and_redis_can_be_rebuilt(live):
    model, registry = tuned_model(), live.store.registry
    before = registry.manifest()
    assert before.live == STARTER
    assert registry.promote(model, over=before)
    assert not registry.promote(Forecaster.starter(), over=before)
    promoted = registry.manifest()
    assert promoted.live == model.name
    live.store.redis.delete(key(live.servers, "models"))
    assert registry.manifest() == promoted
    assert registry.load(model.name).to_bytes() == model.to_bytes()


def test_a_periodic_tuner_waits_for_history_and_stops_cleanly(live):
    tuner = live.start("tuner", "--every-hours", 0.0002)
    until(lambda: len(tuner.logged("No worker has saved anything yet")) > 1, what="a second try")
    tuner.terminate()
    assert tuner.wait(30) == 0
