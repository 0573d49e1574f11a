"""What there is: the series, numbered as they appear, and what is known of warehouses and products."""

import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import SCHEMAS, Kind
from coldcast.engine.parts import Parts, Saved, Table

KEY = ("warehouse", "sku")


class Catalog:
    def __init__(self, saved: Saved) -> None:
        self._series = Table("series", saved, pl.DataFrame(schema=dict.fromkeys(KEY, pl.String)))
        self._details = {
            kind: Table(kind, saved, SCHEMAS[kind].to_frame().drop("source", "row"))
            for kind in (Kind.WAREHOUSES, Kind.PRODUCTS)
        }

    def __len__(self) -> int:
        return self.series.height

    @property
    def series(self) -> pl.DataFrame:
        """The warehouse and SKU of each series, in the order of their numbers."""
        return self._series.frame

    @property
    def products(self) -> pl.DataFrame:
        return self._details[Kind.PRODUCTS].frame

    def coordinates(self) -> dict[str, tuple[float, float]]:
        return {name: (north, east) for name, north, east in self._details[Kind.WAREHOUSES].frame.iter_rows()}

    def number(self, events: pl.DataFrame) -> pl.DataFrame:
        """The events with a `series` column. Pairs not seen before get the next numbers."""
        known = self.series.cast({name: events.schema[name] for name in KEY}).with_row_index("series")
        numbered = events.join(known, on=KEY, how="left", maintain_order="left")
        if not numbered["series"].has_nulls():
            return numbered
        new = (
            numbered.lazy().filter(pl.col("series").is_null()).select(KEY).unique().cast(pl.String).sort(KEY).collect()
        )
        self._series.frame = pl.concat([self.series, new], rechunk=True)
        return self.number(events)

    def sku_numbers(self) -> Index:
        """(series,); equal for the warehouses of one SKU."""
        return (self.series["sku"].rank("dense") - 1).to_numpy()

    def describe(self, kind: Kind, rows: pl.DataFrame) -> None:
        """The latest row of each warehouse or product stands."""
        table = self._details[kind]
        known = pl.concat([table.frame, rows.select(table.frame.columns)])
        table.frame = known.unique(known.columns[0], keep="last", maintain_order=True)

    def parts(self) -> Parts:
        return {name: part for table in (self._series, *self._details.values()) for name, part in table.parts().items()}
