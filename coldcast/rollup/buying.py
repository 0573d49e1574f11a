"""The orders to send now: a line for each item to buy, and one order for each supplier, warehouse and delivery."""

import polars as pl

ORDER = ("supplier", "warehouse", "arrives")


def buying_lines(items: pl.DataFrame) -> pl.DataFrame:
    """The `buying` table, and then each line's `item`."""
    cases, value = (pl.col("buy") / pl.col("case_size")).round(), (pl.col("buy") * pl.col("unit_cost")).round(2)
    lines = items.filter(pl.col("buy") > 0).sort(*ORDER, "sku", nulls_last=True)
    return lines.select(
        "supplier",
        "warehouse",
        "sku",
        "name",
        "arrives",
        quantity="buy",
        cases=cases.cast(pl.Int64),
        value=value,
        item="item",
    )


def supplier_orders(lines: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """`value` is unknown if any line's is. `gap` is what the order lacks of the supplier's minimum."""
    value = pl.when(~pl.col("value").has_nulls()).then(pl.col("value").sum().round(2))
    return (
        lines.join(items.select("item", "min_order_value"), on="item", maintain_order="left")
        .group_by(ORDER, maintain_order=True)
        .agg(pl.len().alias("lines"), pl.col("cases").sum(), value, pl.col("min_order_value").first())
        .with_columns(gap=(pl.col("min_order_value") - pl.col("value")).clip(0).round(2))
    )
