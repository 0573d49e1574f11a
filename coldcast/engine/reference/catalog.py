"""What there is: the series, numbered as they appear, and what is known of warehouses and products."""

from operator import is_not

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.engine.reference.rows import Rows
from coldcast.state.store import StateStore


class Catalog:
    def __init__(self, rows: Rows, store: StateStore) -> None:
        self._rows, self._series = rows, store.value("series", pl.DataFrame(schema=dict.fromkeys(KEY, pl.String)))
        self._sku_numbers: Index = np.zeros(0, int)
        self._described = pl.DataFrame()
        self._described_from: tuple[pl.DataFrame, ...] = (self._described,)

    def __len__(self) -> int:
        return self.series.height

    @property
    def series(self) -> pl.DataFrame:
        """The warehouse and SKU of each series, in the order of their numbers."""
        return self._series.value

    def described(self, series: Index) -> pl.DataFrame:
        """The warehouse and SKU of these series, with the product's terms, and its supplier's where it has none."""
        sources = self.series, self._rows[Kind.PRODUCTS].frame, self._rows[Kind.SUPPLIERS].frame
        if any(map(is_not, sources, self._described_from)):
            products = self.products(self.series)
            suppliers = _outranking(products.select("warehouse", "supplier"), sources[-1], "supplier")
            lead_time = products["lead_time_days"].fill_null(suppliers["lead_time_days"])
            self._described = products.with_columns(lead_time, *suppliers.select("delivery_days", "min_order_value"))
            self._described_from = sources
        return self._described[series]

    def products(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The product of each row's warehouse and SKU."""
        return _outranking(rows.select(pl.col(KEY).cast(pl.String)), self._rows[Kind.PRODUCTS].frame, "sku")

    def named_by(self, rows: pl.DataFrame) -> Index | None:
        """The series of the SKUs that the rows name, or None if any of them holds for all."""
        if "sku" not in rows or rows["sku"].has_nulls():
            return None
        named = pl.concat([rows["sku"], rows["replaces"]]) if "replaces" in rows else rows["sku"]
        return self.series["sku"].is_in(named.implode()).arg_true().to_numpy()

    def coordinates(self) -> dict[str, tuple[float, float]]:
        places = self._rows[Kind.WAREHOUSES].frame.select("warehouse", "latitude", "longitude")
        return {name: (north, east) for name, north, east in places.iter_rows()}

    def number(self, events: pl.DataFrame) -> pl.Series:
        """The series of each event. Pairs not seen before get the next numbers."""
        pairs = events.select(KEY)
        if not len(self):
            return self._admit(pairs)
        numbers = self._look_up(pairs)
        unknown = numbers.is_null().arg_true()
        return numbers.scatter(unknown, self._admit(pairs[unknown])) if len(unknown) else numbers

    def surplus(self, events: pl.DataFrame, limit: int) -> pl.Series:
        """Which events are of series that would be beyond the limit. Those that come first get the places left."""
        pairs = events.select(pl.col(KEY).cast(pl.String))
        new = pairs.unique(maintain_order=True).join(self.series, on=KEY, how="anti", maintain_order="left")
        beyond = new[max(limit - len(self), 0) :].with_columns(beyond=True)
        return pairs.join(beyond, on=KEY, how="left", maintain_order="left")["beyond"].is_not_null()

    def sku_numbers(self) -> Index:
        """(series,); equal for the warehouses of one SKU."""
        if len(self._sku_numbers) < len(self):
            self._sku_numbers = (self.series["sku"].rank("dense") - 1).to_numpy()
        return self._sku_numbers

    def _admit(self, pairs: pl.DataFrame) -> pl.Series:
        new = pairs.lazy().group_by(KEY).agg().collect(engine="streaming").cast(pl.String)
        self._series.value = pl.concat([self.series, new.sort(KEY)], rechunk=True)
        return self._look_up(pairs)

    def _look_up(self, pairs: pl.DataFrame) -> pl.Series:
        known = self.series.lazy().cast(pairs.schema).with_row_index("series")
        joined = pairs.lazy().join(known, on=KEY, how="left", maintain_order="left")
        return joined.select("series").collect(engine="streaming").to_series().rechunk()


def _outranking(wanted: pl.DataFrame, rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Each field from the warehouse's own row, or else from the row that holds for all."""
    general = rows.filter(pl.col("warehouse").is_null()).drop("warehouse")
    found = wanted.join(general, on=name, how="left", maintain_order="left")
    if general.height == rows.height:
        return found
    own = wanted.join(rows, on=("warehouse", name), how="left", maintain_order="left")
    return found.with_columns(own[each].fill_null(found[each]) for each in general.columns)
