"""Which item replaces which. Every shard has every product, so each can tell."""

import polars as pl

from coldcast.domain.outputs import KEY

_GENERATIONS = 8  # of successors that a history is handed down to


def successors(products: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """For each `place` in `series`: the `sku`s that replace it in its `warehouse`, and their `share` of it."""
    rows = products.filter(pl.col("replaces") != pl.col("sku")).select("replaces", "sku", own="warehouse")
    links = series.select(KEY).with_row_index("place").rename({"sku": "replaces"}).join(rows, on="replaces")
    links = links.filter(pl.col("own").is_null() | (pl.col("own") == pl.col("warehouse"))).drop("own").unique()
    return links.with_columns(share=1 / pl.len().over("place"))


def descendants(products: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """The same for successors of successors too. Items that replace one another in a circle have none."""
    found = [generation := successors(products, series)]
    for _ in range(_GENERATIONS):
        if generation.is_empty():
            break
        later = successors(products, generation)
        parents = generation[later["place"]]
        found.append(generation := later.with_columns(parents["place"], share=parents["share"] * later["share"]))
    everyone = pl.concat(found).with_columns(predecessor=pl.lit(series["sku"]).gather("place"))
    return everyone.filter(~(pl.col("sku") == pl.col("predecessor")).any().over("place")).drop("replaces")
