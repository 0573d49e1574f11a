"""The promotion plan, as inputs of the forecaster."""

from typing import Any

import numpy as np
import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.time import monday_of
from coldcast.engine.reference.received import Received, Shared
from coldcast.engine.reference.rows import Rows
from coldcast.engine.reference.succession import still_linked


class Promotions:
    """Every promotion ever sent counts, a predecessor's too. Where they overlap, a day has the deepest discount."""

    def __init__(self, rows: Rows, received: Received) -> None:
        self._rows, self._products, self._received = rows[Kind.PROMOTIONS], rows[Kind.PRODUCTS], received

    def forget(self, *, before_week: int) -> None:
        self._rows.forget(pl.col("end").cast(pl.Int32) < monday_of(before_week))

    def plan(self, series: pl.DataFrame, weeks: range) -> dict[str, Any]:
        """The `promoted` and `depth` of a History, for a frame of warehouses and SKUs."""
        shape, days = (series.height, len(weeks), 7), self._days(series, weeks).collect()
        promoted, depth = np.zeros(shape, bool), np.zeros(shape, np.float32)
        cells = days["place"].to_numpy(), *np.divmod(days["day"].to_numpy() - monday_of(weeks.start), 7)
        promoted[cells], depth[cells] = True, days["discount"].fill_null(0).to_numpy()
        return {"promoted": promoted, "depth": depth}

    def _days(self, series: pl.DataFrame, weeks: range) -> pl.LazyFrame:
        place = series.lazy().with_row_index("place")
        inherited = still_linked(self._products.frame, self._received[Shared.PROMOTIONS]).drop("sender")
        promotions = pl.concat([self._rows.frame.select(inherited.columns), inherited]).lazy()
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
