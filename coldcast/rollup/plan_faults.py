"""Rows of plans that cannot work as they were meant to. Only all shards together know every item."""

from collections.abc import Mapping

import polars as pl

from coldcast.domain.events import Kind
from coldcast.engine.reference.adjustments import RANK, SORT

CHECKED = (Kind.PROMOTIONS, Kind.CLOSURES, Kind.ADJUSTMENTS, Kind.PRODUCTS)


def plan_faults(rows: Mapping[Kind, pl.DataFrame], series: pl.DataFrame) -> dict[Kind, pl.DataFrame]:
    """Those of the standing `rows` that have a fault, each with its `fault`."""
    products = rows[Kind.PRODUCTS]
    known = {
        "warehouse": pl.concat([series["warehouse"], rows[Kind.WAREHOUSES]["warehouse"]]),
        "sku": pl.concat([series["sku"], products["sku"]]),
        "category": products["category"],
    }

    def unknown(column: str, name: str) -> pl.Expr:
        fault = pl.format(f"no {'item' if name == 'sku' else name} is known as {{}}", column)
        return pl.when(~pl.col(column).is_in(known[name].drop_nulls().implode())).then(fault)

    faults = {kind: [unknown(name, name) for name in known if name in rows[kind]] for kind in CHECKED}
    faults[Kind.PRODUCTS] = [
        unknown("replaces", "sku"),
        _said(_in_circle(products), "it replaces itself, or its own successor"),
    ]
    end = pl.col("end").cast(pl.Int32).fill_null(2**31 - 1)
    following = pl.col("start").cast(pl.Int32).shift(-1).over("warehouse", "sku", "category", *SORT, order_by=RANK)
    faults[Kind.ADJUSTMENTS] += [
        _said(
            pl.col("quantity").is_not_null() & ~pl.col("sku").is_in(series["sku"].implode()),
            "its item has no orders, stock or purchase; give it a stock of 0 where it will be sold",
        ),
        _said(following <= end, "it overlaps a later one for the same items, which holds on the days that they share"),
    ]
    return {kind: rows[kind].with_columns(fault=pl.coalesce(faults[kind])).drop_nulls("fault") for kind in CHECKED}


def _in_circle(products: pl.DataFrame) -> pl.Expr:
    replaces = dict(products.drop_nulls("replaces").select("sku", "replaces").iter_rows())
    circling = []
    for sku in replaces:
        seen, earlier = set(), replaces[sku]
        while earlier in replaces and earlier not in seen:
            seen.add(earlier)
            earlier = replaces[earlier]
        circling += [sku] * (sku in seen)
    return pl.col("sku").is_in(circling) & pl.col("replaces").is_not_null()


def _said(faulty: pl.Expr, text: str) -> pl.Expr:
    return pl.when(faulty).then(pl.lit(text))
