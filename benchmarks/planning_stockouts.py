"""Bias against true demand on simulated warehouses, with and without the correction for stock-outs.

Usage: python benchmarks/planning_stockouts.py
"Weeks" compares the weekly totals, and "forecasts" the mean one week ahead from each of the last ORIGINS weeks.
"""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.settings import Tuning
from coldcast.offline.backtest import backtest
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario

ORIGINS = 26
CASES = [(14, 0), (14, 0.7), (14, 1), (3, 0), (3, 0.8), (60, 0.9)]  # order lines a day, and tightness


def biases(scenario: Scenario) -> str:
    simulated = simulate(scenario)
    with tempfile.TemporaryDirectory() as name:
        simulated.write(folder := Path(name))
        paths = {kind: [folder / f"{kind}.csv"] for kind in simulated.tables}
        events = read_inputs(paths, NANNING, Reading(), now=datetime.now(UTC)).events
    truth, found = simulated.demand[:, -ORIGINS:].sum(), {}
    for name, given in (("raw", events | {Kind.BALANCES: events[Kind.BALANCES].clear()}), ("corrected", events)):
        result = backtest(given, NANNING, Tuning(trials=0), weeks=ORIGINS)
        weeks = result.weeks.filter(pl.col("week") >= simulated.weeks[-ORIGINS])
        found[f"weeks, {name}"] = (weeks["demand"] - weeks["returned"]).sum()
        found[f"forecasts, {name}"] = result.forecasts.filter(horizon=1)["mean"].sum()
    return "; ".join(f"{name} {total / truth - 1:+.1%}" for name, total in sorted(found.items(), reverse=True))


if __name__ == "__main__":
    for lines, tightness in CASES:
        scenario = Scenario(seed=7, weeks=40, sku_count=8, daily_lines=lines, tightness=tightness)
        print(f"{lines} lines a day, tightness {tightness}: {biases(scenario)}", flush=True)
