"""What 0.1.0 stored opens whole, and a shard goes on from it to the rows that 0.1.0 gave."""

import json
from collections import defaultdict
from types import SimpleNamespace

import msgspec
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from coldcast.agents.shard import Shard
from coldcast.domain.events import Kind
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.settings import Servers
from coldcast.models.registry import Registry
from coldcast.transport import log
from coldcast.transport.checkpoints import Checkpoint, Checkpoints, Header
from coldcast.transport.order_days import OrderDays
from coldcast.transport.progress import ProgressStore
from tests.events import KEYS, assert_same, at, instant, latest
from tests.golden.stored import expected, stored

MODEL, SAVED_AT = "tuned-acb0f4a09959", "2026-05-20T14:00+08:00"
TABLES = ("weeks", "balances", "forecasts", "outlook")  # that 0.1.0 gave
AGAIN, *LATER = stored("later")


@pytest.fixture(scope="module")
def registry(redis):
    redis.hset("coldcast:models", mapping=stored("models"))
    return Registry(redis, "coldcast:models", SimpleNamespace(latest=dict))


@pytest.fixture(scope="module")
def run(redis, registry):
    """Gives the rows of each table from these steps of the log. The shard is saved after each."""

    def run(steps, *, from_checkpoint=True, restarts=False):
        redis.delete("coldcast:shard:0")
        redis.hset("coldcast:shard:0", mapping=stored("checkpoint"))
        checkpoints, outputs = Checkpoints(redis, Servers(), 0), defaultdict(list)
        checkpoints.claim()
        checkpoint = checkpoints.load()
        if not from_checkpoint:
            checkpoint = Checkpoint(Header(site=checkpoint.header.site, buying=checkpoint.header.buying, log=""), {})
        shard = Shard(checkpoint)
        for records in steps:
            for table, rows in shard.step(map(log.decode, records), shard.header.offset + len(records), registry.load):
                outputs[table].append(rows)
            assert checkpoints.save(shard.header, shard.engine.snapshot())
            if restarts:
                shard = Shard(checkpoints.load())
        return {table: latest(table, each) if table in KEYS else pl.concat(each) for table, each in outputs.items()}

    return run


@pytest.fixture(scope="module", params=["from the checkpoint", "restarted at each step", "from the log alone"])
def tables(request, run):
    """Today's rows and those of 0.1.0, by table."""
    wanted = {table: expected("later", table) for table in (*TABLES, "rejected")}
    if request.param != "from the log alone":
        return run([AGAIN, *LATER], restarts=request.param == "restarted at each step"), wanted
    wanted |= {table: latest(table, [expected("log", table), wanted[table]]) for table in TABLES}
    return run([*stored("log"), AGAIN, *LATER], from_checkpoint=False), wanted


@pytest.fixture
def view(redis):
    redis.delete("coldcast:shard:0")
    redis.hset("coldcast:shard:0", mapping=stored("checkpoint"))
    return Shard(Checkpoints(redis, Servers(), 0).load()).engine.view()


def assert_exact(got, wanted, *columns):
    assert wanted.height
    assert_frame_equal(got.select(columns), wanted.select(columns), check_exact=True, check_dtypes=False)


def test_old_lines_sent_again_change_no_total(run):
    assert_exact(run([AGAIN])["weeks"], expected("log", "weeks"), *KEYS["weeks"], "sold", "returned", "complete")


def test_the_terms_of_products_are_as_saved(run):
    columns = ("lead_time_days", "shelf_life_days", "case_size")
    assert_exact(run([AGAIN])["outlook"], expected("log", "outlook"), *KEYS["outlook"], *columns)


def test_the_stock_of_the_last_closed_hour_is_as_saved(view):
    series = np.arange(view.count)
    hour = pl.DataFrame({name: each[:, 0] for name, each in view.recent_hours(series, 1).items()}, nan_to_null=True)
    found = view.described(series).hstack(hour).with_columns(on_hand=pl.coalesce("reading", pl.col("revised").round(4)))
    assert_exact(found.sort(KEYS["outlook"]), expected("log", "outlook"), *KEYS["outlook"], "on_hand")


def test_later_lines_add_to_the_totals(tables):
    assert_exact(*(each["weeks"] for each in tables), *KEYS["weeks"], "sold", "returned", "complete")


def test_lines_of_weeks_that_were_closed_to_changes_are_rejected(tables):
    assert_exact(*(each["rejected"].sort("source", "row") for each in tables), "source", "row")


def test_late_waiting_and_binned_readings_land_on_their_hours(tables):
    assert_exact(*(each["balances"].filter(source="measured") for each in tables), *KEYS["balances"], "quantity")


def test_estimates_that_were_published_are_not_rewritten(run):
    rows = (run([AGAIN, *LATER])["balances"], expected("later", "balances"))
    closed = (each.filter(pl.col("time") <= at(SAVED_AT), pl.col("live").is_not_null()) for each in rows)
    assert_exact(*closed, *KEYS["balances"], "live", "low", "high")


@pytest.mark.parametrize("table", ["weeks", "balances", "forecasts"])
def test_estimates_go_on_from_what_was_learnt(tables, table):
    """Lost sales, filled hours and the stored model's forecasts. Only a changed estimator may move these."""
    got, wanted = (each[table] for each in tables)
    assert_same(table, got.select(wanted.columns), wanted)


def test_the_record_of_past_forecasts_is_kept(view):
    errors = view.errors()
    assert (errors.forecast, errors.last_week, errors.actual) == pytest.approx((397.17, 447.18, 3142.58), abs=0.01)


def test_the_manifest_names_its_model_and_the_model_opens(registry):
    manifest, model = registry.manifest(), registry.load(MODEL)
    assert (manifest.live, manifest.revision, manifest.pinned) == (MODEL, 1, False)
    assert [(each.name, each.metadata) for each in manifest.versions] == [(model.name, model.metadata)]
    assert len(model.metadata.trials) == 4
    assert type(model).from_bytes(model.to_bytes()).name == MODEL


def test_source_progress_keeps_every_field(redis):
    redis.hset("coldcast:marks", mapping=stored("marks"))
    marks = ProgressStore(redis, Servers())
    read = marks.read()
    orders = read["id-of-orders/0"]
    assert (orders.kind, orders.offset, orders.live) == (Kind.ORDERS, 943, True)
    assert (orders.watermark.first_order, orders.last_time) == (
        instant("2026-03-02T01:30"),
        instant("2026-05-20T04:30"),
    )
    marks.write(read)
    for source, data in stored("marks").items():
        assert_holds(json.loads(redis.hget("coldcast:marks", source)), json.loads(data), but="format")


def test_order_days_open(redis):
    redis.zadd("coldcast:order-days", {each: int(each.split()[0]) for each in stored("order-days")} | {"whole": "inf"})
    days = OrderDays(redis, Servers()).read(since=0)
    assert sorted(days["north"].keys() - days["south"].keys()) == [20586, 20587, 20588]  # the outage


@pytest.mark.parametrize("topic", stored("messages"))
def test_a_message_decodes_with_every_field(topic):
    key, value = stored("messages")[topic]
    message_type, key_fields = OUTPUTS[topic].message, OUTPUTS[topic].key
    message = json.loads(msgspec.json.encode(msgspec.json.decode(value, type=message_type)))
    assert_holds(message, json.loads(value))
    assert [message[name] for name in key_fields] == json.loads(key)


def assert_holds(new, old, but=None):
    """Fields may be added, at any depth."""
    if isinstance(old, dict):
        for name in old.keys() - {but}:
            assert_holds(new[name], old[name])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old
