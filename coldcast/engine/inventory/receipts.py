"""Goods received and goods on order: the deliveries that the stock can be of, and what is open of each purchase."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.outputs import KEY
from coldcast.domain.time import REVISABLE_WEEKS, monday_of
from coldcast.engine.demand.journal import MICRO, SIGNED, Journal
from coldcast.engine.inventory.bins import keeps
from coldcast.engine.reference.catalog import Catalog
from coldcast.engine.reference.rows import KeyedRows

_KEPT_DELIVERIES = 90  # of a series, however old: frozen goods can be months in stock
_ORDER = pl.col("id").str.replace(r"#\d+$", "")  # the reader numbers the further schedule lines of one order so
_PURCHASE = pl.concat_str(*KEY, _ORDER, separator="\0")
_ENTRIES = pl.Schema(
    {"series": pl.UInt32, "time": pl.Int64, "day": pl.Int32, "expires": pl.Date, "purchase": pl.String}
    | {"quantity": pl.Float64, "sign": pl.Int8}
)


class Receipts:
    def __init__(self, journal: Journal, purchases: KeyedRows, catalog: Catalog) -> None:
        self._journal, self._purchases, self._catalog = journal, purchases, catalog

    @property
    def purchases_given(self) -> bool:
        return not self._purchases.frame.is_empty()

    def deliveries(self, series: Index, *, until: int) -> pl.DataFrame:
        """The `row` in `series`, `time`, `day`, `expires` and net `quantity` of each, up to an instant."""
        rows = (
            pl.LazyFrame({"series": pl.Series(series, dtype=pl.UInt32)}).with_row_index("row").cast({"row": pl.Int64})
        )
        day = pl.col("day")
        return (
            self._entries()
            .join(rows, on="series")
            .filter(pl.col("time") <= until)
            .group_by("row", "time", "day", pl.when(keeps(day)).then("expires"))
            .agg(SIGNED.sum() / MICRO)
            .collect()
        )

    def open_purchases(self, series: Index, *, until: int | None = None) -> pl.DataFrame:
        """With their `series`. `quantity` is what is open: all but the larger of `received` and its receipts."""
        return self._filled(series, until).filter(pl.col("quantity") > 0)

    def received_purchases(self, series: Index, days: range) -> pl.DataFrame:
        """The `row` in `series`, `day`, `expires` and `quantity` of those due on these days that say they have come."""
        day, rows = pl.col("due").cast(pl.Int32), self._catalog.series[series].with_columns(row=pl.int_range(pl.len()))
        done = self._purchases.frame.filter(day.is_between(days[0], days[-1]), pl.col("received") >= pl.col("quantity"))
        return done.join(rows, on=KEY).select(
            "row", day.alias("day"), pl.when(keeps(day)).then("expires"), quantity="received"
        )

    def forget(self, week: int) -> None:
        """What is older than the weeks that can change before this one, and explains no stock and no open purchase."""
        limit = monday_of(week - REVISABLE_WEEKS)
        old = pl.col("due").cast(pl.Int32) < limit
        filled = (old & (pl.col("quantity") <= 0)).all().over(_PURCHASE)
        purchases = self._filled(np.arange(len(self._catalog))).drop_nulls("id")
        done = purchases.filter(filled).select(_PURCHASE).to_series().implode()
        self._purchases.forget(old & (_PURCHASE.is_in(done) | pl.col("cancelled")))
        kept_from = (
            self._entries()
            .group_by("series")
            .agg(pl.col("day").unique().top_k(_KEPT_DELIVERIES).min().clip(None, limit))
            .collect()
        )
        named = pl.col("purchase").is_in(self._purchases.frame["id"].drop_nulls().implode()).fill_null(False)
        self._journal.forget((pl.col("day") < pl.col("series").replace_strict(*kept_from)) & ~named)

    def _filled(self, series: Index, until: int | None = None) -> pl.DataFrame:
        own = self._catalog.series[series].with_columns(series=pl.Series(series, dtype=pl.UInt32))
        purchases = self._purchases.frame.join(own, on=KEY, maintain_order="left")
        entries = self._entries().filter(pl.col("series").is_in(purchases["series"].implode())).drop_nulls("purchase")
        entries = entries.filter(pl.col("time") <= until) if until else entries
        received = entries.group_by("series", id="purchase").agg(came=SIGNED.sum() / MICRO)
        return (
            purchases.lazy()
            .join(received, on=("series", "id"), how="left", maintain_order="left")
            .sort("due", maintain_order=True)
            .with_columns((pl.col("quantity") - pl.max_horizontal("received", _spilled(), 0)).round(6))
            .collect()
        )

    def _entries(self) -> pl.LazyFrame:
        return pl.concat(
            [
                _ENTRIES.to_frame(eager=False),
                *(each.lazy().select(_ENTRIES.names()) for each in self._journal.entries()),
            ]
        )


def _spilled() -> pl.Expr:
    """What came for an order fills its schedule lines in turn."""
    earlier = pl.col("quantity").cum_sum() - pl.col("quantity")
    return (pl.col("came").sum() - earlier).over("series", _ORDER)
