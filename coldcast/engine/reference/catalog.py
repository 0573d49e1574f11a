"""What there is: the series, numbered as they appear, and what is known of warehouses and products."""

from operator import is_not

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.engine.reference.rows import Rows
from coldcast.state.store import StateStore

MAX_WAREHOUSES = 2_000  # of a SKU, live: its hour is one message, and more come from a wrong column
_MANY = 50_000  # events; for fewer, starting the streaming engine takes longer than the join


class Catalog:
    def __init__(self, rows: Rows, store: StateStore) -> None:
        self._rows, self._series = rows, store.value("series", pl.DataFrame(schema=dict.fromkeys(KEY, pl.String)))
        self._sku_numbers: Index = np.zeros(0, int)
        self._described = pl.DataFrame()
        self._described_from: tuple[pl.DataFrame, ...] = (self._described,)
        store.renumberers.append(self._renumber)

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

    def look_up(self, events: pl.DataFrame) -> pl.Series:
        """The series of each event, or null if it is new."""
        if not len(self):
            return pl.Series("series", dtype=pl.UInt32).clear(events.height)
        pairs = events.select(KEY)
        known = self.series.lazy().cast(pairs.schema).with_row_index("series")
        joined = pairs.lazy().join(known, on=KEY, how="left", maintain_order="left").select("series")
        return joined.collect(engine="streaming" if pairs.height > _MANY else "in-memory").to_series().rechunk()

    def number(self, events: pl.DataFrame, found: pl.Series | None = None) -> pl.Series:
        """The series of each event. Pairs not seen before get the next numbers. `found` saves looking them up."""
        numbers = self.look_up(events) if found is None else found
        if numbers.null_count() == len(numbers):
            return self._admit(events.select(KEY))
        unknown = numbers.is_null().arg_true()
        return numbers.scatter(unknown, self._admit(events.select(KEY)[unknown])) if len(unknown) else numbers

    def surplus(self, events: pl.DataFrame, limit: int) -> pl.Series:
        """Why the series of each event cannot be added, or null. Those that come first get the places left."""
        pairs = events.select(pl.col(KEY).cast(pl.String))
        new = (
            pairs.drop_nulls().unique(maintain_order=True).join(self.series, on=KEY, how="anti", maintain_order="left")
        )
        new = new.join(self.series.group_by("sku").len("held"), on="sku", how="left", maintain_order="left")
        spread = pl.col("held").fill_null(0) + pl.int_range(pl.len()).over("sku") >= MAX_WAREHOUSES
        full = (~spread).cum_sum() + len(self) > limit
        wide = pl.when(spread).then(pl.lit(f"its item is at the limit of {MAX_WAREHOUSES:,} warehouses"))
        why = wide.when(full).then(pl.lit(f"its shard is at the limit of {limit:,} series; raise --max-series"))
        return pairs.join(new.with_columns(why=why), on=KEY, how="left", maintain_order="left")["why"]

    def sku_numbers(self) -> Index:
        """(series,); equal for the warehouses of one SKU."""
        if len(self._sku_numbers) < len(self):
            self._sku_numbers = (self.series["sku"].rank("dense") - 1).to_numpy()
        return self._sku_numbers

    def _admit(self, pairs: pl.DataFrame) -> pl.Series:
        new = pairs.lazy().group_by(KEY).agg().collect(engine="streaming").cast(pl.String)
        self._series.value = pl.concat([self.series, new.sort(KEY)], rechunk=True)
        return self.look_up(pairs)

    def _renumber(self, kept: Mask) -> None:
        self._series.value = self.series.filter(kept)


def _outranking(wanted: pl.DataFrame, rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Each field from the warehouse's own row, or else from the row that holds for all."""
    general = rows.filter(pl.col("warehouse").is_null()).drop("warehouse")
    found = wanted.join(general, on=name, how="left", maintain_order="left")
    if general.height == rows.height:
        return found
    own = wanted.join(rows, on=("warehouse", name), how="left", maintain_order="left")
    return found.with_columns(own[each].fill_null(found[each]) for each in general.columns)
