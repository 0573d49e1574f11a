"""CPU time to read simulated order lines, beside polars reading and summing the same file by week.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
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
ISO = "%Y-%m-%dT%H:%M:%S"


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


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def summed_by_polars(path: Path) -> pl.DataFrame:
    lines = pl.scan_csv(path, schema_overrides={"time": pl.Datetime})
    return lines.group_by(pl.col("time").dt.truncate("1w"), "warehouse", "sku").agg(pl.sum("quantity")).collect()


def files(lines: pl.DataFrame, folder: Path) -> None:
    with_offsets = lines.with_columns(pl.col("time").dt.replace_time_zone(SITE.time_zone))
    writers = {
        "CSV": lambda path: lines.write_csv(path, datetime_format=ISO),
        "CSV with offsets": lambda path: with_offsets.write_csv(path, datetime_format=f"{ISO}%:z"),
        "CSV, every cell quoted": lambda path: lines.write_csv(path, datetime_format=ISO, quote_style="always"),
        "CSV, day-first, decimal comma": lambda path: lines.write_csv(
            path, separator=";", datetime_format="%d.%m.%Y %H:%M:%S", decimal_comma=True
        ),
        "Parquet": lines.write_parquet,
        "JSON Lines": lines.write_ndjson,
    }
    path = folder / "orders"
    writers["CSV"](path)
    peer = cpu_seconds(lambda: summed_by_polars(path))
    print(f"{'polars, CSV summed by week':<36}{peer / lines.height * 1e6:6.2f} s per million rows")
    for name, write in writers.items():
        write(path)
        took = cpu_seconds(lambda: read_inputs({Kind.ORDERS: [path]}, SITE, Reading(), now=NOW), 2)
        print(f"{name:<36}{took / lines.height * 1e6:6.2f} s per million rows, {took / peer:.1f} times polars")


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
        records = [SimpleNamespace(value=each.encode(), key=None, offset=0, headers=()) for each in values]
        return cpu_seconds(lambda: decoder.decode(records, source="topic", now=NOW), 5)

    for name, values in batches.items():
        print(f"{name:<36}{seconds(values) / lines.height * 1e6:6.2f} microseconds per event")
    print(f"{'a fetch of one message':<36}{seconds(plain[:1]) * 1e3:6.2f} ms")


if __name__ == "__main__":
    lines = orders(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        files(lines, Path(folder))
    messages(lines.head(10_000))
