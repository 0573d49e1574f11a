"""The imputer's error, and what each of its parts contributes, on real stock-like levels and simulated warehouses.

Usage: python benchmarks/imputation.py [FOLDER...]

A folder holds one SKU's balances.csv.gz and warehouses.csv, with local times, and may hold orders.csv.gz and
receipts.csv.gz. It is tried whole, and as three slices of 31 days at three neighbouring sites and a far one. In each,
15% and 35% of readings are hidden, at random and as outages of 6 to 24 hours. The last 40% of hours are scored.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import polars as pl
import typer

from coldcast.domain.events import Kind
from coldcast.imputation.factorisation import factors
from coldcast.imputation.network import Network
from coldcast.imputation.online import Imputer
from coldcast.imputation.run import Filled, run
from coldcast.research.peers.simple import carry_forward, interpolate
from coldcast.simulator.scenario import Scenario, simulate

SLICE_HOURS = 31 * 24
SHIPPED = Network.load()


@dataclass(frozen=True)
class Case:
    group: str
    source: str
    truth: np.ndarray  # (hours, sites)
    flows: np.ndarray  # (2, hours, sites); ordered and received
    coordinates: np.ndarray
    hour_of_week: int
    shown: np.ndarray


def with_head(keep: slice) -> object:
    head = np.zeros_like(SHIPPED.head)
    head[keep] = SHIPPED.head[keep]
    return patch.object(Network, "load", lambda: replace(SHIPPED, head=head))


VARIANTS = {
    "Everything": nullcontext(),
    "No flows": nullcontext(),
    "No factorisation": patch.object(
        factors, "condition", lambda *_, innovation, **__: (0 * innovation, 0 * innovation)
    ),
    "No graph": patch.object(factors, "GRAPH_WEIGHT", 0),
    "No LSTM": with_head(slice(0)),
    "No LSTM forecast of the factors (q = 0)": with_head(slice(-1)),
}


def totals(rows: pl.DataFrame, hours: pl.Series, series: pl.DataFrame) -> np.ndarray:
    """(hours, series); NaN where there is no row. An hour ends at its time."""
    hour = (pl.col("time") - pl.duration(microseconds=1)).dt.truncate("1h") + pl.duration(hours=1)
    sums = rows.group_by(hour, *series.columns).agg(pl.col("quantity").sum().cast(pl.Float64))
    grid = hours.to_frame("time").join(series, how="cross", maintain_order="left_right")
    return grid.join(sums, grid.columns, "left", maintain_order="left")["quantity"].to_numpy().reshape(len(hours), -1)


def real_cases(folder: Path) -> Iterator[Case]:
    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(folder / name, try_parse_dates=True, schema_overrides={"warehouse": pl.String})

    balances, sites = read("balances.csv.gz"), read("warehouses.csv").sort("warehouse")
    hours = pl.datetime_range(balances["time"].min(), balances["time"].max(), "1h", eager=True)
    truth, places = totals(balances, hours, sites[["warehouse"]]), sites.select("latitude", "longitude").to_numpy()
    feeds = {"": np.zeros((2, *truth.shape))}
    if (folder / "orders.csv.gz").exists():
        flows = [totals(read(f"{kind}.csv.gz"), hours, sites[["warehouse"]]) for kind in ("orders", "receipts")]
        feeds[" with flows"] = np.nan_to_num(flows)

    rng = np.random.default_rng(0)
    parts = [("whole", slice(0, None), np.arange(len(sites)))]
    for start in 24 * rng.integers((len(hours) - SLICE_HOURS) // 24 + 1, size=3):
        month = slice(int(start), start + SLICE_HOURS)
        usable = np.flatnonzero(np.isfinite(truth[month]).mean(0) > 0.8)
        near = usable[np.linalg.norm(places[usable] - places[rng.choice(usable)], axis=1).argsort()]
        parts.append(("4 sites", month, [*near[:3], rng.choice(near[len(near) // 2 :])]))
    for (size, span, chosen), rate, outages in product(parts, (0.15, 0.35), (False, True)):
        level, first = truth[span, chosen], hours[span.start]
        shown = np.where(hide(rng, level.shape, rate, outages), np.nan, level)
        for feed, flows in feeds.items():
            when = 24 * first.weekday() + first.hour
            yield Case(size + feed, folder.name, level, flows[:, span, chosen], places[chosen], when, shown)


def hide(rng: np.random.Generator, shape: tuple[int, ...], rate: float, outages: bool) -> np.ndarray:
    if not outages:
        return rng.random(shape) < rate
    lengths = np.stack([rng.geometric(rate / (1 - rate) / 15, shape), rng.integers(6, 25, shape)], 1)
    return np.transpose(
        [np.repeat([False, True] * shape[0], site.ravel())[: shape[0]] for site in lengths.transpose(2, 0, 1)]
    )


def simulated_cases() -> Iterator[Case]:
    world = simulate(Scenario(weeks=8, sku_count=8))
    orders = world.tables[Kind.ORDERS].unique("id", keep="last").filter(pl.col("status").ne_missing("cancelled"))
    tables = (world.tables[Kind.BALANCES], orders, world.tables[Kind.RECEIPTS])
    shown, *flows = (totals(table, world.hours, world.series) for table in tables)
    places = world.tables[Kind.WAREHOUSES].select("latitude", "longitude").to_numpy()
    for sites in np.arange(len(world.series)).reshape(-1, len(places)):
        yield Case(
            "simulated",
            "warehouses",
            world.stock[sites].T,
            np.nan_to_num(flows)[..., sites],
            places,
            0,
            shown[:, sites],
        )


def fill(cases: list[Case], *, flows: bool) -> Iterator[Filled]:
    """Each case is a SKU of one shard."""
    ends = np.cumsum([case.truth.shape[1] for case in cases])
    inputs = np.zeros((3, max(case.hour_of_week + len(case.truth) for case in cases), ends[-1]))
    inputs[0], blocks, skus = np.nan, [], []
    for number, (case, end) in enumerate(zip(cases, ends, strict=True)):
        hours, sites = case.truth.shape
        blocks.append(np.s_[case.hour_of_week : case.hour_of_week + hours, end - sites : end])
        inputs[:, *blocks[-1]] = case.shown, *(case.flows * flows)
        skus += [str(number)] * sites
    imputer, names = Imputer(), [str(each) for each in range(len(skus))]
    imputer.track(warehouses=names, skus=skus)
    imputer.place(dict(zip(names, np.concatenate([case.coordinates for case in cases]), strict=True)))
    filled = run(imputer, inputs[0], ordered=inputs[1], received=inputs[2])
    return (Filled(**{name: array[block] for name, array in vars(filled).items()}) for block in blocks)


def score(case: Case, filled: Filled) -> tuple[float, ...]:
    """Live RMSE and MAE over carry-forward's, revised RMSE over linear interpolation's, and coverage."""
    scored = np.isnan(case.shown) & np.isfinite(case.truth)
    scored[: int(0.6 * len(scored))] = False
    estimates = (filled.live, carry_forward(case.shown), filled.revised, interpolate(case.shown))
    errors = np.abs(np.array(estimates) - case.truth)[:, scored]
    rmse, mae = np.sqrt(np.mean(errors**2, 1)), errors.mean(1)
    inside = (filled.low <= case.truth) & (case.truth <= filled.high)
    return rmse[0] / rmse[1], mae[0] / mae[1], rmse[2] / rmse[3], inside[scored].mean()


def main(folders: Annotated[list[Path] | None, typer.Argument()] = None) -> None:
    cases = [*(case for folder in folders or () for case in real_cases(folder)), *simulated_cases()]
    groups = list(dict.fromkeys(case.group for case in cases))
    ablation = []
    for name, change in VARIANTS.items():
        by_group, by_source = defaultdict(list), defaultdict(list)
        with change:
            for case, filled in zip(cases, fill(cases, flows=name != "No flows"), strict=True):
                by_group[case.group].append(scores := score(case, filled))
                by_source[f"{case.source}, {case.group}"].append(scores)
        if not ablation:
            print("| Set | Live RMSE | Live MAE | Revised RMSE | Coverage |\n|---|---|---|---|---|")
            for source, scores in sorted(by_source.items()):
                figures = (*np.exp(np.log(scores).mean(0))[:3], np.mean(scores, 0)[3])
                print(f"| {source} |", " | ".join(f"{figure:.3f}" for figure in figures), "|")
        means = (np.exp(np.log(by_group[group]).mean(0)) for group in groups)
        ablation.append(f"| {name} | " + " | ".join(f"{mean[0]:.3f} / {mean[2]:.3f}" for mean in means) + " |")
    print(f"\n| Live / revised RMSE | {' | '.join(groups)} |", "|---" * (1 + len(groups)) + "|", *ablation, sep="\n")


if __name__ == "__main__":
    typer.run(main)
