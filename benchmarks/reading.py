"""Time to read and check simulated order lines in each shape of file and message.

Beside each file stands polars, told the format, reading it and summing it by week and series.

python -m benchmarks.reading [ROWS]
"""

import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from types import SimpleNamespace

import numpy as np
import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.reading.files import read_inputs
from coldcast.reading.messages import Decoder
from coldcast.reading.options import Reading

SITE = Site("Asia/Shanghai")
NOW = datetime(2026, 6, 1, tzinfo=UTC)
ISO, DAY_FIRST = "%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S"


def orders(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(1_700_000_000, 1_740_000_000, rows))
    return pl.DataFrame(
        {
            "id": "L" + pl.int_range(rows, eager=True).cast(pl.String),
            "time": pl.from_epoch(pl.Series(seconds)),
            "warehouse": random.choice(["north", "south", "east", "west"], rows),
            "sku": "S" + pl.Series(random.integers(0, 1000, rows)).cast(pl.String),
            "quantity": random.integers(1, 5000, rows) / 100,
        }
    )


def best(*works: Callable[[], object], repeats: int) -> list[list[float]]:
    """The least wall time and the least CPU time of each. They take turns, so that a busy spell slows all alike."""

    def timed(work: Callable[[], object]) -> tuple[float, float]:
        wall, cpu = perf_counter(), process_time()
        work()
        return perf_counter() - wall, process_time() - cpu

    return np.min([list(map(timed, works)) for _ in range(repeats)], axis=0).tolist()


def summed_by_polars(lines: pl.LazyFrame, time_format: str | None) -> pl.DataFrame:
    time = pl.col("time").str.to_datetime(time_format, cache=False) if time_format else pl.col("time")
    return lines.group_by(time.dt.truncate("1w"), "warehouse", "sku").agg(pl.sum("quantity")).collect()


def files(lines: pl.DataFrame, path: Path) -> None:
    csv, german = partial(lines.write_csv, datetime_format=ISO), {"separator": ";", "decimal_comma": True}
    shapes = {
        "CSV, local times": (csv, pl.scan_csv, ISO),
        "CSV, no ids": (partial(lines.drop("id").write_csv, datetime_format=ISO), pl.scan_csv, ISO),
        "CSV, every cell quoted": (partial(csv, quote_style="always"), pl.scan_csv, ISO),
        "CSV, day-first with decimal commas": (
            partial(csv, datetime_format=DAY_FIRST, **german),
            partial(pl.scan_csv, **german),
            DAY_FIRST,
        ),
        "Parquet": (lines.write_parquet, pl.scan_parquet, None),
        "JSON Lines": (lines.write_ndjson, pl.scan_ndjson, ISO.replace("T", " ")),
    }
    print("| File, in seconds per million rows | coldcast, wall | CPU | polars, wall | CPU |\n|---|---|---|---|---|")
    for name, (write, scan, time_format) in shapes.items():
        write(path)
        ours = partial(read_inputs, {Kind.ORDERS: [path]}, SITE, Reading(), now=NOW)
        times = best(ours, partial(summed_by_polars, scan(path), time_format), repeats=5)
        print(f"| {name} | {' | '.join(f'{each / lines.height * 1e6:.2f}' for pair in times for each in pair)} |")


def messages(lines: pl.DataFrame) -> None:
    lines = lines.with_columns(pl.col("time").dt.to_string(f"{ISO}+08:00"))
    plain = lines.to_struct().struct.json_encode().to_list()
    batches = {
        "one event a message": plain,
        "arrays of 500": [f"[{','.join(plain[start : start + 500])}]" for start in range(0, len(plain), 500)],
        "with a field that we do not read": [f'{each[:-1]},"customer":"x"}}' for each in plain],
        "CloudEvents": [f'{{"specversion":"1.0","id":"1","source":"s","data":{each}}}' for each in plain],
        "Debezium": [f'{{"op":"c","before":null,"after":{each},"source":{{"lsn":1}}}}' for each in plain],
    }
    decoder = Decoder(Kind.ORDERS, SITE, Reading())

    def seconds(values: list[str]) -> float:
        records = [SimpleNamespace(value=each.encode(), key=None, offset=0, timestamp=0, headers=()) for each in values]
        return best(lambda: decoder.decode(records, source="topic", now=NOW), repeats=5)[0][1]

    print(f"\n| Messages, {lines.height:,} events a fetch | CPU microseconds per event |\n|---|---|")
    for name, values in batches.items():
        print(f"| {name} | {seconds(values) / lines.height * 1e6:.1f} |")
    print(f"\nA fetch of one message costs {seconds(plain[:1]) * 1e3:.1f} ms.")


if __name__ == "__main__":
    lines = orders(int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000)
    with tempfile.TemporaryDirectory() as folder:
        files(lines, Path(folder, "orders"))
    messages(lines.head(10_000))
