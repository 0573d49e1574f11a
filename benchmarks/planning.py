"""The plan's speed and soundness.

python -m benchmarks.planning time [SERIES]    CPU to plan simulated series with three open purchases each
python -m benchmarks.planning hours            the demo's expected demand for tomorrow, with its files cut at each hour
python -m benchmarks.planning totals FOLDER    how often the totals' 80% range holds, over a year of origins
python -m benchmarks.planning transfers        waste with and without transfers, on a simulated chain of uneven stores

FOLDER has orders.csv[.gz], and maybe promotions and products. With no products, a SKU's first part is its category.
"""

import sys
from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from benchmarks.planning_page import END, filled, timed
from coldcast.api.history import backtest
from coldcast.domain.as_of import known_at
from coldcast.domain.events import SCHEMAS, Kind
from coldcast.domain.settings import Site, Tuning
from coldcast.domain.time import DAY, monday_of, start_of
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.offline.replay import replay
from coldcast.planning.settings import Buying
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.rollup.read_model import read_model
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario
from tests.events import simulated

ORIGINS = 52


def as_events(kind: Kind, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([SCHEMAS[kind].to_frame(), rows], how="diagonal_relaxed").cast(SCHEMAS[kind])


def time(count: str = "10000") -> None:
    engine, model, rng = filled(int(count)), Forecaster.starter(), np.random.default_rng(1)
    series = engine.view().described(np.arange(int(count))).select("warehouse", "sku")
    skus = series.select("sku").unique(maintain_order=True)
    lead, life = rng.choice([1, 2, 3, 7], skus.height), rng.choice([4, 7, 21, np.nan], skus.height)
    terms = skus.with_columns(lead_time_days=lead, shelf_life_days=life, case_size=6).fill_nan(None)
    purchases = pl.concat(series.with_columns(due=END // DAY + day, quantity=12, id=day) for day in range(3))
    engine.apply(Kind.PRODUCTS, as_events(Kind.PRODUCTS, terms))
    engine.apply(Kind.PURCHASES, as_events(Kind.PURCHASES, purchases.cast({"due": pl.Date})))
    with timed("Forecasts by week and by day, and the first plan"):
        engine.take_plan(model)
    list(engine.advance(Watermark(balances=END + DAY // 24)))
    with timed(f"The plan of {series.height:,} series with {purchases.height:,} open purchases, an hour later"):
        assert engine.take_plan(model).outlook["buy"].count() == series.height
    with timed("100 purchases, each followed by its SKU's plan"):
        for number in range(100):
            purchase = purchases[number].cast({"due": pl.Date}).with_columns(quantity=24)
            engine.apply(Kind.PURCHASES, as_events(Kind.PURCHASES, purchase))
            assert engine.take_plan(model).outlook.height


def hours() -> None:
    events, midnight, totals = simulated(Scenario()), datetime(2026, 4, 22, tzinfo=NANNING.zone), []
    recent = pl.col("time") > midnight.astimezone(UTC) - timedelta(weeks=9)  # filling older hours takes long
    events = events | {Kind.BALANCES: events[Kind.BALANCES].filter(recent)}
    for hour in range(24):
        cut = known_at(events, int((midnight + timedelta(hours=hour)).timestamp() * 1e6), NANNING.zone, weekly=False)
        done = replay(cut, NANNING, Tuning(trials=0))
        outlook = done.engine.take_plan(done.model).outlook
        totals.append(outlook["day2" if outlook["date"][0] == midnight.date() else "day1"].sum())
        print(f"{hour:02}:00 plans {outlook['date'][0]}: {totals[-1]:,.0f} ({totals[-1] / totals[0] - 1:+.1%})")


def totals(folder: str) -> None:
    kinds = (Kind.ORDERS, Kind.PROMOTIONS, Kind.PRODUCTS)
    paths = {kind: list(Path(folder).glob(f"{kind}.csv*")) for kind in kinds}
    given, site = read_inputs(paths, Site(), Reading(), now=datetime.now(UTC)), Site(horizon_weeks=13)
    orders, products = given.events[Kind.ORDERS], given.events[Kind.PRODUCTS]
    if products.is_empty():
        named = orders.select("sku").unique().with_columns(category=pl.col("sku").str.extract(r"^([^-_]+)"))
        products = as_events(Kind.PRODUCTS, named)
    engine, end, found, fed = Engine(site), Watermark.at_end(given.events, site.zone, weekly=given.weekly), [], 0
    engine.apply(Kind.PRODUCTS, products)
    engine.apply(Kind.PROMOTIONS, given.events[Kind.PROMOTIONS])
    for week in end.complete_weeks(site.zone)[-ORIGINS - 1 :]:
        now = start_of(monday_of(week + 1), site.zone)
        engine.apply(Kind.ORDERS, orders.filter(pl.col("time").dt.epoch("us").is_between(fed, now - 1)))
        deque(engine.advance(replace(end, orders=(fed := now))), 0)
        rows = read_model([engine.view()], Forecaster.starter(), Buying()).totals
        found.append(rows.with_columns(horizon=pl.col("week").rank("dense")))
    actual = (
        engine.take_weeks()
        .join(products.select("sku", "category"), on="sku")
        .group_by("category", "week")
        .agg(pl.sum("demand"))
    )
    rows = pl.concat(found).filter(pl.col("warehouse").is_null()).join(actual, on=("category", "week"))
    within, horizon = pl.col("demand").is_between("q10", "q90").mean(), pl.col("horizon")
    spans = {"all": True, "1": horizon == 1, "2 to 4": horizon.is_between(2, 4), "5 to 13": horizon > 4}
    print({name: round(rows.filter(span).select(within).item(), 3) for name, span in spans.items()})


def transfers() -> None:
    tables = simulate(Scenario(seed=7, warehouse_count=6, daily_lines=4, tightness=0, skip_balances=True)).tables
    products = tables[Kind.PRODUCTS].drop("unit_cost", "unit_price").with_columns(lead_time_days=4, shelf_life_days=6)
    given = {"promotions": tables[Kind.PROMOTIONS], "products": products, "site": NANNING, "tuning": Tuning(trials=0)}
    for days in (None, 1):
        for level in (0.9, 0.95, 0.98):
            buying = Buying(service_level=level, transfer_days=days)
            ours = backtest(tables[Kind.ORDERS], weeks=26, buying=buying, **given).buying_scores.row(0, named=True)
            print(f"transfer days {days}, service level {level}: fill rate {ours['fill_rate']:.2%},", end=" ")
            print(f"waste {ours['waste'] / ours['demand']:.2%} of demand", flush=True)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (time, hours, totals, transfers)}
    jobs[sys.argv[1]](*sys.argv[2:]) if jobs.keys() & sys.argv[1:2] else sys.exit(__doc__)
