"""Replay or backtest history from paths or frames, with the rules and results of the commands."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import TypedDict, Unpack

import polars as pl

from coldcast.api.tables import Table, named, read_compared, read_tables
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site, Tuning
from coldcast.offline import replay as replaying
from coldcast.offline.compare import by_week
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading
from coldcast.rollup.read_model import read_model

__all__ = ["Backtest", "Buying", "ColdcastError", "Reading", "Replay", "Site", "Tuning", "backtest", "replay"]


# scripts/schemas.py writes these fields, so that type checkers know them.
class OtherTables(TypedDict, total=False):
    balances: Table
    receipts: Table
    purchases: Table
    promotions: Table
    closures: Table
    adjustments: Table
    warehouses: Table
    products: Table
    suppliers: Table


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The tables that `coldcast replay` writes, with times in the site's zone."""

    forecasts: pl.DataFrame
    days: pl.DataFrame
    outlook: pl.DataFrame
    buying: pl.DataFrame
    transfers: pl.DataFrame
    totals: pl.DataFrame
    weeks: pl.DataFrame
    balances: pl.DataFrame
    rejected: pl.DataFrame
    as_of: datetime | None  # the moment of the plan
    summary: list[str]  # what became of the input's rows


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The tables that `coldcast backtest` writes. In `scores`, a null horizon stands for all."""

    forecasts: pl.DataFrame
    days: pl.DataFrame
    actuals: pl.DataFrame
    scores: pl.DataFrame
    item_scores: pl.DataFrame
    buying_scores: pl.DataFrame  # empty without a lead time and a case size
    rejected: pl.DataFrame
    summary: list[str]


def replay(
    orders: Table | None = None,
    *,
    as_of: datetime | date | str | None = None,
    site: Site = Site(),
    tuning: Tuning = Tuning(),
    buying: Buying = Buying(),
    reading: Reading = Reading(),
    **tables: Unpack[OtherTables],
) -> Replay:
    """Fill balances, add up weeks, tune, forecast and plan. Input that cannot be read raises ColdcastError."""
    given = read_tables({"orders": orders, **tables}, site, reading)
    balances: list[pl.DataFrame] = []
    done = replaying.replay(
        given.events, site, tuning, weekly=given.weekly, as_of=as_of, buying=buying, on_balances=balances.append
    )
    plan = read_model([done.engine.view()], done.model, buying)
    found = done.tables(plan, given.rejected) | {"balances": pl.concat(balances)}
    found["rejected"] = named(found["rejected"])
    local = pl.col(pl.Datetime).dt.convert_time_zone(site.time_zone)
    return Replay(
        **{name: each.with_columns(local) for name, each in found.items()}, as_of=done.as_of, summary=given.summary
    )


def backtest(
    orders: Table,
    *,
    weeks: int = 12,
    compare: Table | None = None,
    site: Site = Site(),
    tuning: Tuning = Tuning(),
    buying: Buying = Buying(),
    reading: Reading = Reading(),
    **tables: Unpack[OtherTables],
) -> Backtest:
    """Forecast from each of the `weeks` weeks before the last complete one, with only what was known then."""
    from coldcast.offline import backtest as backtesting  # loads torch

    if weeks < 1:
        raise ColdcastError("A backtest needs at least one week.")
    given = read_tables({"orders": orders, **tables}, site, reading)
    theirs = [] if compare is None else [read_compared(compare, site, reading)]
    compared = by_week(theirs[0], site) if theirs else None
    done = backtesting.backtest(
        given.events, site, tuning, weeks=weeks, weekly=given.weekly, buying=buying, compared=compared
    )
    found = done.tables(*(each.rejected for each in (given, *theirs)))
    return Backtest(
        **found | {"rejected": named(found["rejected"])},
        summary=[line for each in (given, *theirs) for line in each.summary],
    )
