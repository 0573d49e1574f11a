"""Turns the simulated days into the tables that a warehouse system would export."""

from datetime import datetime

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import PRICE_TYPES
from coldcast.simulator.market import CLOSES, HOUR_S, DayOrders

_CANCELLED_WITHIN_SECONDS = 600


def day_rows(day: int, *, second: Index, **columns: Array | Index) -> pl.DataFrame:
    """One day's rows in order of time. Their `second` counts from the start of the history."""
    order = np.argsort(second, kind="stable")
    return pl.DataFrame({name: each[order] for name, each in {"second": second + day * 24 * HOUR_S, **columns}.items()})


def order_rows(rng: np.random.Generator, day: int, lines: DayOrders, served: Index) -> pl.DataFrame:
    """The lines that found stock. A cancellation repeats its line's id; a return is a negative line of its own."""
    taken = np.flatnonzero(served)
    cancelled, returned = taken[lines.cancelled[taken]], taken[lines.returned[taken]]
    line = np.concatenate([taken, cancelled, returned])
    counts = [len(taken), len(cancelled), len(returned)]
    cancelled_at = lines.second[cancelled] + rng.integers(1, _CANCELLED_WITHIN_SECONDS, len(cancelled))
    returned_at = CLOSES * HOUR_S + rng.integers(1, HOUR_S, len(returned))
    return day_rows(
        day,
        second=np.concatenate([lines.second[taken], cancelled_at, returned_at]),
        series=lines.series[line].astype(np.uint32),
        portions=(served[line] * np.repeat([1, 1, -1], counts)).astype(np.int32),
        number=np.concatenate([taken, cancelled, len(served) + returned]).astype(np.uint32),
        revision=np.repeat(np.array([0, 1, 0], np.int8), counts),
        price_type=lines.price_type[line].astype(np.uint8),
        discount=lines.discount[line],
    )


def orders_table(rows: pl.DataFrame, series: pl.DataFrame, start: datetime) -> pl.DataFrame:
    statuses = pl.Series(["confirmed", "cancelled"], dtype=pl.Enum(["confirmed", "cancelled"]))
    return rows.select(
        *_movement(series, start),
        id=pl.format("S{}-{}", pl.col("second") // (24 * HOUR_S), "number"),
        revision="revision",
        price_type=pl.lit(pl.Series(PRICE_TYPES, dtype=pl.Enum(PRICE_TYPES))).gather("price_type"),
        unit_price=(_of(series, "price") * (1 - pl.col("discount"))).round(1),
        status=pl.lit(statuses).gather("revision"),
    )


def receipts_table(rows: pl.DataFrame, series: pl.DataFrame, start: datetime) -> pl.DataFrame:
    return rows.select(
        *_movement(series, start),
        id=pl.format("R{}", pl.int_range(pl.len()) + 1),
        expires=after(start, pl.col("second") + pl.col("keeps") * 24 * HOUR_S).dt.date(),
    )


def purchases_table(rows: pl.DataFrame, series: pl.DataFrame, start: datetime) -> pl.DataFrame:
    """Those that are open when the history ends."""
    time, *line = _movement(series, start)
    return rows.with_columns(second=pl.col("day") * 24 * HOUR_S).select(
        pl.format("P{}", pl.int_range(pl.len()) + 1).alias("id"), *line, _of(series, "supplier"), due=time.dt.date()
    )


def after(start: datetime, seconds: pl.Expr) -> pl.Expr:
    return (pl.lit(start) + pl.duration(seconds=seconds)).alias("time")


def _movement(series: pl.DataFrame, start: datetime) -> list[pl.Expr]:
    # Polars divides by a lone series' constant through its reciprocal, which turns 0.3 into 0.30000000000000004.
    quantity = (pl.col("portions") / _of(series, "portions")).round(6).alias("quantity")
    return [after(start, pl.col("second")), _of(series, "warehouse"), _of(series, "sku"), quantity]


def _of(series: pl.DataFrame, column: str) -> pl.Expr:
    return pl.lit(series[column]).gather("series")
