"""Time and peak memory of every command and API call, on a tiny simulated input and on ten times the demo's.

python -m benchmarks.commands [SKUS [WEEKS]]

The large input has 4 warehouses, SKUS (50) and WEEKS (70). The table is printed at the end, and goes to out/bench.md.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from urllib.error import HTTPError
from urllib.request import urlopen

from coldcast.simulator.settings import NANNING, Scenario
from tests.live.harness import COLDCAST, Installation, Services, until

SITE = ["--country", "CN", "--time-zone", "Asia/Shanghai"]
SEED = ["--seed", 2027]  # which no test and no pretraining uses
TINY = ["--warehouse-count", 2, "--sku-count", 1, "--weeks", 4]
PLANS = ("promotions", "products", "suppliers", "purchases")
API = f"""
import sys, polars as pl
from coldcast.api import history
tables = {{kind: pl.read_csv(f"{{sys.argv[2]}}/{{kind}}.csv") for kind in ("orders", *{PLANS})}}
more = {{"weeks": 2}} if sys.argv[1] == "backtest" else {{"balances": pl.read_csv(f"{{sys.argv[2]}}/stock.csv")}}
getattr(history, sys.argv[1])(**tables, **more, site=history.Site("Asia/Shanghai", "CN"), tuning=history.Tuning(0))
"""
SUBSCRIBER = """
import os
from coldcast.api.subscriber import Servers, forecasts
list(forecasts(Servers(kafka=os.environ["COLDCAST_KAFKA"], prefix=os.environ["COLDCAST_PREFIX"]), follow=False))
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} | {self.cpu:.1f} | {self.megabytes:,.0f}"


Costs = Iterator[tuple[str, Cost]]


def run(*command: object, environment: dict | None = None) -> Cost:
    started = monotonic()
    return finish(subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL), started)


def finish(process: subprocess.Popen, started: float) -> Cost:
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args} failed.")
    return Cost(monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def options(folder: Path, *kinds: str) -> list[object]:
    return [word for kind in kinds for word in (f"--{kind}", folder / f"{kind}.csv")]


def everything(folder: Path) -> list[object]:
    return [folder / "orders.csv", *options(folder, "balances", "receipts", "warehouses", *PLANS)]


def last_day(table: Path, copy: Path) -> Path:
    with table.open(encoding="utf-8") as lines:
        copy.write_text(next(lines) + "".join(line for line in lines if f"{Scenario.last_sunday}T" in line), "utf-8")
    return copy


def files(folder: Path, scenario: list[object]) -> Costs:
    yield "`--help`", run(*COLDCAST, "--help")
    yield "`simulate`", run(*COLDCAST, "simulate", *scenario, *SEED, "--out", folder)
    orders, balances, model = folder / "orders.csv", folder / "balances.csv", folder / "replay/model.safetensors"
    sales, stock = [orders, *options(folder, *PLANS)], last_day(balances, folder / "stock.csv")
    yield "`inspect`", run(*COLDCAST, "inspect", *everything(folder), *SITE)
    for what, name, *words in [
        ("`replay`", "replay", *everything(folder)),
        (
            "`replay --model --trials 0 --transfer-days 1`, with the last day's stock",
            *("replay", *sales, "--balances", stock, "--model", model, "--trials", 0, "--transfer-days", 1),
        ),
        (
            "`backtest --trials 0` of 12 weeks (tiny: 2)",
            "backtest",
            *sales,
            "--trials",
            0,
            *["--weeks", 2] * (scenario is TINY),
        ),
        ("`study imputation --sweeps 5`", "study", "imputation", balances, "--sweeps", 5),
    ]:
        yield what, run(*COLDCAST, name, *words, *SITE, "--out", folder / name)
    if scenario is TINY:  # the study needs a year
        run(*COLDCAST, "simulate", *TINY[:-1], 52, "--skip-balances", *SEED, "--out", folder / "year")
        orders = folder / "year/orders.csv"
    study = ["study", "forecast", orders, "--trials", 2, *SITE, "--out", folder / "forecast"]
    yield "`study forecast --trials 2`", run(*COLDCAST, *study)
    yield "API: `replay` of frames, with the last day's stock", run(sys.executable, "-c", API, "replay", folder)
    yield "API: `backtest` of frames, 2 weeks", run(sys.executable, "-c", API, "backtest", folder)


def answers(output: str) -> bool:
    with suppress(HTTPError):
        return "\n" in output and bool(urlopen(output.splitlines()[0].split()[-1]).read())
    return False


def live(folder: Path, services: Services) -> Costs:
    with Installation(services, folder, NANNING) as installation:

        def command(*words: object) -> Cost:
            return run(*COLDCAST, *words, environment=installation.environment)

        yield "`publish`", command("publish", *everything(folder))
        started, worker = monotonic(), installation.start("worker", "--checkpoint-seconds", 2)
        installation.settle(lambda shard: shard.watermark.orders and shard.watermark.balances, seconds=900)
        worker.terminate()
        yield "`worker`, until all is published", finish(worker, started)
        started, server = monotonic(), installation.start("serve", "--listen", "127.0.0.1:0")
        until(lambda: answers(server.output()))
        server.terminate()
        yield "`serve`, until its first page", finish(server, started)
        for words in (["tuner", "--once"], ["tail", "weeks", "--no-follow"], ["status"], ["models"]):
            yield f"`{' '.join(words)}`", command(*words)
        yield "API: `forecasts`", run(sys.executable, "-c", SUBSCRIBER, environment=installation.environment)
        yield "`publish` of the same orders again", command("publish", folder / "orders.csv")
        corrected = last_day(folder / "orders.csv", folder / "corrected.csv")
        yield "`publish --replace` of a day's orders", command("publish", "--replace", corrected)


def size(folder: Path) -> str:
    counts = {kind: (folder / f"{kind}.csv").read_bytes().count(b"\n") - 1 for kind in ("orders", "balances")}
    return f"{counts['orders']:,} order lines and {counts['balances']:,} balances"


def main(skus: str = "50", weeks: str = "70") -> None:
    rows: dict[str, list[Cost]] = {}
    with tempfile.TemporaryDirectory() as name, Services(Path(name, "services")) as services:
        tiny, large = Path(name, "tiny"), Path(name, "large")
        for folder, scenario in ((tiny, TINY), (large, ["--sku-count", skus, "--weeks", weeks])):
            for costs in (files(folder, scenario), live(folder, services)):
                for what, cost in costs:
                    rows.setdefault(what, []).append(cost)
                    print(f"{folder.name} | {what} | {cost}", file=sys.stderr)
        lines = [
            f"The tiny input has 2 series over 4 weeks, in {size(tiny)}.",
            f"The large one has {4 * int(skus)} series over {weeks} weeks, in {size(large)}.\n",
            "| What | Tiny: wall s | CPU s | Peak MB | Large: wall s | CPU s | Peak MB |",
            "|---" * 7 + "|",
            *(f"| {what} | {' | '.join(map(str, costs))} |" for what, costs in rows.items()),
        ]
    Path("out").mkdir(exist_ok=True)
    Path("out/bench.md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
