"""What the planner knows, laid over the model's baseline: demand = factor * baseline + firm.

Closures and days outside an item's life have none. An adjustment scales the baseline, and booked orders use it up.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import Kind
from coldcast.engine.demand.weeks import Weeks
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.rows import KeyedRows
from coldcast.engine.reference.spans import covered
from coldcast.planning.ratio import ratio


class Overlay:
    def __init__(self, rows: Mapping[Kind, KeyedRows], catalog: Catalog, weeks: Weeks) -> None:
        self._rows, self._catalog, self._weeks = rows, catalog, weeks

    def days(self, series: Index, days: range, baseline: Array, *, today: int) -> tuple[Array, Array]:
        """The factor and the firm demand. Like the `baseline` mean, they are (series, days)."""
        items = self._catalog.described(series)
        factor = self.on_sale(items, days).astype(float)
        booked = self._weeks.booked(series, days, today=today) * (np.array(days) >= today)
        return factor * (1 - ratio(booked, factor * baseline)).clip(0), booked

    def on_sale(self, items: pl.DataFrame, days: range) -> Mask:
        """(items, days)."""
        first, last = (
            items[name].cast(pl.Int32).cast(pl.Float64).to_numpy()[:, None] for name in ("first_day", "last_day")
        )
        outside = (np.array(days) < first) | (np.array(days) > last)
        return ~(outside | covered(self._rows[Kind.CLOSURES].frame, items, days))

    def shut(self, items: pl.DataFrame, days: range) -> Mask:
        """(items, days); whether the warehouse is, so that nothing is delivered."""
        return covered(self._rows[Kind.CLOSURES].frame.filter(pl.col("sku").is_null()), items, days)
