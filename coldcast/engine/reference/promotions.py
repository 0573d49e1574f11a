"""The promotion plan, as weekly inputs of the forecaster."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Mask
from coldcast.domain.time import monday_of, week_of
from coldcast.engine.reference.rows import KeyedRows


class Promotions:
    """Every promotion ever sent counts. Where they overlap, a day has the deepest discount."""

    def __init__(self, rows: KeyedRows) -> None:
        self._rows = rows

    def forget(self, *, before_week: int) -> None:
        self._rows.forget(pl.col("end").cast(pl.Int32) < monday_of(before_week))

    def plan(self, series: pl.DataFrame, weeks: range) -> dict[str, Array]:
        """The `promotion` and `discount` of a History, for a frame of warehouses and SKUs."""
        promotion, discount = np.zeros((2, series.height, len(weeks)), np.float32)
        planned = (
            self._days(series, weeks)
            .group_by("place", week=week_of(pl.col("day")) - weeks.start)
            .agg(promotion=pl.len() / 7, discount=pl.col("discount").sum() / 7)
            .collect()
        )
        cells = planned["place"].to_numpy(), planned["week"].to_numpy()
        promotion[cells], discount[cells] = planned["promotion"].to_numpy(), planned["discount"].to_numpy()
        return {"promotion": promotion, "discount": discount}

    def promoted(self, series: pl.DataFrame, weeks: range) -> Mask:
        """(series, weeks, 7)."""
        promoted, days = np.zeros((series.height, 7 * len(weeks)), bool), self._days(series, weeks).collect()
        promoted[days["place"].to_numpy(), days["day"].to_numpy() - monday_of(weeks.start)] = True
        return promoted.reshape(series.height, len(weeks), 7)

    def _days(self, series: pl.DataFrame, weeks: range) -> pl.LazyFrame:
        place = series.lazy().with_row_index("place")
        promotions = self._rows.frame.lazy()
        everywhere = promotions.filter(pl.col("warehouse").is_null()).drop("warehouse")
        start = pl.col("start").cast(pl.Int32).clip(lower_bound=monday_of(weeks.start))
        stop = (pl.col("end").cast(pl.Int32) + 1).clip(upper_bound=monday_of(weeks.stop))
        return (
            pl.concat([place.join(promotions, on=("warehouse", "sku")), place.join(everywhere, on="sku")])
            .filter(start < stop)
            .select("place", "discount", day=pl.int_ranges(start, stop))
            .explode("day")
            .group_by("place", "day")
            .agg(pl.col("discount").max())
        )
