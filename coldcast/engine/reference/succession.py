"""Which item replaces which. Every shard has every product, so each can tell."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array
from coldcast.domain.outputs import KEY
from coldcast.domain.time import day_numbers
from coldcast.engine.reference.catalog import Catalog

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


def heirs(products: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """The `successors` that are in no circle."""
    return successors(products, series).join(descendants(products, series), on="place", how="semi")


def still_linked(products: pl.DataFrame, rows: pl.DataFrame, predecessor: str = "sender") -> pl.DataFrame:
    """The rows whose `sku` descends from their predecessor, by the products as they are now."""
    if rows.is_empty():
        return rows
    links = descendants(products, rows.select("warehouse", sku=predecessor).unique())
    return rows.join(
        links, left_on=[*KEY, predecessor], right_on=[*KEY, "predecessor"], how="semi", maintain_order="left"
    )


def replaced_after(products: pl.DataFrame, catalog: Catalog, items: pl.DataFrame) -> Array:
    """The day before an item's successors have begun, or NaN if it has none.

    One with no first day waits for the item's last day. Without that either, the code has been renamed already.
    """
    found = np.full(items.height, np.nan)
    if products["replaces"].count():
        place = (links := heirs(products, items))["place"].to_numpy()
        first, last = day_numbers(catalog.products(links)["first_day"]), day_numbers(items["last_day"])[place]
        np.fmax.at(found, place, np.where(np.isnan(first), np.nan_to_num(last), first - 1))
    return found


def last_days(products: pl.DataFrame, catalog: Catalog, items: pl.DataFrame) -> Array:
    """The last on which each item has demand of its own, or NaN."""
    return np.fmin(day_numbers(items["last_day"]), replaced_after(products, catalog, items))
