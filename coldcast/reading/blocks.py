"""Blocks of cells, and what files and messages both do with one before and after its rows are checked."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import msgspec
import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS
from coldcast.domain.inputs import Kind
from coldcast.domain.settings import Grain
from coldcast.reading.layout import Layout
from coldcast.reading.limits import MAX_CODE_LENGTH
from coldcast.reading.profile import NUMBERS
from coldcast.reading.values.cells import filled, per_value
from coldcast.reading.values.numbers import EXACT
from coldcast.reading.values.spellings import iso_week
from coldcast.reading.values.times import joined

_WEEK = r"week|woche|semain|semana|周|(?<![a-z])(wk|kw)(?![a-z])"
_NONE = REJECTED.to_frame()
RAGGED = "the row has more cells than the header; a cell that holds the separator needs quotes"


@dataclass(frozen=True)
class Block:
    """Some rows of one source: `row`, a column per field, and `fault` if some rows could not be split into cells."""

    layout: Layout
    cells: pl.DataFrame

    @classmethod
    def numbered(cls, layout: Layout, cells: pl.DataFrame, *, first_row: int) -> "Block":
        rows = pl.int_range(first_row, first_row + cells.height, dtype=pl.Int64)
        return cls(layout, cells.rechunk().with_columns(row=rows))


@dataclass(frozen=True)
class Checked:
    events: pl.DataFrame
    faulty: pl.DataFrame  # the cells, with the reason in `fault`
    passed: Counter[str]
    blanked: Counter[str]  # the optional values that could not be read, by reason


def completed(cells: pl.DataFrame, constants: Mapping[str, str]) -> pl.DataFrame:
    """With the constants where there is no value, and with date and time in one column."""
    for field, text in constants.items():
        column = cells[field].cast(pl.String).fill_null(text) if field in cells else filled(text, pl.String, len(cells))
        cells = cells.with_columns(column.alias(field))
    if "date" not in cells:
        return cells
    if "time" not in cells:
        return cells.rename({"date": "time"})
    if cells.is_empty():
        return cells.drop("date")
    return cells.with_columns(time=joined(dates=cells["date"], times=cells["time"])).drop("date")


def with_weeks(cells: pl.DataFrame, layout: Layout, grain: Grain) -> pl.DataFrame:
    """202610 may be a month. It is a week if the column's name or the grain says so."""
    if "time" in cells and cells["time"].dtype == pl.String and (grain is Grain.WEEK or layout.time_is_headed(_WEEK)):
        return cells.with_columns(time=per_value(cells["time"], lambda text: iso_week(text) or text or None, pl.String))
    return cells


def in_order(events: list[pl.DataFrame], kind: Kind) -> pl.DataFrame:
    """The events of one source's blocks, by row."""
    if len(events) == 1:
        return events[0]
    whole = pl.concat([SCHEMAS[kind].to_frame(), *events], how="diagonal")
    return whole if whole["row"].is_sorted() else whole.sort("row", maintain_order=True)


def rejections(faulty: Iterable[Mapping[str, Any]], source: str) -> pl.DataFrame:
    """From rows that hold `row`, `fault` and the fields that were read, which is why nothing personal is in them."""
    rows = [(source, row["row"], row["fault"], _content(row)) for row in sorted(faulty, key=itemgetter("row"))]
    return pl.DataFrame(rows, REJECTED, orient="row") if rows else _NONE


def as_text(cells: pl.DataFrame) -> Iterable[dict[str, Any]]:
    return cells.cast({field: pl.String for field in cells.columns if field != "row"}).iter_rows(named=True)


def _content(row: Mapping[str, Any]) -> str:
    fields = {
        field: (text.removesuffix(EXACT) if field in NUMBERS else text)[:MAX_CODE_LENGTH]
        for field, text in row.items()
        if text is not None and field not in ("row", "fault")
    }
    return msgspec.json.encode(fields, order="sorted").decode()
