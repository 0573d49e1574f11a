"""The stock and the open purchases that a predecessor leaves to its successor."""

from dataclasses import replace

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.time import HOUR
from coldcast.engine.holders import Holders
from coldcast.engine.reference.received import Shared
from coldcast.engine.reference.succession import still_linked
from coldcast.planning.lots import ON_HAND, Lots, in_turn


class Inherited:
    def __init__(self, state: Holders, series: Index, today: int) -> None:
        rows = still_linked(state.rows[Kind.PRODUCTS].frame, state.received[Shared.LOTS])
        own = state.catalog.series[series].with_columns(row=np.arange(len(series)))
        self._rows, self._today, self._count = rows.join(own, on=KEY).sort("row", "spoils"), today, len(series)

    @property
    def read_at(self) -> Index:
        """(series,); when its predecessor's stock was read, or 0."""
        found = np.zeros(self._count, int)
        np.maximum.at(found, self._rows["row"].to_numpy(), self._rows["read_at"].fill_null(0).to_numpy())
        return found

    def add_to(self, items: pl.DataFrame) -> tuple[pl.DataFrame, Lots]:
        """The items' `on_hand` and `on_order` with these lots, whether each `inherits` any, and the lots.

        What was sold under the new code beyond its own stock came out of them. If only the new code has been counted
        since the old one was, the stock has been booked over to it.
        """
        row, quantity, arrives, spoils, on_order, read_at = (
            self._rows[name].to_numpy() for name in ("row", "quantity", "arrives", "spoils", "on_order", "read_at")
        )
        here = ~on_order & (arrives <= self._today)
        booked_over = items["read_at"].dt.epoch("us").to_numpy()[row] > read_at + HOUR
        lots = Lots(
            row=row,
            quantity=quantity * ~(here & booked_over) * (spoils > self._today),
            arrives=np.where(here, ON_HAND, (arrives - self._today).clip(0)).astype(int),
            spoils=spoils - self._today,
        )
        sold = in_turn(np.nan_to_num(items["oversold"].to_numpy()), row, lots.quantity * here)
        lots = replace(lots, quantity=lots.quantity - sold)
        held, coming = (lots.where(each).total(self._count) for each in (here, on_order))
        on_hand = pl.col("on_hand")
        return items.with_columns(
            on_hand=pl.when(pl.Series(held > 0)).then((on_hand.clip(0) + held).round(6)).otherwise(on_hand),
            on_order=(pl.col("on_order") + coming).round(6),
            inherits=lots.total(self._count) > 0,
        ), lots.where(lots.quantity > 0)
