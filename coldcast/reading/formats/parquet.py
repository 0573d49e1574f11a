"""Parquet, whose columns have types."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading.blocks import Block
from coldcast.reading.layout import ColumnMapper
from coldcast.reading.profile import DATES, NUMBERS

_BLOCK_ROWS = 2**18


class Parquet:
    description = "Parquet"
    titles = 0
    point_is_usual = True

    def __init__(self, source: Path | bytes, mapper: ColumnMapper) -> None:
        self._scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        self._schema = self._scan.collect_schema()
        _, self._layout = mapper.header([self._schema.names()])

    def blocks(self) -> Iterator[Block]:
        columns = {field: self._column(field.split()[0], place) for field, place in self._layout.cells.items()}
        cells = self._scan.select(**columns)
        for start in range(0, self._scan.select(pl.len()).collect().item(), _BLOCK_ROWS):
            yield Block.numbered(self._layout, cells.slice(start, _BLOCK_ROWS).collect(), first_row=start + 1)

    def _column(self, field: str, place: int) -> pl.Expr:
        column, dtype = pl.nth(place), self._schema.dtypes()[place]
        if field == "unread" and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
            return pl.lit(None, pl.String)
        if dtype.is_nested():
            raise ColdcastError(f"the column {self._layout.names[place]!r} holds lists or structs, not {field}")
        if field in DATES and dtype in (pl.Date, pl.Datetime):
            return column
        if field in NUMBERS and dtype.is_numeric():
            # By way of text, a 32-bit 0.1 stays 0.1.
            return (column.cast(pl.String) if dtype == pl.Float32 else column).cast(pl.Float64)
        if dtype.is_float():
            # pandas turns whole numbers into floats as soon as one is missing.
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return column.cast(pl.String)
