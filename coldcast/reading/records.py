"""JSON values gathered into blocks of cells, whether they come from a file or from Kafka."""

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading import envelopes, text
from coldcast.reading.envelopes import Fields
from coldcast.reading.forms import NUMBERS
from coldcast.reading.layout import Block, Finder, Layout, Unfit
from coldcast.reading.numbers import EXACT
from coldcast.reading.profile import FIELDS, REQUIRED

_NO_LAYOUT = Layout("plain", (), {})


class Records:
    """Each object is laid out by its own keys, so that it reads the same whatever stands beside it."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._layouts = lru_cache(maxsize=256)(self._find)
        self._groups: dict[str, tuple[Layout, list[Fields]]] = {}

    def add(self, row: int, value: Any, *, key: bytes | None = None, event: Fields | None = None) -> None:
        refused = set()
        for found in envelopes.rows(value, self._lay_out, key=key, event=event):
            if isinstance(found, str):
                refused.add(found)
                continue
            layout, fields = found
            if "id" not in FIELDS[self._finder.kind] and fields.get("cancelled"):
                refused.add(f"{self._finder.kind} cannot be deleted, only replaced")
            elif "id" in FIELDS[self._finder.kind] or not fields.get("retracted"):
                self._keep(row, layout, fields)
        for reason in sorted(refused):
            self.refuse(row, reason)

    def refuse(self, row: int, reason: str) -> None:
        self._keep(row, _NO_LAYOUT, {"fault": reason})

    def drain(self) -> list[Block]:
        groups, self._groups = self._groups, {}
        return [Block(layout, self._cells(rows)) for layout, rows in groups.values()]

    def _keep(self, row: int, layout: Layout, fields: Fields) -> None:
        fields["row"] = row
        fullest, rows = self._groups.setdefault(layout.profile, (layout, []))
        if len(layout.columns) > len(fullest.columns):
            self._groups[layout.profile] = layout, rows
        rows.append(fields)

    def _cells(self, rows: list[Fields]) -> pl.DataFrame:
        kind = self._finder.kind
        present = set(REQUIRED[kind]).union(*rows)
        columns = {"row": pl.Series([row["row"] for row in rows], dtype=pl.Int64)}
        for field in (field for field in (*FIELDS[kind], "fault") if field in present):
            values = (row.get(field) for row in rows)
            texts = [value or None if type(value) is str else _text(value, field) for value in values]
            columns[field] = pl.Series(texts, dtype=pl.String)
        return pl.DataFrame(columns)

    def _lay_out(self, names: tuple[str, ...]) -> Layout:
        if isinstance(found := self._layouts(names), str):
            raise ColdcastError(found)
        return found

    def _find(self, names: tuple[str, ...]) -> Layout | str:
        try:
            return self._finder.layout(names)
        except Unfit as unfit:
            return str(unfit)


def _text(value: Any, field: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, (dict, list)):
        return "#VALUE!"  # unreadable as anything, and nothing personal inside it gets out
    if not isinstance(value, float):
        return str(value)
    written = repr(value).removesuffix(".0")
    return written + EXACT if field in NUMBERS and "." in written and "e" not in written else written


class JsonFile:
    """One value a line, or one array of them all, whose rows are then counted by item."""

    point_is_usual = True

    def __init__(self, path: Path, encoding: str, finder: Finder) -> None:
        self._path, self._encoding, self._finder = path, encoding, finder
        self.description = f"JSON in {encoding.replace('_', '-')}"

    def blocks(self) -> Iterator[Block]:
        records = Records(self._finder)
        with text.open_text(self._path, self._encoding) as file:
            for row, line in enumerate(self._values(file), 1):
                if isinstance(line, str):
                    _add_line(records, row, line)
                else:
                    records.add(row, line[0])
                if row % 100_000 == 0:
                    yield from records.drain()
        yield from records.drain()

    def _values(self, file: Any) -> Iterator[Any]:
        first = file.readline()
        if first.lstrip().startswith("[") or first.strip() == "{":
            first += file.read()
            try:
                whole = envelopes.parse(first)
                yield from ([item] for item in (whole if isinstance(whole, list) else [whole]))
                return
            except ColdcastError:
                pass
        yield from io.StringIO(first)
        yield from file


def _add_line(records: Records, row: int, line: str) -> None:
    line = line.strip().removesuffix(",")
    if not line or re.match(r"//|#|```|[\[\]]$", line):
        return
    try:
        records.add(row, envelopes.parse(line))
    except ColdcastError as error:
        records.refuse(row, str(error))
