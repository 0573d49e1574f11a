"""A morning's plan from files, without tuning: two years of simulated daily sales, a stock list and open purchases.

python -m benchmarks.morning [SERIES...]

It times the command for each number of series (1,000 and 10,000), and further calls of the API on 200.
"""

import sys
import tempfile
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import median
from timeit import repeat

import numpy as np
import polars as pl

from benchmarks.commands import COLDCAST, options, run

TODAY, DAYS, WAREHOUSES = date(2026, 3, 4), 730, 10


def tables(count: int) -> dict[str, pl.DataFrame]:
    rng, row = np.random.default_rng(2027), np.arange(count)
    series = pl.DataFrame({"warehouse": row % WAREHOUSES, "sku": row // WAREHOUSES}).select(
        pl.format("W{}", "warehouse").alias("warehouse"), pl.format("S{}", "sku").alias("sku")
    )
    size, skus = rng.lognormal(2, 1, count), series.select("sku").unique(maintain_order=True)
    sold = rng.poisson(size * rng.gamma(8, 1 / 8, (DAYS, count)) * (1 + 0.3 * (np.arange(DAYS)[:, None] % 7 > 4)))
    day, at = np.nonzero(sold)
    dates = pl.date_range(TODAY - timedelta(days=DAYS), TODAY, eager=True)
    terms = {"lead_time_days": [1, 2, 3, 7], "shelf_life_days": [4, 7, 21, 365], "case_size": [1, 6], "unit_cost": [2]}
    terms |= {"unit_price": [3, 5], "supplier": [f"V{each}" for each in range(40)], "category": list("abcdefghijkl")}
    return {
        "orders": series[at].with_columns(date=dates[day], quantity=sold[day, at]),
        "balances": series.with_columns(time=datetime(*TODAY.timetuple()[:3], 6), quantity=rng.poisson(3 * size)),
        "products": skus.with_columns(**{name: rng.choice(each, skus.height) for name, each in terms.items()}),
        "purchases": pl.concat(
            series.with_columns(due=TODAY + timedelta(days=day), quantity=rng.poisson(size / 2) + 1) for day in range(3)
        ),
    }


def write(count: int, folder: Path) -> list[object]:
    """Returns the command's words."""
    for kind, table in tables(count).items():
        table.write_csv(folder / f"{kind}.csv")
    others = options(folder, "balances", "products", "purchases")
    return ["replay", folder / "orders.csv", *others, "--trials", 0, "--country", "DE", "--out", folder / "out"]


def main(counts: list[int]) -> None:
    print("| Series | Wall s | CPU s | Peak MB |\n|---|---|---|---|")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {count:,} | {run(*COLDCAST, *write(count, Path(folder)))} |")
    from coldcast.api.history import Tuning, replay  # late, since a child counts its parent's memory

    given = tables(200)
    seconds = repeat(lambda: replay(**given, tuning=Tuning(trials=0)), number=1, repeat=6)
    print(f"A further call of the API's replay on 200 series: {median(seconds[1:]):.2f} s")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [1_000, 10_000])
