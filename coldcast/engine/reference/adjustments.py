"""Planners' adjustments, day by day.

Factors for an item, its category and its warehouse multiply, and so do a lasting one and one with an end. Among those
of one sort a warehouse's own holds, and then the one that starts last. A quantity outranks every factor on its days;
an item's outranks its category's, and that its warehouse's.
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


def quantities(
    adjustments: pl.DataFrame, items: pl.DataFrame, days: range, weights: pl.DataFrame
) -> Iterator[tuple[Index, range, Array]]:
    """The items, all the days and the items' quantities of each that touches these days. A later outranks an earlier.

    That of a category or a warehouse is split among its members by their `weights`.
    """
    if adjustments.is_empty() or (found := matched(adjustments.drop_nulls("quantity"), items, days)).is_empty():
        return
    group, weight = ["category", "start", "end"], pl.col("weight")
    shares = weights.select(*group, "sender", at="warehouse", share=weight / weight.sum().over("warehouse", *group))
    found = found.hstack(items.select(at="warehouse", sender="sku")[found["place"]])
    found = found.join(shares, on=[*group, "at", "sender"], how="left", nulls_equal=True).drop("at", "sender")
    share = pl.when(pl.col("sku").is_null()).then(pl.col("share").fill_nan(0)).otherwise(1)
    found = found.with_columns(pl.col("start", "end").cast(pl.Int32), share=share).drop_nulls("share")
    for places, row in _in_rank(found, "share"):
        yield places, range(row["start"], row["end"] + 1), row["quantity"] * np.array(row["share"])


def _in_rank(found: pl.DataFrame, *own: str) -> Iterator[tuple[Index, dict[str, Any]]]:
    """`own` are the further columns that differ by place."""
    rows = found.group_by(pl.exclude("place", *own)).agg("place", *own)
    for row in rows.sort(pl.col("sku").is_not_null(), pl.col("category").is_not_null(), *RANK).iter_rows(named=True):
        yield np.array(row["place"]), row
