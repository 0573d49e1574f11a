"""A worker of 0.1.0 is stopped in mid-week, and today's takes over its topics and its Redis."""

import json
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from coldcast.domain.events import Kind
from coldcast.simulator.settings import NANNING
from coldcast.transport.topics import Own
from tests.events import KEYS
from tests.live.harness import Installation, until

RELEASE = "c4ba442"
MONDAY = datetime(2026, 3, 2, tzinfo=NANNING.zone)
STOPPED, UPGRADED, REBUILT = 24, 30, 36  # days of history; the first ends on a Wednesday
LINES = pl.DataFrame(
    {"time": MONDAY + timedelta(hours=hour), "warehouse": warehouse, "sku": sku, "quantity": 1 + hour * step % 17 / 4}
    for step, (warehouse, sku) in enumerate(((each, sku) for each in ("north", "south") for sku in "ABCDE"), 1)
    for hour in range(3, 24 * REBUILT, 5)
).with_row_index("id")
BALANCES = LINES.drop("id").with_columns(pl.col("quantity") + 100)
UNNAMED = LINES.drop("id").filter(warehouse="north").with_columns(warehouse=pl.lit("west"))


@pytest.fixture
def release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not hold {RELEASE}")
    (folder := tmp_path / RELEASE).mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    where = subprocess.check_output([sys.executable, "-c", "import coldcast; print(coldcast.__file__)"], cwd=folder)
    assert Path(where.decode()).is_relative_to(folder.resolve())
    return folder


def days(rows, start, stop):
    return rows.filter(((pl.col("time").dt.epoch("s") - MONDAY.timestamp()) / 86400).is_between(start, stop, "left"))


def work(installation, start, stop):
    """Publish these days, and run a worker until it has saved them. Returns the weeks that it published."""

    def published():
        return Counter(message.week for _, message in installation.messages("weeks"))

    orders, balances = (installation.folder / name for name in ("orders.csv", "balances.csv"))
    days(LINES, start, stop).write_csv(orders)
    days(BALANCES, start, stop).write_csv(balances)
    installation.run("publish", orders, "--balances", balances)
    days(UNNAMED, 0, stop).write_csv(orders)  # an export with no ids, which grows
    installation.run("publish", orders)
    before, end = published(), (MONDAY + timedelta(days=stop)).timestamp() * 10**6

    def saved():
        status = json.loads(installation.run("status", "--json"))
        return all(shard["clock"]["orders"] == end and not shard["lag"] for shard in status["shards"])

    worker = installation.worker()
    until(saved, what="a checkpoint of every shard")
    worker.terminate()
    assert worker.wait(30) == 0
    return published() - before


def assert_exact(installation, stop):
    week = pl.col("time").dt.convert_time_zone(NANNING.time_zone).dt.truncate("1w").dt.date()
    totals = (
        days(pl.concat([LINES.drop("id"), UNNAMED]), 0, stop)
        .group_by("warehouse", "sku", week=week)
        .agg(sold=pl.sum("quantity"))
    )
    readings = days(BALANCES, 0, stop).with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    measured = installation.table("balances").filter(source="measured")
    for name, got, wanted in (("weeks", installation.table("weeks"), totals), ("balances", measured, readings)):
        assert_frame_equal(got.select(wanted.columns), wanted.sort(KEYS[name]), check_exact=True)
    assert installation.table("forecasts")["origin"].unique().item() == (MONDAY + timedelta(weeks=stop // 7 - 1)).date()
    assert not installation.messages("rejected")


def test_a_worker_goes_on_from_the_checkpoints_of_the_release_and_from_its_log_alone(services, release, tmp_path):
    with Installation(services, tmp_path, NANNING, release, partitions=2) as installation:
        assert MONDAY.date() in work(installation, 0, STOPPED)
        installation.release = None
        assert "Workers: none" in installation.run("status")  # before the new topics are there

        worker = installation.worker()
        until(lambda: len({key for key, _ in installation.messages("days")}) == 15, what="days with no new event")
        worker.terminate()
        worker.wait(30)

        # Two days come again. A worker that began its shards anew would publish the first week too.
        assert MONDAY.date() not in work(installation, STOPPED - 2, UPGRADED)
        assert_exact(installation, UPGRADED)
        topics = installation.store.topics
        assert (set(topics.inputs), set(topics.own)) == (set(Kind), set(Own))
        assert topics.inputs[Kind.PURCHASES].partitions == 2

        installation.store.redis.flushall()
        assert MONDAY.date() in work(installation, STOPPED - 2, REBUILT)
        assert_exact(installation, REBUILT)
