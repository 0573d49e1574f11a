"""Time and peak memory of every command, the Python API and the live path, on small and large simulated inputs.

python -m benchmarks.commands [--year]

--year adds a year of hourly balances for 1,000 SKUs in 4 warehouses. The table also goes to out/bench.md.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from urllib.error import HTTPError
from urllib.request import urlopen

from coldcast.simulator.settings import NANNING
from tests.live.harness import COLDCAST, Installation, Services, until

SITE = ["--country", "CN", "--time-zone", "Asia/Shanghai"]
SEED = ["--seed", 2027]  # which no test and no pretraining uses
POLARS = """
import sys, polars as pl
day = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S%:z").dt.convert_time_zone("Asia/Shanghai").dt.date()
pl.scan_csv(sys.argv[1]).group_by("warehouse", "sku", day.dt.truncate("1w")).agg(pl.col("quantity").sum()).collect()
"""
API = """
import sys, polars as pl
from coldcast.api.history import Site, Tuning, {job}
{job}(pl.read_csv(sys.argv[1]), site=Site("Asia/Shanghai", "CN"), tuning=Tuning(trials=0))
"""
SUBSCRIBER = """
import os
from coldcast.api.subscriber import Servers, forecasts
list(forecasts(Servers(kafka=os.environ["COLDCAST_KAFKA"], prefix=os.environ["COLDCAST_PREFIX"]), follow=False))
"""


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def run(*command: object, environment: dict | None = None) -> Cost:
    started = monotonic()
    return finish(
        subprocess.Popen([str(word) for word in command], env=environment, stdout=subprocess.DEVNULL), started
    )


def finish(process: subprocess.Popen, started: float) -> Cost:
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args} failed.")
    return Cost(monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


class Table:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.say("| What | Input | Wall s | CPU s | Peak MB |\n|---|---|---|---|---|")

    def say(self, line: str) -> None:
        self.lines.append(line)
        print(line, flush=True)

    def show(self, what: str, size: str, cost: Cost) -> Cost:
        self.say(f"| {what} | {size} | {cost.wall:.2f} | {cost.cpu:.2f} | {cost.megabytes:,.0f} |")
        return cost

    def time(self, what: str, size: str, *command: object, environment: dict | None = None) -> None:
        self.show(what, size, run(*command, environment=environment))


def rows(path: Path) -> int:
    with path.open("rb") as file:
        return sum(1 for _ in file) - 1


def small(table: Table, folder: Path) -> list[object]:
    table.time("`import torch`", "", sys.executable, "-c", "import torch")
    table.time("`--help`", "", *COLDCAST, "--help")
    table.time("`simulate`", "the demo", *COLDCAST, "simulate", *SEED, "--out", folder)
    orders, out = folder / "orders.csv", ["--out", folder / "out"]
    others = ("balances", "receipts", "promotions", "warehouses", "products", "suppliers", "purchases")
    files = [orders, *(word for kind in others for word in (f"--{kind}", folder / f"{kind}.csv"))]
    for what, *words in [
        ("`inspect`", "inspect", *files),
        ("`replay`", "replay", *files, *out),
        ("`replay --trials 0`", "replay", *files, *out, "--trials", 0),
        ("`backtest`", "backtest", *files, "--out", folder / "backtest"),
        ("`study forecast`", "study", "forecast", orders, "--out", folder / "forecast"),
        ("`study imputation`", "study", "imputation", folder / "balances.csv", "--out", folder / "imputation"),
    ]:
        table.time(what, "the demo", *COLDCAST, *words, *SITE)
    return files


def large(table: Table, folder: Path) -> list[object]:
    """The same series with ten times the lines, so that the difference is the cost of lines alone."""
    lines, ours, polars = [], [], []
    for daily in (14, 140):
        orders = folder / f"{daily}/orders.csv"
        scenario = ["--sku-count", 50, "--weeks", 52, "--daily-lines", daily, "--skip-balances", *SEED]
        subprocess.run(
            [*COLDCAST, "simulate", *map(str, scenario), "--out", orders.parent], capture_output=True, check=True
        )
        lines.append(rows(orders))
        size, out = f"{lines[-1]:,} orders", ["--out", folder / "out", "--trials", 0]
        # Their differences are small beside the noise of one run, so each is the best of several, taken in turn.
        commands = [sys.executable, "-c", POLARS, orders], [*COLDCAST, "replay", orders, *out, *SITE]
        best = [min(costs) for costs in zip(*([run(*each) for each in commands] for _ in range(5)), strict=True)]
        polars.append(table.show("polars: read, and sum by week", size, best[0]))
        ours.append(table.show("`replay --trials 0`", size, best[1]))
    table.time("`inspect`", size, *COLDCAST, "inspect", orders, *SITE)
    table.time("`backtest --trials 0`", size, *COLDCAST, "backtest", orders, *out, *SITE)
    for job in ("replay", "backtest"):
        table.time(f"API: `{job}` of a frame", size, sys.executable, "-c", API.format(job=job), orders)
    for name, (less, more) in (("polars", polars), ("`replay --trials 0`", ours)):
        wall, cpu = (1e6 * each / (lines[1] - lines[0]) for each in (more.wall - less.wall, more.cpu - less.cpu))
        table.say(f"| {name} | each further million orders | {wall:.2f} | {cpu:.2f} | |")
    return [orders]


def answers(output: str) -> bool:
    with suppress(HTTPError):
        return "\n" in output and bool(urlopen(output.splitlines()[0].split()[-1]).read())
    return False


def live(table: Table, services: Services, folder: Path, size: str, files: list[object]) -> None:
    with Installation(services, folder, NANNING) as installation:
        environment = installation.environment
        table.time("`publish`", size, *COLDCAST, "publish", *files, environment=environment)
        started, worker = monotonic(), installation.start("worker", "--checkpoint-seconds", 2)
        installation.settle(lambda shard: shard.watermark.orders, seconds=900)
        worker.terminate()
        table.show("`worker`, until all is published", size, finish(worker, started))
        started, server = monotonic(), installation.start("serve", "--listen", "127.0.0.1:0")
        until(lambda: answers(server.output()))
        server.terminate()
        table.show("`serve`, until its first page", size, finish(server, started))
        for words in (["tuner", "--once"], ["tail", "weeks", "--no-follow"], ["status"], ["models"]):
            table.time(f"`{' '.join(words)}`", size, *COLDCAST, *words, environment=environment)
        table.time("API: the subscriber", size, sys.executable, "-c", SUBSCRIBER, environment=environment)


def year(table: Table, folder: Path) -> None:
    scenario = ["--sku-count", 1000, "--weeks", 52, "--daily-lines", 1, "--drop-rate", 0.01, "--outage-rate", 0.05]
    table.time("`simulate`", "4,000 series for a year", *COLDCAST, "simulate", *scenario, *SEED, "--out", folder)
    balances = folder / "balances.csv"
    replay = ["replay", "--balances", balances, "--out", folder / "out", *SITE]
    table.time("`replay --balances`", f"{rows(balances):,} readings", *COLDCAST, *replay)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--year", action="store_true")
    options, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        demo, orders = small(table, folder / "small"), large(table, folder / "large")
        with Services(folder / "services") as services:
            live(table, services, folder, "the demo", demo)
            live(table, services, folder, f"{rows(orders[0]):,} orders", orders)
        if options.year:
            year(table, folder / "year")
    Path("out").mkdir(exist_ok=True)
    Path("out/bench.md").write_text("\n".join(table.lines) + "\n")


if __name__ == "__main__":
    main()
