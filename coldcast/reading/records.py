"""JSON values gathered into blocks of cells, whether they come from a file or from Kafka."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading import envelopes
from coldcast.reading.canonical import sift
from coldcast.reading.envelopes import Fields
from coldcast.reading.forms import NUMBERS
from coldcast.reading.layout import Block, Finder, Layout, Unfit
from coldcast.reading.numbers import EXACT
from coldcast.reading.profile import FIELDS, REQUIRED, TIMED
from coldcast.reading.text import open_text

_BLOCK_BYTES = 2**22
_NO_LAYOUT = Layout("plain", (), {})


class Records:
    """Each object is laid out by its own keys, so that it reads the same whatever stands beside it."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._layouts = lru_cache(maxsize=256)(self._find)
        self._groups: dict[str, tuple[Layout, list[Fields]]] = {}
        self._sifted: list[Block] = []

    def add_canonical(self, texts: Sequence[bytes | str], rows: Sequence[int]) -> Sequence[int]:
        """The quick way, straight into typed columns. Returns the places of the texts that must go to `add`."""
        if self._finder.kind not in TIMED or not self._finder.has_usual_names:
            return range(len(texts))
        cells, others = sift(self._finder.kind, texts, rows)
        if cells.height:
            names = tuple(cells.columns[1:])
            self._sifted.append(Block(Layout("plain", names, {name: names.index(name) for name in names}), cells))
        return others

    def add_text(self, row: int, text: bytes, *, key: bytes | None = None, event: Fields | None = None) -> None:
        try:
            self.add(row, envelopes.parse(text), key=key, event=event)
        except ColdcastError as error:
            self.refuse(row, str(error))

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
        blocks = self._sifted + [Block(layout, self._cells(rows)) for layout, rows in self._groups.values()]
        self._sifted, self._groups = [], {}
        return blocks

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
    titles = 0

    def __init__(self, path: Path, encoding: str, finder: Finder) -> None:
        self._path, self._encoding, self._finder = path, encoding, finder
        self.description = f"JSON in {encoding.replace('_', '-')}"

    def blocks(self) -> Iterator[Block]:
        records, done = Records(self._finder), 0
        with open_text(self._path, self._encoding) as file:
            lines = file.readlines(_BLOCK_BYTES)
            if re.match(r"\s*(\[|\{\s*\n)", "".join(lines[:20])):
                lines += file.readlines()
                with suppress(ColdcastError):  # else it is arrays, or items, one a line
                    whole = envelopes.parse("".join(lines).encode())
                    for row, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
                        records.add(row, item)
                    lines = []
            while lines:
                for place in records.add_canonical(lines, range(done + 1, done + 1 + len(lines))):
                    line = lines[place].strip().removesuffix(",")
                    if line not in ("", "[", "]") and not line.startswith(("//", "#", "```")):
                        records.add_text(done + 1 + place, line.encode())
                yield from records.drain()
                done, lines = done + len(lines), file.readlines(_BLOCK_BYTES)
        yield from records.drain()
