"""History through real Kafka gives what `replay` gives."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.watermark import Watermark
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario
from tests.events import read_folder
from tests.live.harness import Installation

EXAMPLE = Path(__file__).parents[2] / "examples/consumer.py"


def file_options(folder):
    paths = (path for path in sorted(folder.glob("*.csv")) if path.stem in set(Kind) - {Kind.ORDERS})
    others = [word for path in paths for word in (f"--{path.stem}", path)]
    return [folder / "orders.csv", *others]


def test_published_history_matches_replay_on_two_workers(live, tmp_path):
    simulate(Scenario(weeks=8, sku_count=6, daily_lines=5)).write(tmp_path / "data")
    events = read_folder(tmp_path / "data")
    end = Watermark.at_end(events, NANNING.zone, weekly=False)
    workers = [live.start("worker") for _ in range(2)]
    for worker in workers:
        worker.wait_for("Claimed shards")
    live.run("publish", *file_options(tmp_path / "data"))
    live.settle(lambda shard: shard.watermark == end)
    live.assert_as_replayed(events)
    assert [len(worker.logged("Claimed shards")[-1]["shards"]) for worker in workers] == [2, 2]

    printed = [json.loads(line) for line in live.run("tail", "forecasts", "--no-follow").splitlines()]
    assert len({(each["warehouse"], each["sku"]) for each in printed}) == 24
    consumer = [sys.executable, EXAMPLE, "--once"]
    assert "durian" in subprocess.run(consumer, env=live.environment, capture_output=True, text=True, check=True).stdout
    assert "Workers: 2" in live.run("status")
    for worker in workers:
        worker.terminate()
        assert worker.wait(30) == 0


def test_weekly_totals_with_no_ids_published_twice_count_once_on_one_partition(services, tmp_path):
    sundays = pl.date_range(pl.date(2026, 1, 4), pl.date(2026, 2, 8), "1w", eager=True)
    rows = [f"{day},A,{10 + day.day}" for day in sundays for _ in range(2)]
    (tmp_path / "orders.csv").write_text("\n".join(["time,sku,quantity", *rows, "2026-02-08,A,many"]))
    with Installation(services, tmp_path, NANNING, partitions=1) as live:
        for _ in range(2):
            live.publish(None, tmp_path / "orders.csv")
        live.worker()
        live.settle(lambda shard: shard.watermark.weekly)
        live.assert_as_replayed(read_folder(tmp_path), weekly=True)
        assert live.table("weeks").select("sold", "complete").row(-1) == (36, True)
        assert live.table("rejected")["row"].to_list() == [14]
        assert "--time-zone Asia/Shanghai" in live.run(
            "publish", tmp_path / "orders.csv", "--time-zone", "UTC", succeeds=False
        )
