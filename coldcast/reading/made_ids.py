"""Ids for lines that have none, so that publishing a file twice adds nothing."""

from pathlib import Path

import polars as pl

from coldcast.domain.events import Events
from coldcast.domain.inputs import INPUTS, Shape
from coldcast.reading.formats.text import digest
from coldcast.reading.formats.workbook import SHEET_MARK


def with_ids(events: Events) -> Events:
    """Each is made of the file's content and the row's number."""
    return {kind: _with_ids(rows) if INPUTS[kind].shape is Shape.LINES else rows for kind, rows in events.items()}


def _with_ids(lines: pl.DataFrame) -> pl.DataFrame:
    if not lines["id"].has_nulls():
        return lines
    source = pl.col("source").cast(pl.String)
    digests = {name: _source_digest(name) for name in lines.select(source.unique()).to_series()}
    made = pl.format("{}:{}", source.replace_strict(digests), "row")
    # A line of JSON may hold an array, whose events share its row.
    if not lines.select(pl.struct("source", "row").is_unique().all()).item():
        made = pl.format("{}:{}", made, pl.int_range(pl.len()).over("source", "row"))
    return lines.with_columns(pl.col("id").fill_null(made))


def _source_digest(source: str) -> str:
    path, sheet = source, ""
    while not Path(path).is_file() and SHEET_MARK in path:
        path = path.rpartition(SHEET_MARK)[0]
        sheet = source[len(path) :]
    return digest(Path(path)) + sheet
