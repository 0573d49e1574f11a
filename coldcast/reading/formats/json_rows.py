"""JSON values gathered into blocks of cells, whether they come from a file or from Kafka."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import TIMED, Shape
from coldcast.reading.blocks import Block
from coldcast.reading.canonical import fast_decode
from coldcast.reading.formats import envelopes
from coldcast.reading.formats.envelopes import Fields
from coldcast.reading.layout import ColumnMapper, Layout, Unfit
from coldcast.reading.profile import NUMBERS
from coldcast.reading.values.numbers import EXACT

_NO_LAYOUT = Layout("plain", (), {})


class JsonRows:
    """Each object is laid out by its own keys, so that it reads the same whatever stands beside it."""

    def __init__(self, mapper: ColumnMapper) -> None:
        self._mapper, self._spec = mapper, mapper.spec
        self._layouts = lru_cache(maxsize=256)(self._find)
        self._groups: dict[str, tuple[Layout, list[Fields]]] = {}
        self._canonical: list[Block] = []

    def add_canonical(self, texts: Sequence[bytes | str], rows: Sequence[int]) -> Sequence[int]:
        """The quick way, straight into typed columns. Returns the places of the texts that must go to `add`."""
        if self._mapper.kind not in TIMED or not self._mapper.has_usual_names:
            return range(len(texts))
        cells, others = fast_decode(self._mapper.kind, texts, rows)
        if cells.height:
            names = tuple(cells.columns[1:])
            self._canonical.append(Block(Layout("plain", names, {name: names.index(name) for name in names}), cells))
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
            if fields.get("deleted") and self._spec.without_id:
                self.withdraw(row, fields["id"])
            elif fields.get("deleted") and self._spec.shape is not Shape.LINES:
                refused.add(f"{self._mapper.kind} cannot be deleted, only replaced")
            elif self._spec.shape is Shape.LINES or not fields.get("retracted"):
                self._keep(row, layout, fields)
            elif self._spec.without_id:
                self._keep(row, layout, fields | {"cancelled": True})
        for reason in sorted(refused):
            self.refuse(row, reason)

    def withdraw(self, row: int, id: Any) -> None:
        """Every row of a plan that has this id."""
        if id is None:
            self.refuse(row, "the tombstone has no key, so its row is unknown")
        else:
            self._keep(row, _NO_LAYOUT, {"id": id, "cancelled": True})

    def refuse(self, row: int, reason: str) -> None:
        self._keep(row, _NO_LAYOUT, {"fault": reason})

    def drain(self) -> list[Block]:
        blocks = self._canonical + [Block(layout, self._cells(rows)) for layout, rows in self._groups.values()]
        self._canonical, self._groups = [], {}
        return blocks

    def _keep(self, row: int, layout: Layout, fields: Fields) -> None:
        fields["row"] = row
        fullest, rows = self._groups.setdefault(layout.profile, (layout, []))
        if len(layout.columns) > len(fullest.columns):
            self._groups[layout.profile] = layout, rows
        rows.append(fields)

    def _cells(self, rows: list[Fields]) -> pl.DataFrame:
        present = set(self._spec.required).union(*rows)
        columns = {"row": pl.Series([row["row"] for row in rows], dtype=pl.Int64)}
        for field in (field for field in (*self._spec.columns, "fault") if field in present):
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
            return self._mapper.layout(names, of_one_row=True)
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
