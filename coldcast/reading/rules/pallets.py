"""The rows of a stock list that share an instant and a place. A list is a file, or one message."""

import polars as pl

_PART = ("location", "lot", "expires", "blocked", "unit")  # of an item's stock


def places(events: pl.DataFrame, *within: str) -> pl.Series:
    """A hash of each row's instant and place. The columns `within` tell the lists apart."""
    fields = (*within, "time", "warehouse", "sku", *_PART)
    return events.select(field for field in fields if events[field].count()).hash_rows().alias("place")


def added(events: pl.DataFrame, hashes: pl.Series, *within: str) -> pl.DataFrame:
    """Each pallet of a lot with the sum of them all, and likewise a bin's rows in a list of one moment.

    A count that is all there twice has been pasted in again.
    """
    place, quantity, moments = pl.col("place"), pl.col("quantity"), pl.col("time").n_unique()
    one_moment = (moments.over(within) if within else moments) == 1
    parts = (
        pl.col("lot").is_not_null() | pl.col("expires").is_not_null() | (pl.col("location").is_not_null() & one_moment)
    )
    repeated = pl.struct(place, quantity).is_duplicated()
    pasted = repeated.all().over(*within, "time") & (place.n_unique().over(*within, "time") > 1)
    total = pl.when(parts & ~pasted).then(quantity.sum().over(place).round(6)).otherwise(quantity)
    return events.with_columns(place=hashes).with_columns(total).drop("place")
