"""How long the plan and the page take to make for many simulated series, and the page to open in Chromium.

Usage: python benchmarks/planning_page.py [SERIES]
Each series has 104 weeks of orders and 8 days of hourly stock, which is as much as the page shows.
"""

import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import process_time

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

from coldcast.domain.events import SCHEMAS, Kind
from coldcast.domain.settings import Site
from coldcast.domain.time import DAY, HOUR, monday_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.planning.settings import Buying
from coldcast.report.page import Lineage, page
from coldcast.report.workbook import workbook
from coldcast.rollup.read_model import read_model

WEEKS, STOCK_HOURS = 104, 8 * 24
END = monday_of(2900) * DAY


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = process_time()
    yield
    print(f"{what}: {process_time() - start:.2f} s of CPU", flush=True)


def events(kind: Kind, series: np.ndarray, time: np.ndarray, quantity: np.ndarray) -> pl.DataFrame:
    given = pl.DataFrame({"warehouse": series % 4, "sku": series // 4, "time": time, "quantity": quantity})
    given = given.with_columns(pl.col("warehouse", "sku").cast(pl.String), timed=True, cancelled=False)
    return given.select(
        (pl.col(name) if name in given else pl.lit(None)).cast(to).alias(name) for name, to in SCHEMAS[kind].items()
    )


def filled(count: int) -> Engine:
    rng, engine, start = np.random.default_rng(0), Engine(Site()), END - WEEKS * 7 * DAY
    size, series = rng.lognormal(2, 1, count), np.arange(count).repeat(7)
    for week in range(WEEKS):
        time = start + week * 7 * DAY + rng.integers(0, 7 * DAY, len(series))
        engine.apply(Kind.ORDERS, events(Kind.ORDERS, series, time, rng.gamma(2, size[series] / 2).round(2)))
    hour, series = np.nonzero(rng.random((STOCK_HOURS, count)) > 0.1)
    stock = (size[series] * rng.uniform(-0.2, 5, len(series))).clip(0).round(1)
    engine.apply(Kind.BALANCES, events(Kind.BALANCES, series, END - hour * HOUR, stock))
    engine.apply(Kind.PURCHASES, SCHEMAS[Kind.PURCHASES].to_frame().clear(1))  # nothing is on its way
    deque(engine.advance(Watermark(first_order=start, orders=END, balances=END)), 0)
    return engine


def main(count: int = 10_000) -> None:
    engine, model = filled(count), Forecaster.starter()
    buying = Buying(lead_time_days=2, shelf_life_days=4, case_size=6)
    with timed("Stock-outs of the last two weeks"):
        engine.view().started()
    with timed("Forecasts"):
        engine.take_forecasts(model)
    with timed("Outlook"):
        engine.take_plan(model, buying)
    with timed("ReadModel, with the outlook again"):
        surveyed = read_model([engine.view()], model, buying)
    with timed("plan.xlsx"):
        workbook(surveyed)
    with timed("report.html"):
        html = page(surveyed, Lineage())
    print(f"{count:,} series, {surveyed.buying.height:,} lines to order, {len(html) / 1e6:.1f} MB")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (path := Path(folder) / "report.html").write_bytes(html)
        browser, runs = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(5):
            with browser.new_page() as tab:
                runs.append(browsed(tab, path))
    for what in runs[0]:
        print(f"{what}: {np.median([run[what] for run in runs]):.2f} s of CPU")


def browsed(tab: Page, path: Path) -> dict[str, float]:
    """The CPU seconds of the page's own thread, which other work on the machine does not lengthen."""
    session, times = tab.context.new_cdp_session(tab), {}
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    steps = {
        "Opening the page": (lambda: tab.goto(path.as_uri()), ".lines table"),
        "Sorting the orders": (lambda: tab.click("[data-key='Orders by Quantity']"), "th[aria-sort=descending]"),
        "The first key in the filter": (lambda: tab.press("#filter", "7"), ".lines table"),
        "Opening an item": (lambda: tab.click(".lines a"), ".item canvas"),
    }
    for what, (act, drawn) in steps.items():
        act()
        tab.wait_for_selector(drawn)
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        times[what] = metrics["TaskDuration"] - sum(times.values())
    return times


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
