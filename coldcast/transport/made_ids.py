"""Ids for lines that have none, so that exports which overlap add each line once."""

from pathlib import Path

import polars as pl

from coldcast.domain.events import Events
from coldcast.domain.inputs import INPUTS, Shape
from coldcast.reading.formats.text import digest
from coldcast.reading.formats.workbook import SHEET_MARK

IS_MADE = pl.col("id").str.contains(r"^(~-?\d+:.+|[0-9a-f]{16}(#.*)?:\d+(:\d+)?)$")
_CONTENT = ("warehouse", "sku", "time", "quantity", "cancelled")


def with_ids(events: Events, *, by_file: bool = False) -> Events:
    """Each is made of what its line holds or, `by_file`, of the file's content and the row's number."""
    make = _by_file if by_file else _by_content
    return {
        kind: rows.with_columns(pl.col("id").fill_null(make(rows)))
        if INPUTS[kind].shape is Shape.LINES and rows["id"].has_nulls()
        else rows
        for kind, rows in events.items()
    }


def _by_content(lines: pl.DataFrame) -> pl.Expr:
    """Equal lines are numbered, since each is a sale. The warehouse and SKU are part of a line's key already."""
    nth = pl.int_range(pl.len()).over(*_CONTENT, pl.col("id").is_null())
    cancelled = pl.when("cancelled").then(pl.lit("c")).otherwise(pl.lit(""))
    return pl.format("~{}:{}:{}{}", pl.col("time").dt.epoch("us"), "quantity", nth, cancelled)


def _by_file(lines: pl.DataFrame) -> pl.Expr:
    source = pl.col("source").cast(pl.String)
    digests = {name: _source_digest(name) for name in lines.select(source.unique()).to_series()}
    made = pl.format("{}:{}", source.replace_strict(digests), "row")
    # A line of JSON may hold an array, whose events share its row.
    if not lines.select(pl.struct("source", "row").is_unique().all()).item():
        made = pl.format("{}:{}", made, pl.int_range(pl.len()).over("source", "row"))
    return made


def _source_digest(source: str) -> str:
    path, sheet = source, ""
    while not Path(path).is_file() and SHEET_MARK in path:
        path = path.rpartition(SHEET_MARK)[0]
        sheet = source[len(path) :]
    return digest(Path(path)) + sheet
