"""What the live service costs at everyday rates, on real Kafka and Redis, with simulated data. Linux only.

python -m benchmarks.costs trickle     idle, 50 orders a second, late balances, and a rebuild, for 2,000 series
python -m benchmarks.costs state       the bytes of a series with 160 weeks, stored and in memory
python -m benchmarks.costs catch-up    the demo's balances through a worker, beside `replay`
"""

import argparse
import gc
import json
import tempfile
from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import monotonic, process_time, sleep
from uuid import uuid4

import numpy as np
import polars as pl

from benchmarks.streaming import cpu_seconds, megabytes
from coldcast.domain.events import Kind
from coldcast.domain.settings import Tuning
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.offline.replay import replay
from coldcast.simulator.settings import NANNING, Scenario
from coldcast.transport import kafka
from coldcast.transport.topics import Own
from tests.events import simulated
from tests.live.harness import Installation, Services, until

DEFAULTS = ("--checkpoint-seconds", 2, "--session-seconds", 15)  # the tests' harness sets quicker ones
SERIES = pl.DataFrame(
    {"warehouse": [f"dc-{n % 4}" for n in range(2000)], "sku": [f"SKU-{n // 4:05}" for n in range(2000)]}
)


def log_bytes(services, live) -> int:
    """On the broker's disk."""
    log = live.store.topics.own[Own.SHARDS].name
    return sum(path.stat().st_size for path in (services.folder / "kafka").glob(f"{log}-*/*.log"))


def trickle(services, folder, options) -> None:
    rng, now = np.random.default_rng(1), datetime.now(UTC).replace(microsecond=0)

    def history(span, every, mean):
        rows = SERIES.join(pl.datetime_range(now - span, now, every, eager=True).to_frame("time"), how="cross")
        return rows.with_columns(quantity=1 + rng.poisson(mean, rows.height))

    def order():
        line = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "quantity": int(1 + rng.poisson(5))}
        return Kind.ORDERS, line | {"id": f"SO-{uuid4().int % 10**7}/{rng.integers(1, 9)}"}

    def late_balance():
        time = datetime.now(UTC) - timedelta(hours=1.5 + 4 * rng.random())
        return Kind.BALANCES, {"time": time.isoformat(timespec="seconds"), "quantity": int(rng.poisson(100))}

    def measure(name, rate=0, make=None):
        """Each event is a message of its own, on any partition."""
        cpu, began, logged = cpu_seconds(worker), monotonic(), log_bytes(services, live)
        written = live.store.redis.info()["total_net_input_bytes"]
        for number in range(rate * options.seconds):
            sleep(max(began + number / rate - monotonic(), 0))
            kind, event = make()
            event |= SERIES.row(rng.integers(SERIES.height), named=True)
            producer.send(live.store.topics.inputs[kind].name, json.dumps(event).encode())
        sleep(max(began + options.seconds - monotonic(), 0))
        seconds, written = monotonic() - began, live.store.redis.info()["total_net_input_bytes"] - written
        figures = (
            f"{(cpu_seconds(worker) - cpu) / seconds:.1%} of a core, {written / 1e6 / seconds * 60:.1f} MB a minute"
        )
        log = (
            f", {(log_bytes(services, live) - logged) / rate / options.seconds:.0f} bytes of log an event"
            if rate
            else ""
        )
        print(f"{name:28} {figures} to Redis{log}", flush=True)
        live.settle()

    with Installation(services, folder, NANNING) as live, kafka.producer(live.servers) as producer:
        worker = live.worker(*DEFAULTS)
        live.publish(history(timedelta(weeks=12), "1d", 10), balances=history(timedelta(days=2), "2h", 100))
        live.settle(lambda shard: shard.watermark.balances, seconds=900)
        sleep(5)
        measure("idle")
        measure("50 orders a second", 50, order)
        measure("2 late balances a second", 2, late_balance)
        worker.kill()
        for name in ("the whole log", "a snapshot"):
            worker = live.worker(*DEFAULTS)
            live.settle()
            cpu, size, claims = cpu_seconds(worker), log_bytes(services, live), len(worker.logged("Claimed"))
            live.store.redis.delete(*live.store.redis.keys(f"{live.servers.prefix}*"))
            until(lambda worker=worker, claims=claims: len(worker.logged("Claimed")) > claims)
            live.settle(seconds=900)
            print(
                f"a rebuild from {name:13} {cpu_seconds(worker) - cpu:.1f} s of CPU, {size / 1e6:.1f} MB of log on disk"
            )
            worker.terminate()
            worker.wait()
            if name == "the whole log":
                worker = live.worker(*DEFAULTS, "--snapshot-hours", 0)
                until(lambda worker=worker: len({each["shard"] for each in worker.logged("Made a snapshot")}) == 4)
                print(f"resident memory: {megabytes(worker):.0f} MB")
                worker.terminate()
                worker.wait()


def state(services, folder, options) -> None:
    """Of one engine, after 160 weeks of orders and hourly balances, once the history's line ids have gone."""
    events = simulated(Scenario(sku_count=25, weeks=170, daily_lines=3, seed=1))
    end, engine = Watermark.at_end(events, NANNING.zone, weekly=False), Engine(NANNING)
    first = events[Kind.ORDERS]["time"].min()
    for start, stop in ((0, 160), (160, 171)):
        until = min(int((first + timedelta(weeks=stop)).timestamp() * 1e6), end.orders)
        for kind in (Kind.ORDERS, Kind.RECEIPTS, Kind.BALANCES):
            weeks = (pl.col("time") - first).dt.total_days() // 7
            engine.apply(kind, events[kind].filter(weeks.is_between(start, stop, closed="left")))
        deque(engine.advance(Watermark(first_order=end.first_order, orders=until, balances=until)), 0)
        engine.take_weeks()
    sizes = pl.DataFrame(
        [(name.partition("/")[0], len(part)) for name, part in engine.snapshot().items()], orient="row"
    )
    sizes = sizes.group_by(part="column_0").agg(kB=pl.sum("column_1") / 1000 / engine.view().count).sort("kB")
    print(f"{sizes['kB'].sum():.1f} kB a series:", {part: round(kb, 1) for part, kb in sizes.tail(9).iter_rows()})
    print(f"{held_bytes(engine) / 1000 / engine.view().count:.1f} kB a series in memory")


def held_bytes(engine) -> int:
    """Of the arrays, frames and packed weeks that the engine can reach."""
    seen, waiting, total = set(), [engine], 0
    while waiting:
        if id(each := waiting.pop()) in seen or callable(each):  # functions and classes lead to whole modules
            continue
        seen.add(id(each))
        if isinstance(each, np.ndarray):
            total += each.nbytes
        elif isinstance(each, pl.DataFrame):  # its estimate leaves out the 16 bytes of each text's view
            total += each.estimated_size() + 16 * each.height * each.dtypes.count(pl.String)
        elif isinstance(each, bytes):
            total += len(each)
        else:
            waiting += gc.get_referents(each)
    return total


def catch_up(services, folder, options) -> None:
    """Each side's CPU is less that of the same run on the first day, which is all start-up."""
    whole = simulated(Scenario())[Kind.BALANCES]

    def replayed(balances):
        began = process_time()
        events = {
            kind: balances if kind is Kind.BALANCES else rows.clear() for kind, rows in simulated(Scenario()).items()
        }
        replay(events, NANNING, Tuning(trials=0))
        return process_time() - began

    def streamed(balances):
        with Installation(services, folder, NANNING) as live:
            live.publish(balances=balances.select("time", "warehouse", "sku", "quantity"))
            worker = live.start("worker", *DEFAULTS)
            live.settle(lambda shard: shard.watermark.balances, seconds=900)
            return cpu_seconds(worker)

    day = whole.filter(pl.col("time") < pl.col("time").min() + timedelta(days=1))
    files, live = (run(whole) - run(day) for run in (replayed, streamed))
    print(f"{whole.height:,} balances: replay {files:.1f} s of CPU, a worker {live:.1f} s, {live / files:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["trickle", "state", "catch-up"])
    parser.add_argument("--seconds", type=int, default=60, help="of each rate")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Services(Path(name) / "services") as services:
        {"trickle": trickle, "state": state, "catch-up": catch_up}[options.what](services, Path(name), options)


if __name__ == "__main__":
    main()
