"""Plays the simulated cold chain day by day, all series at once, and keeps the truth beside the records.

A day runs: a check for bruised goods at 03:00, deliveries until 06:00, orders until 22:00, and in the next hour
returns come back and expired lots go. A line that finds too little stock gets what is left, and the rest is lost.
"""

from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.simulator.catalog import draw_products, draw_warehouses, products_table, suppliers_table
from coldcast.simulator.depot import Depot
from coldcast.simulator.market import CLOSES, HOUR_S, OPENS, DayOrders, draw_lines, draw_market
from coldcast.simulator.records import after, day_rows, order_rows, orders_table, purchases_table, receipts_table
from coldcast.simulator.settings import NANNING, Scenario

_CHECK_HOUR = 3
_MEAN_OUTAGE_HOURS = 8
_LABEL = "SIMULATED.txt"


@dataclass(frozen=True, kw_only=True)
class Simulated:
    """What the warehouses recorded, and the truth. Row `i` of each array is row `i` of `series`."""

    tables: dict[Kind, pl.DataFrame]  # users' columns, in order of time
    series: pl.DataFrame  # warehouse, sku; a SKU's warehouses are together
    hours: pl.Series  # from the first Monday's 00:00 to the last Sunday's 23:00
    weeks: pl.Series  # Mondays
    stock: Array  # (series, hours); dropped hours too
    sold: Array  # (series, weeks); net of cancellations and returns
    demand: Array  # (series, weeks); `sold` plus the sales lost to stock-outs

    def write(self, folder: Path) -> None:
        """A CSV file per table. They replace an earlier simulation's files, and never anyone's real ones."""
        paths = {kind: folder / f"{kind}.csv" for kind in Kind}
        taken = [path for path in paths.values() if path.exists()]
        if taken and not (folder / _LABEL).exists():
            raise ColdcastError(f"{taken[0]} exists and may hold real data; choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _LABEL).write_text("The CSV files here are simulated. `coldcast simulate` may replace them.\n")
        for path in taken:
            path.unlink()
        for kind, table in self.tables.items():
            table.write_csv(paths[kind], datetime_format="%Y-%m-%dT%H:%M:%S%:z")


def simulate(scenario: Scenario) -> Simulated:
    # A stream each, so that one part's settings do not reshuffle the others.
    catalog, customers, supply, clerks, feed = np.random.default_rng(scenario.seed).spawn(5)
    warehouses = draw_warehouses(catalog, scenario.warehouse_count)
    products = draw_products(catalog, scenario.sku_count)
    series = products.join(warehouses, how="cross", maintain_order="left_right")
    market = draw_market(customers, scenario, series)
    depot = Depot(supply, series, expected=market.expected, tightness=scenario.tightness)
    size, per_unit = (series["line_size"] * series["portions"]).to_numpy(), series["portions"].to_numpy()[:, None]

    stock = np.empty((len(series), 24 * scenario.days))
    sold, demand = np.zeros((2, len(series), scenario.weeks))
    orders, receipts = [], []
    for day in range(scenario.days):
        lines = draw_lines(customers, rate=market.rate[day], size=size, discount=market.discount[day])
        wanted, kept = lines.portions * ~lines.cancelled, ~(lines.cancelled | lines.returned)
        change = np.zeros((len(series), 24))  # by the hour that ends it
        change[:, 0] = depot.stock
        change[:, _CHECK_HOUR] -= depot.cull()

        day_wanted = _totals(lines, wanted, len(series))
        delivered, keeps = depot.restock(day, day_wanted)
        arrival = clerks.integers(_CHECK_HOUR * HOUR_S + 1, OPENS * HOUR_S, len(warehouses))
        arrival = np.tile(arrival, len(products))
        change[np.arange(len(series)), _hour(arrival)] += delivered
        came = np.flatnonzero(delivered)
        receipts.append(day_rows(day, series=came, second=arrival[came], portions=delivered[came], keeps=keeps[came]))

        wanted_earlier = wanted.cumsum() - wanted - (day_wanted.cumsum() - day_wanted)[lines.series]
        served = np.clip(depot.stock[lines.series] - wanted_earlier, 0, lines.portions)
        np.subtract.at(change, (lines.series, _hour(lines.second)), (served * ~lines.cancelled).astype(float))
        orders.append(order_rows(clerks, day, lines, served))

        day_sold = _totals(lines, served * kept, len(series))
        depot.take(day_sold)
        change[:, CLOSES + 1] += _totals(lines, served * lines.returned, len(series)) - depot.expire()
        stock[:, 24 * day : 24 * (day + 1)] = change.cumsum(axis=1) / per_unit
        sold[:, day // 7] += day_sold
        demand[:, day // 7] += _totals(lines, lines.portions * kept, len(series))

    start = datetime.combine(scenario.first_day, time(), NANNING.zone)
    hours = pl.select(time=after(start, pl.int_range(24 * scenario.days) * HOUR_S)).to_series()
    names = series.select("warehouse", "sku")
    tables = {
        Kind.WAREHOUSES: warehouses.drop("traffic"),
        Kind.PRODUCTS: products_table(products),
        Kind.SUPPLIERS: suppliers_table(),
        Kind.PURCHASES: purchases_table(depot.open_purchases(scenario.days), series, start),
        Kind.PROMOTIONS: market.promotions,
        Kind.ORDERS: orders_table(pl.concat(orders), series, start),
        Kind.RECEIPTS: receipts_table(pl.concat(receipts), series, start),
    }
    if not scenario.skip_balances:
        hour, row = np.nonzero(_reported(feed, scenario).T)
        tables[Kind.BALANCES] = names[row].select(hours[hour], pl.all(), quantity=stock[row, hour])
    weeks, sold, demand = hours.gather_every(7 * 24).dt.date().alias("week"), sold / per_unit, demand / per_unit
    return Simulated(tables=tables, series=names, hours=hours, weeks=weeks, stock=stock, sold=sold, demand=demand)


def _totals(lines: DayOrders, portions: Index, series_count: int) -> Index:
    return np.bincount(lines.series, portions, series_count).astype(np.int64)


def _hour(second: Index) -> Index:
    return (second + HOUR_S - 1) // HOUR_S


def _reported(rng: np.random.Generator, scenario: Scenario) -> Mask:
    """(series, hours): which balances reach the feed."""
    hours = 24 * scenario.days

    def outages(weekly_rate: float, feeds: int) -> Mask:
        begins = rng.random((feeds, hours)) < weekly_rate / (7 * 24)
        ends = begins * (np.arange(hours) + rng.geometric(1 / _MEAN_OUTAGE_HOURS, begins.shape))
        return np.maximum.accumulate(ends, axis=1) > np.arange(hours)

    silent = outages(scenario.outage_rate, scenario.warehouse_count) | outages(scenario.blackout_rate, 1)
    sent = rng.random((scenario.sku_count, *silent.shape), np.float32) >= scenario.drop_rate
    return (sent & ~silent).reshape(-1, hours)
