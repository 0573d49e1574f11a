"""The live service on real Kafka and Redis, with simulated data. Linux only: it reads /proc.

python -m benchmarks.streaming cpu [--quix PYTHON]     worker CPU per event, beside other engines
python -m benchmarks.streaming latency [--series N]    a week's closing, a model's swap, and memory
python -m benchmarks.streaming faults                  the long form of the fault suite
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from time import monotonic, sleep

import msgspec
import numpy as np
import polars as pl
from kafka import TopicPartition
from kafka.admin import OffsetSpec

from coldcast.agents.driver import new_producer
from coldcast.agents.routing import shard_of
from coldcast.agents.sender import send_all
from coldcast.domain.events import Kind
from coldcast.domain.time import start_of
from coldcast.domain.watermark import Watermark
from coldcast.simulator.settings import NANNING, Scenario
from coldcast.transport import kafka
from coldcast.transport.canonical import encode
from coldcast.transport.progress import BACKFILL, END
from coldcast.transport.topics import Own
from tests.events import simulated
from tests.live import faults
from tests.live.harness import Installation, Services
from tests.live.tuned import tuned_model


def cpu_seconds(process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def load(live, kind, events) -> None:
    """One message an event, keyed by SKU as the other engines need."""

    async def produce():
        topic = live.store.topics.inputs[kind]
        shards = {sku: shard_of(sku, topic.partitions) for sku in events["sku"].unique()}
        async with new_producer(live.servers) as producer:
            for number in range(topic.partitions):
                share = events.filter(pl.col("sku").is_in([sku for sku in shards if shards[sku] == number]))
                for rows in share.iter_slices(100_000):
                    columns = rows["sku"].cast(pl.String), encode(kind, rows, live.site)
                    pairs = zip(*(column.cast(pl.Binary).to_list() for column in columns), strict=True)
                    await send_all(producer, topic.name, number, pairs)

    asyncio.run(produce())


def cpu(services, folder, options) -> None:
    def loaded(kind, events):
        """The name of a topic that holds them, for every run to read."""
        with Installation(services, folder, NANNING) as live:
            load(live, kind, events)
            return live.store.topics.inputs[kind].name

    def worker_seconds(kind, topic):
        with Installation(services, folder, NANNING) as live:
            live.servers = replace(live.servers, topic=(f"{kind}={topic}",))
            worker = live.start("worker", "--checkpoint-seconds", 2, "--topic", f"{kind}={topic}")
            live.settle(lambda shard: getattr(shard.watermark, kind), seconds=900)
            return cpu_seconds(worker)

    def per_event(kind, events):
        """Gives a run, which is less one on a thousand events, as that is all start-up."""
        start_up, topic = worker_seconds(kind, loaded(kind, events.head(1000))), loaded(kind, events)
        return lambda: (worker_seconds(kind, topic) - start_up) / (events.height - 1000), topic

    def peer(python, name, events):
        command = [python, Path(__file__).with_name("stream_peers.py"), name, services.kafka, topic, str(events)]
        return float(subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.split()[-1])

    def show(name, runs):
        micro, ratio = 1e6 * np.array(runs), np.median(runs) / np.median(ours)
        print(f"{name:32} {np.median(micro):6.1f} us an event {ratio:5.1f} times; runs: {micro.round(1)}", flush=True)

    many = simulated(Scenario(sku_count=250, weeks=3, daily_lines=250, skip_balances=True, seed=1))[Kind.ORDERS]
    (run, topic), ours, quix = per_event(Kind.ORDERS, many), [], []
    for _ in range(options.runs):  # in turn, so that both meet the same load
        ours.append(run())
        quix += [peer(options.quix, "quix", 400_000)] if options.quix else []
    show(f"coldcast, {many.height:,} orders", ours)
    if quix:
        show("Quix Streams", quix)
    show("aiokafka with msgspec", [peer(sys.executable, "floor", many.height)])
    show("Faust with Records and Tables", [peer(sys.executable, "faust", 30_000)])
    balances = simulated(Scenario(sku_count=250, weeks=6, daily_lines=1, seed=1))[Kind.BALANCES]
    show(f"coldcast, {balances.height:,} balances", [per_event(Kind.BALANCES, balances)[0]()])


def latency(services, folder, options) -> None:
    rng, first = np.random.default_rng(1), date(2022, 1, 3)
    number = pl.int_range(options.series, eager=True)
    series = pl.DataFrame({"warehouse": "w" + (number % 4).cast(pl.String), "sku": "s" + (number // 4).cast(pl.String)})
    level = rng.lognormal(3, 1, options.series)

    def send_week(week):
        time, ids = str(first + timedelta(weeks=week)), f"{week}/" + number.cast(pl.String)
        lines = series.with_columns(time=pl.lit(time), quantity=1 + rng.poisson(level), id=ids).to_struct()
        for objects in lines.struct.json_encode().to_frame("json").iter_slices(5_000):
            producer.send(orders, f"[{objects['json'].str.join(',').item()}]".encode(), headers=[(BACKFILL, b"")])

    def close(weeks):
        day = (first - date(1970, 1, 1)).days
        end = Watermark(first_order=start_of(day, NANNING.zone), orders=start_of(day + 7 * weeks, NANNING.zone))
        producer.send(orders, b"[]", headers=[(END, msgspec.json.encode(end))]).get()
        return end

    def published():
        topic = live.store.topics.own[Own.FORECASTS]
        partitions = {TopicPartition(topic.name, n): OffsetSpec.LATEST for n in range(topic.partitions)}
        return sum(each.offset for each in admin.list_partition_offsets(partitions).values())

    def forecasts_after(act):
        """Seconds until the first new forecast is in Kafka, and until all are."""
        before, waits = published(), []
        started = act()
        for count in (1, options.series):
            while published() < before + count:
                sleep(0.02)
            waits.append(monotonic() - started)
        live.settle(seconds=900)
        return waits

    def promote():
        """Timed from the change in Redis, which comes between two writes to Kafka."""
        registry = live.store.registry
        with registry.notifications() as wait:
            wait(1)
            ThreadPoolExecutor().submit(registry.promote, tuned_model(), over=registry.manifest())
            while not wait(1):
                pass
            return monotonic()

    with (
        Installation(services, folder, NANNING) as live,
        kafka.producer(live.servers) as producer,
        kafka.admin(live.servers) as admin,
    ):
        orders = live.store.topics.inputs[Kind.ORDERS].name
        worker, _ = live.worker("--checkpoint-seconds", 2, "--max-series", options.series), tuned_model()
        for week in range(options.weeks):
            send_week(week)
        producer.flush()
        end = close(options.weeks)
        live.settle(lambda shard: shard.watermark == end, seconds=3000)
        closings, memory, seconds = [], [], cpu_seconds(worker)
        for week in range(options.weeks, options.weeks + options.rounds):
            send_week(week)
            producer.flush()
            live.settle(seconds=900)
            closings.append(forecasts_after(lambda week=week: close(week + 1) and monotonic())[1])
            memory.append(round(megabytes(worker)))
        seconds = (cpu_seconds(worker) - seconds) / options.rounds
        swap = forecasts_after(promote)
    print(f"{options.series:,} series with {options.weeks} weeks of history, then {options.rounds} more")
    print(f"a week's closing to its last forecast: median {np.median(closings):.2f} s, worst {max(closings):.2f} s")
    print(f"a promotion to the first new forecast: {swap[0]:.2f} s, and to the last: {swap[1]:.2f} s")
    print(f"worker CPU a week: {seconds:.2f} s; resident MB after each week: {memory}")


def long_faults(services, folder, options) -> None:
    events = simulated(Scenario(sku_count=40, weeks=10, daily_lines=900, seed=options.seed))
    order = (faults.KINDS * options.faults)[: options.faults]
    random.Random(options.seed).shuffle(order)
    started = monotonic()
    with Installation(services, folder, NANNING) as live:
        trouble = faults.run(live, services, events, order, options.seed)
        live.assert_as_replayed(events, live.store.registry.load(live.store.registry.manifest().live))
        assert live.table("rejected").height == trouble.garbage
    count, struck = sum(frame.height for frame in events.values()), trouble.struck
    print(f"{count:,} events and {struck.total()} faults in {monotonic() - started:.0f} s, as replayed: {dict(struck)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["cpu", "latency", "faults"])
    parser.add_argument("--quix", type=os.path.abspath, help="a Python that has quixstreams")
    for name, default in {"series": 10_000, "weeks": 170, "rounds": 30, "runs": 5, "faults": 50, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Services(Path(name) / "services") as services:
        {"cpu": cpu, "latency": latency, "faults": long_faults}[options.what](services, Path(name), options)


if __name__ == "__main__":
    main()
