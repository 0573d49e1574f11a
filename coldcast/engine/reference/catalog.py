"""What there is: the series, numbered as they appear, and what is known of warehouses and products."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import SCHEMAS, Kind
from coldcast.engine.by_week import padded
from coldcast.engine.parts import Parts, Saved, Table

KEY = ("warehouse", "sku")


class Catalog:
    def __init__(self, saved: Saved) -> None:
        self._series = Table("series", saved, pl.DataFrame(schema=dict.fromkeys(KEY, pl.String)))
        self._details = {
            kind: Table(kind, saved, SCHEMAS[kind].to_frame().drop("source", "row"))
            for kind in (Kind.WAREHOUSES, Kind.PRODUCTS)
        }
        self._sku_numbers: Index = np.zeros(0, int)

    def __len__(self) -> int:
        return self.series.height

    @property
    def series(self) -> pl.DataFrame:
        """The warehouse and SKU of each series, in the order of their numbers."""
        return self._series.frame

    def described(self, series: Index) -> pl.DataFrame:
        """The warehouse and SKU of these series, with what is known of the product."""
        return self.series[series].join(self._details[Kind.PRODUCTS].frame, on="sku", how="left", maintain_order="left")

    def of_skus(self, skus: pl.Series) -> Index:
        return self.series["sku"].is_in(skus.implode()).arg_true().to_numpy()

    def coordinates(self) -> dict[str, tuple[float, float]]:
        return {name: (north, east) for name, north, east in self._details[Kind.WAREHOUSES].frame.iter_rows()}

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

    def describe(self, kind: Kind, rows: pl.DataFrame) -> None:
        """The latest row of each warehouse or product stands."""
        table = self._details[kind]
        known = pl.concat([table.frame, rows.select(table.frame.columns)])
        table.frame = known.unique(known.columns[0], keep="last", maintain_order=True)

    def parts(self) -> Parts:
        return {name: part for table in (self._series, *self._details.values()) for name, part in table.parts().items()}

    def _admit(self, pairs: pl.DataFrame) -> pl.Series:
        new = pairs.lazy().group_by(KEY).agg().collect(engine="streaming").cast(pl.String)
        self._series.frame = pl.concat([self.series, new.sort(KEY)], rechunk=True)
        return self._look_up(pairs)

    def _look_up(self, pairs: pl.DataFrame) -> pl.Series:
        known = self.series.lazy().cast(pairs.schema).with_row_index("series")
        joined = pairs.lazy().join(known, on=KEY, how="left", maintain_order="left")
        return joined.select("series").collect(engine="streaming").to_series().rechunk()


class Due:
    """Series that need attention. One brings the other warehouses of its SKU with it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._due = catalog, np.zeros(0, bool)

    def add(self, series: Index | None = None) -> None:
        """These, or all."""
        self._due = padded(self._due, len(self._catalog), False)
        self._due[slice(None) if series is None else series] = True

    def take(self, among: Index) -> Index:
        self._due = padded(self._due, len(self._catalog), False)
        skus = self._catalog.sku_numbers()[among]
        due: Index = among[np.isin(skus, skus[self._due[among]])]
        self._due[due] = False
        return due
