"""Plays the buying list day by day against real demand, beside the usual ERP rules, and plots waste against fill rate.

    python benchmarks/planning.py ORDERS --time-zone Asia/Shanghai --country CN --plot waste.png

Each morning a rule sees its stock and all demand up to the night before.
Goods leave oldest first, and demand that finds none is lost.
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.settings import Site
from coldcast.domain.time import date_of, local_day, monday_of, start_of
from coldcast.domain.watermark import Watermark
from coldcast.engine import outlook as engine_outlook
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.planning.days import Days
from coldcast.planning.outlook import TERMS, Lots, outlook
from coldcast.planning.settings import Buying
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading

OURS = "coldcast"
FILL_RATES = (0.85, 0.9, 0.95)
SERVICE_LEVELS = (0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99)
WARM_UP_DAYS = 7


@dataclass(frozen=True)
class Morning:
    """What is known at the start of a day, and the demand that then comes. Rows are all the series of the file."""

    recent: Array  # (series, 28); NaN before an item's first sale
    planned: Index  # the rows that have a forecast
    days: Days
    demand: Array


@dataclass(frozen=True)
class Terms:
    life: int
    lead: int
    case: float


Rule = Callable[[Morning, Array, Terms], Array]  # the array is stock, (series, life), by age in days


def mornings(path: Path, site: Site, weeks: int, skip_weeks: int) -> Iterator[Morning]:
    events = read_inputs({Kind.ORDERS: [path]}, site, Reading(), now=datetime.now(UTC)).events
    end, orders = Watermark.at_end(events, site.zone, weekly=False), events[Kind.ORDERS]
    names = orders.select(KEY).unique().sort(KEY).with_row_index("place")
    place = orders.join(names, on=KEY, maintain_order="left")["place"].to_numpy()
    day = orders.select(local_day(site.zone)).to_series().to_numpy()
    demand = np.zeros((names.height, day.max() + 1))
    np.add.at(demand, (place, day), orders["quantity"].to_numpy())
    demand = np.where(np.maximum.accumulate(demand, axis=1) > 0, demand.clip(0), np.nan)

    engine, fed = Engine(site), 0
    stop = monday_of(end.complete_weeks(site.zone).stop - skip_weeks)
    print(f"{path}: {names.height} series, {date_of(stop - 7 * weeks)} to {date_of(stop - 1)}")
    for today in range(stop - 7 * weeks - WARM_UP_DAYS, stop):
        engine.apply(Kind.ORDERS, orders.filter((day >= fed) & (day < today)))
        deque(engine.advance(Watermark(first_order=end.first_order, orders=start_of(fed := today, site.zone))), 0)
        series = engine.view().started()
        planned = engine.view().described(series).join(names, on=KEY, maintain_order="left")["place"].to_numpy()
        days = engine_outlook.days(engine._state, Forecaster.starter(), series)
        yield Morning(demand[:, today - 28 : today], planned, days, np.nan_to_num(demand[:, today]))


def buying_list(service_level: float, morning: Morning, stock: Array, terms: Terms) -> Array:
    held = stock[morning.planned]
    row, age = np.nonzero(held)
    lots = Lots(row=row, quantity=held[row, age], received=-age, last_day=np.full(len(row), np.nan))
    items = pl.DataFrame({"on_hand": held.sum(axis=1)}).with_columns(**dict.fromkeys(TERMS, pl.lit(None, pl.Float64)))
    buying = Buying(service_level, lead_time_days=terms.lead, shelf_life_days=terms.life, case_size=terms.case)
    bought = np.zeros(len(stock))
    bought[morning.planned] = outlook(items, lots, morning.days, np.ones(len(held)), buying)["buy"]
    return bought


def mean_and_margin(margin: float, morning: Morning, stock: Array, terms: Terms) -> Array:
    return _up_to(_mean(morning.recent) * (terms.lead + 1) * (1 + margin), stock, terms)


def mean_and_deviations(count: float, morning: Morning, stock: Array, terms: Terms) -> Array:
    mean = _mean(morning.recent)
    deviation = np.sqrt(_mean((morning.recent - mean[:, None]) ** 2) * (terms.lead + 1))
    return _up_to(mean * (terms.lead + 1) + count * deviation, stock, terms)


def _mean(recent: Array) -> Array:
    return np.nansum(recent, axis=1) / np.maximum((~np.isnan(recent)).sum(axis=1), 1)


def _up_to(target: Array, stock: Array, terms: Terms) -> Array:
    return np.ceil(np.maximum(target - stock.sum(axis=1), 0) / terms.case) * terms.case


def play(rule: Rule, days: list[Morning], terms: Terms) -> tuple[float, float]:
    """The fill rate, and waste as a share of demand."""
    stock, totals = np.zeros((len(days[0].demand), terms.life)), []
    for morning in days:
        bought = rule(morning, stock, terms)
        stock[:, 0] += bought * (terms.lead == 0)
        left = np.diff(np.maximum(stock[:, ::-1].cumsum(axis=1) - morning.demand[:, None], 0), prepend=0)[:, ::-1]
        totals.append((morning.demand.sum(), stock.sum() - left.sum(), left[:, -1].sum()))
        stock = np.column_stack([bought * (terms.lead == 1), left[:, :-1]])
    demand, sold, wasted = np.sum(totals[WARM_UP_DAYS:], axis=0)
    return sold / demand, wasted / demand


def curves(days: list[Morning], terms: Terms) -> dict[str, Array]:
    sweeps = {
        OURS: (buying_list, SERVICE_LEVELS),
        "four-week mean + margin": (mean_and_margin, np.arange(-0.2, 4, 0.05)),
        "four-week mean + deviations": (mean_and_deviations, np.arange(-0.4, 8, 0.1)),
    }
    return {
        name: np.array([play(partial(rule, value), days, terms) for value in values]).T
        for name, (rule, values) in sweeps.items()
    }


def report(found: dict[str, Array]) -> None:
    for rate in FILL_RATES:
        waste = {name: np.interp(rate, *curve, left=np.nan, right=np.nan) for name, curve in found.items()}
        others = (f"{name} {each:.1%} (ours {waste[OURS] / each - 1:+.0%})" for name, each in list(waste.items())[1:])
        print(f"  waste at a fill rate of {rate:.0%}: {OURS} {waste[OURS]:.1%}", *others, sep="; ")
    points = zip(SERVICE_LEVELS, *found[OURS], strict=True)
    print("  service level -> fill rate, waste:", *(f"{level} -> {a:.1%}, {b:.1%};" for level, a, b in points))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("orders", type=Path)
    parser.add_argument("--time-zone", default="UTC")
    parser.add_argument("--country")
    parser.add_argument("--weeks", type=int, default=52, help="how many weeks to play")
    parser.add_argument("--skip-weeks", type=int, default=0, help="end this many weeks before the data does")
    parser.add_argument("--shelf-life", type=int, default=4)
    parser.add_argument("--case-size", type=float, default=1)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    site = Site(time_zone=options.time_zone, country=options.country)
    days = list(mornings(options.orders, site, options.weeks, options.skip_weeks))
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for lead, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        title = ("Bought for the same morning", "Bought a day ahead")[lead]
        found = curves(days, Terms(options.shelf_life, lead, options.case_size))
        print(title)
        report(found)
        for name, curve in found.items():
            axes.plot(*(100 * curve), "o-" if name == OURS else "-", label=name, markersize=4)
        axes.set(title=title, xlabel="Fill rate, %", ylabel="Waste, % of demand", xlim=(80, 100), ylim=(0, 50))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(frameon=False)
    if options.plot:
        figure.savefig(options.plot, dpi=100)


if __name__ == "__main__":
    main()
