"""CSV with any usual separator. Polars splits the blocks whose lines are all regular, and the csv module the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading.blocks import RAGGED, Block
from coldcast.reading.formats import text
from coldcast.reading.layout import HEADER_ROWS, ColumnMapper, Layout, count_titles
from coldcast.reading.values.cells import null_where

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


class Delimited:
    def __init__(self, path: Path, encoding: str, mapper: ColumnMapper) -> None:
        self._path, self._encoding = path, encoding
        with text.open_text(path, encoding) as file:
            top = file.read(2**20)
        candidates = [(each, place, row) for each in SEPARATORS for place, row in enumerate(_top_rows(top, each))]
        chosen, self._layout = mapper.header(row for _, _, row in candidates)
        self._separator, self._above, _ = candidates[chosen]
        self.titles = count_titles([row for _, _, row in candidates[chosen - self._above : chosen]], self._layout)
        self.description = f"text in {encoding.replace('_', '-')} split by {SEPARATORS[self._separator]}"
        self.point_is_usual = self._separator == ","

    def blocks(self) -> Iterator[Block]:
        with text.open_text(self._path, self._encoding) as file:
            row = sum(1 for _ in islice(_records(file, self._separator), self._above + 1)) + 1
            # A made-up header keeps polars from taking a block's first bytes for a mark or a compression.
            header = self._separator.join(f"c{place}" for place in range(len(self._layout.names))) + "\n"
            while data := text.next_lines(file, after=header):
                cells = self._regular(data) if self._is_regular(data) else self._irregular(data, file, row)
                yield Block.numbered(self._layout, cells, first_row=row)
                row += cells.height

    def _is_regular(self, data: bytes) -> bool:
        gaps = len(self._layout.names) - 1
        if b'"' not in data:
            line = self._separator.encode() * gaps + b"\n"
            skeleton = data.translate(None, bytes(set(range(256)) - set(line + self._separator.encode())))
            return skeleton == line * (len(skeleton) // len(line))
        separator = re.escape(self._separator).replace("\\\t", "\t")
        cell = f'("([^"]|"")+"|""|[^"{separator}]*)'
        fits = pl.col("line").str.contains(f"^({cell}{separator}){{{gaps}}}{cell}$")
        return gaps < 200 and pl.scan_lines(data).select(fits.all()).collect().item()

    def _regular(self, data: bytes) -> pl.DataFrame:
        scan = pl.scan_csv(data, separator=self._separator, infer_schema=False)
        cells = scan.select(**{field: pl.nth(place) for field, place in self._layout.cells.items()}).collect()
        return pl.DataFrame([null_where(column, column == "") for column in cells.rechunk()])

    def _irregular(self, data: bytes, rest: IO[str], first_row: int) -> pl.DataFrame:
        """Reads on into `rest` if the block ends inside a quoted cell."""
        lines = data.partition(b"\n")[2].decode()
        reader = _records(chain(io.StringIO(lines), iter(rest.readline, "")), self._separator)
        width, count = len(self._layout.names), lines.count("\n")
        rows: list[list[str]] = []
        while (before := reader.line_num) < count:
            try:
                row = next(reader)
            except csv.Error:
                row = None
            if row is None or (reader.line_num > before + 1 and self._swallows(row)):
                raise ColdcastError(f"row {first_row + len(rows)} opens a quote that is not closed, or has a huge cell")
            rows.append(row)
        return _cells(rows, width, self._layout)

    def _swallows(self, row: list[str]) -> bool:
        gaps = max(len(self._layout.names) - 1, 1)
        inner = (line for cell in row for line in cell.split("\n")[1:])
        last = max(self._layout.columns.values())
        return len(row) <= last or any(line.count(self._separator) >= gaps and re.search(r"\d", line) for line in inner)


def _cells(rows: list[list[str]], width: int, layout: Layout) -> pl.DataFrame:
    """A row that is too long has shifted cells. Empty extra cells show that only if the last column may be empty."""
    usual = min((len(row) for row in rows if len(row) >= width and any(row)), default=width)
    may_end_empty = any(len(row) == usual and not row[width - 1] and any(row) for row in rows)
    ragged = [
        len(row) > width and (any(map(str.strip, row[width:])) or (may_end_empty and len(row) > usual and any(row)))
        for row in rows
    ]
    # Nothing is kept of a shifted row, since a personal cell may have moved under a field that is read.
    rows = [[] if shifted else row for row, shifted in zip(rows, ragged, strict=True)]
    columns = {
        field: [row[place] or None if place < len(row) else None for row in rows]
        for field, place in layout.cells.items()
    }
    if any(ragged):
        columns["fault"] = [RAGGED if shifted else None for shifted in ragged]
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _records(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _top_rows(top: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from islice(_records(io.StringIO(top), separator), HEADER_ROWS)
    except csv.Error:
        return
