"""What purchases need beyond the rules for single rows."""

import polars as pl

from coldcast.domain.inputs import INPUTS, Kind

_SPEC = INPUTS[Kind.PURCHASES]
IS_MARKER = pl.col("sku").is_null() & pl.col("id").is_null()


def with_marker(purchases: pl.DataFrame, source: str, row: int) -> pl.DataFrame:
    """The row that has nothing says that purchases are given."""
    marker = {"cancelled": [False], "source": [source], "row": [row]}
    return pl.concat([purchases, pl.DataFrame(marker)], how="diagonal")


def kept_apart(purchases: pl.DataFrame, *within: str) -> pl.DataFrame:
    """Rows with no id of their own are separate purchases, so the second of a kind has an id that ends in #2.

    The first is known by the number in `order`, as receipts name it, or else by what it holds.
    """
    if purchases.is_empty():
        return purchases.drop("order", strict=False)
    content = pl.concat_str("warehouse", "sku", *_SPEC.without_id, separator="/", ignore_nulls=True)
    name = pl.col("order").fill_null(content)
    nth = pl.int_range(1, pl.len() + 1).over(*within, *_SPEC.key, "revision", name)
    made = pl.when(nth > 1).then(pl.format("{}#{}", name.str.tail(190), nth)).otherwise("order")
    return purchases.with_columns(pl.col("id").fill_null(made)).drop("order")
