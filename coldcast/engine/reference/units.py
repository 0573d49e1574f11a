"""Brings quantities to the unit that a product is sold in."""

import polars as pl

from coldcast.domain.inputs import CASE
from coldcast.domain.units import canonical, is_known


def in_selling_units(events: pl.DataFrame, products: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """`products` has a row for each event. Also returns why an event cannot be converted, or null."""
    spelt = {text: canonical(text) for text in products["unit"].unique().drop_nulls()}
    given, sold_in = events["unit"].cast(pl.String), products["unit"].replace(spelt)
    known = [unit for unit in {*given.unique(), *spelt.values()} if is_known(unit)]
    in_cases = (given == CASE) & sold_in.ne_missing(CASE)
    differs = (given != sold_in) & given.is_in(known) & sold_in.is_in(known)
    fault = pl.select(
        pl.when(in_cases & products["case_size"].is_null())
        .then(pl.lit("it is in cases, and its product has no case size"))
        .when(~in_cases & differs)
        .then(pl.format("it is in {}, and its product is sold in {}", given, sold_in))
    ).to_series()
    size = pl.when(in_cases).then(products["case_size"]).fill_null(1)
    return events.with_columns(pl.col(name) * size for name in ("quantity", "received") if name in events), fault
