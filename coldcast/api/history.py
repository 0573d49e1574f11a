"""Replay or backtest history from paths or frames, with the rules and results of the commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypedDict, Unpack

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site, Tuning
from coldcast.engine.catalog import KEY
from coldcast.engine.outlook import OUTLOOK
from coldcast.offline import replay as replaying
from coldcast.planning.settings import Buying
from coldcast.reading.files import Inputs, read_inputs
from coldcast.reading.options import Reading

__all__ = ["Backtest", "Buying", "ColdcastError", "Reading", "Replay", "Site", "Tuning", "backtest", "replay"]


class PandasFrame(Protocol):
    def to_parquet(self, *args: Any, **options: Any) -> Any: ...


File = str | PathLike[str]
Table = File | Sequence[File] | pl.DataFrame | pl.LazyFrame | PandasFrame


class OtherTables(TypedDict, total=False):
    balances: Table
    receipts: Table
    promotions: Table
    warehouses: Table
    products: Table


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The tables that `coldcast replay` writes, with times in the site's zone."""

    forecasts: pl.DataFrame
    outlook: pl.DataFrame
    weeks: pl.DataFrame
    balances: pl.DataFrame
    rejected: pl.DataFrame
    summary: list[str]  # what became of the input's rows


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The tables that `coldcast backtest` writes. In `scores`, a null horizon stands for all."""

    forecasts: pl.DataFrame
    scores: pl.DataFrame
    rejected: pl.DataFrame
    summary: list[str]


def replay(
    orders: Table | None = None,
    *,
    site: Site = Site(),
    tuning: Tuning = Tuning(),
    buying: Buying = Buying(),
    reading: Reading = Reading(),
    **tables: Unpack[OtherTables],
) -> Replay:
    """Fill balances, add up weeks, tune, forecast and plan. Input that cannot be read raises ColdcastError."""
    given = _read({"orders": orders, **tables}, site, reading)
    balances: list[pl.DataFrame] = []
    done = replaying.replay(given.events, site, tuning, weekly=given.weekly, on_balances=balances.append)
    outlook = done.engine.take_outlook(done.model, buying) if done.model else OUTLOOK.to_frame()
    local = pl.col(pl.Datetime).dt.convert_time_zone(site.time_zone)
    return Replay(
        forecasts=done.forecasts,
        outlook=outlook.sort(KEY).with_columns(local),
        weeks=done.weeks,
        balances=pl.concat(balances).with_columns(local),
        rejected=given.rejected,
        summary=given.summary,
    )


def backtest(
    orders: Table,
    *,
    weeks: int = 12,
    site: Site = Site(),
    tuning: Tuning = Tuning(),
    reading: Reading = Reading(),
    **tables: Unpack[OtherTables],
) -> Backtest:
    """Forecast from each of the `weeks` weeks before the last complete one, with only what was known then."""
    from coldcast.offline import backtest as backtesting  # loads torch

    if weeks < 1:
        raise ColdcastError("A backtest needs at least one week.")
    given = _read({"orders": orders, **tables}, site, reading)
    done = backtesting.backtest(given.events, site, tuning, weeks=weeks, weekly=given.weekly)
    return Backtest(forecasts=done.forecasts, scores=done.scores, rejected=given.rejected, summary=given.summary)


def _read(tables: dict[str, Any], site: Site, reading: Reading) -> Inputs:
    """A frame is read as a Parquet file would be, so that the two cannot differ."""
    if unknown := sorted(tables.keys() - set(Kind)):
        raise TypeError(f"There is no argument {unknown[0]!r}; the tables are {', '.join(Kind)}.")
    with TemporaryDirectory() as folder:
        paths = {Kind(kind): _paths(table, Path(folder, kind)) for kind, table in tables.items() if table is not None}
        hidden = str(Path(folder, "_"))[:-1]
        try:
            given = read_inputs(paths, site, reading, now=datetime.now(UTC))
        except ColdcastError as error:
            raise ColdcastError(str(error).replace(hidden, "")) from None
    rejected = given.rejected.with_columns(pl.col("source").str.strip_prefix(hidden))
    return replace(given, rejected=rejected, summary=[line.replace(hidden, "") for line in given.summary])


def _paths(table: Table, spare: Path) -> list[Path]:
    if isinstance(table, str | PathLike):
        return [Path(table)]
    if isinstance(table, Sequence):
        return list(map(Path, table))
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        table.lazy().sink_parquet(spare, compression="lz4")
    else:
        table.to_parquet(spare)
    return [spare]
