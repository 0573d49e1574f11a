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
from coldcast.reading.layout import ColumnMapper, Layout
from coldcast.reading.limits import MAX_CODE_LENGTH
from coldcast.reading.profile import NUMBERS
from coldcast.reading.values.cells import filled, per_value
from coldcast.reading.values.numbers import EXACT
from coldcast.reading.values.spellings import iso_week
from coldcast.reading.values.times import joined

_NONE = REJECTED.to_frame()
RAGGED = "the row has more cells than the header; a cell that holds the separator needs quotes"


@dataclass(frozen=True)
class Block:
    """Some rows of one source: `row`, the layout's cells, and `fault` if some rows could not be split into cells."""

    layout: Layout
    cells: pl.DataFrame

    @classmethod
    def numbered(cls, layout: Layout, cells: pl.DataFrame, *, first_row: int) -> "Block":
        rows = pl.int_range(first_row, first_row + cells.height, dtype=pl.Int64)
        return cls(layout, cells.rechunk().with_columns(row=rows))


@dataclass(frozen=True)
class Checked:
    events: pl.DataFrame
    faulty: list[dict[str, Any]]  # the cells as text, with the reason in `fault`
    blanked: list[dict[str, Any]]  # likewise, of rows that were taken without an optional value
    passed: Counter[str]


def completed(cells: pl.DataFrame, layout: Layout, mapper: ColumnMapper, grain: Grain) -> pl.DataFrame:
    """With the constants where there is no value, and with all parts of a time in one column."""
    for field, text in (layout.constants | mapper.constants).items() if layout.names else ():
        column = cells[field].cast(pl.String).fill_null(text) if field in cells else filled(text, pl.String, len(cells))
        cells = cells.with_columns(column.alias(field))
    day = "date" if "date" in cells else "time"
    if day in cells and cells[day].dtype == pl.String and cells.height:
        if "year" in cells and (above := ["year"] if "week" in layout.traits else ["year", "month"])[-1] in cells:
            whole = pl.when(pl.col(day).str.contains(r"^\D*\d\d?\s*$")).then(pl.concat_str(*above, day, separator=" "))
            cells = cells.with_columns(whole.otherwise(day).alias(day))
        if grain is Grain.WEEK or "week" in layout.traits:  # else 202610 may be a month
            weeks = per_value(cells[day], lambda text: iso_week(text) or text or None, pl.String)
            cells = cells.with_columns(weeks.alias(day))
    if "date" in cells and "time" in cells and cells.height:
        cells = cells.with_columns(date=joined(dates=cells["date"], times=cells["time"]))
    spent = {"year", "month", "date" in cells and "time", mapper.named.get("unit") == "" and "unit"}
    kept = (column for column in cells if column.name not in spent)
    return pl.DataFrame([column.alias("time") if column.name == "date" else column for column in kept])


def in_order(events: list[pl.DataFrame], kind: Kind) -> pl.DataFrame:
    """The events of one source's blocks, by row."""
    whole = events[0] if len(events) == 1 else pl.concat([SCHEMAS[kind].to_frame(), *events], how="diagonal")
    return whole if whole["row"].is_sorted() else whole.sort("row", maintain_order=True)


def rejections(faulty: Iterable[Mapping[str, Any]], source: str) -> pl.DataFrame:
    """From rows that hold `row`, `fault` and the fields that were read, which is why nothing personal is in them."""
    rows = [(source, row["row"], row["fault"], _content(row)) for row in sorted(faulty, key=itemgetter("row"))]
    return pl.DataFrame(rows, REJECTED, orient="row") if rows else _NONE


def as_text(cells: pl.DataFrame) -> list[dict[str, Any]]:
    return cells.cast({field: pl.String for field in cells.columns if field != "row"}).to_dicts()


def _content(row: Mapping[str, Any]) -> str:
    fields = {
        field: (text.removesuffix(EXACT) if field in NUMBERS else text)[:MAX_CODE_LENGTH]
        for field, text in row.items()
        if text is not None and field not in ("row", "fault")
    }
    return msgspec.json.encode(fields, order="sorted").decode()
