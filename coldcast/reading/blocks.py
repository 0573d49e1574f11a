"""What files and messages both do with a block of cells, before and after its rows are checked."""

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

import msgspec
import polars as pl

from coldcast.domain.events import REJECTED, SCHEMAS, Kind
from coldcast.reading.cells import filled
from coldcast.reading.forms import NUMBERS
from coldcast.reading.limits import MAX_CODE_LENGTH
from coldcast.reading.numbers import EXACT
from coldcast.reading.times import joined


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


def in_order(events: list[pl.DataFrame], kind: Kind) -> pl.DataFrame:
    """The events of one source's blocks, by row."""
    if len(events) == 1:
        return events[0]
    whole = pl.concat([SCHEMAS[kind].to_frame(), *events])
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


_NONE = REJECTED.to_frame()
