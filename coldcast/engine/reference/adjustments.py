"""Planners' adjustments, day by day.

Factors for an item, its category and its warehouse multiply, and so do a lasting one and one with an end. Among those
of one sort a warehouse's own holds, and then the one that starts last. A quantity outranks every factor on its days.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.engine.reference.spans import matched

SORT = (
    *(pl.col(name).is_null().alias(f"no_{name}") for name in ("sku", "category", "end")),
    pl.col("quantity").is_not_null().alias("fixed"),
)
RANK = (pl.col("warehouse").is_not_null(), "start", "end", "factor", "quantity")


def factors(adjustments: pl.DataFrame, items: pl.DataFrame, days: range) -> Array:
    """(items, days)."""
    product = np.ones((items.height, len(days)), np.float32)
    found = matched(adjustments.drop_nulls("factor"), items, days)
    for _, alike in found.group_by(SORT, maintain_order=True) if found.height else ():
        layer = np.ones_like(product)
        for places, row in _in_rank(alike):
            layer[places, row["first"] : row["stop"]] = row["factor"]
        product *= layer
    return product


def quantities(adjustments: pl.DataFrame, items: pl.DataFrame, days: range) -> Iterator[tuple[Index, range, float]]:
    """The items, all the days and the quantity of each that touches these days. A later one outranks an earlier."""
    fixed = adjustments.drop_nulls(["quantity", "sku"]).with_columns(pl.col("start", "end").cast(pl.Int32))
    for places, row in _in_rank(matched(fixed, items, days)):
        yield places, range(row["start"], row["end"] + 1), row["quantity"]


def _in_rank(found: pl.DataFrame) -> Iterator[tuple[Index, dict[str, Any]]]:
    for row in (
        found.group_by(pl.exclude("place")).agg("place").sort(RANK).iter_rows(named=True) if found.height else ()
    ):
        yield np.array(row["place"]), row
