"""JSON values gathered into blocks of cells, whether they come from a file or from Kafka."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, TIMED, Kind, Shape
from coldcast.reading.blocks import Block
from coldcast.reading.formats import envelopes
from coldcast.reading.formats.connect import Fields
from coldcast.reading.formats.envelopes import NO_LAYOUT, Origin
from coldcast.reading.formats.json_lines import uniform
from coldcast.reading.layout import ColumnMapper, Layout, Unfit, key
from coldcast.reading.profile import NUMBERS, holds
from coldcast.reading.values.numbers import EXACT

_MAX_KEYS = 200
_TEXTS_AT_ONCE = 4_000  # their objects stay in the processor's cache, and the next take the same memory


def _plain_type(kind: Kind, name: str) -> Any:
    dtype = SCHEMAS[kind].get(name, pl.String)
    return float if dtype.is_float() else int if dtype.is_integer() else bool if dtype == pl.Boolean else str


def message_type(kind: Kind, keys: tuple[str, ...] = ()) -> type[msgspec.Struct]:
    """One canonical object, or one with just these keys. Times and dates are ISO 8601 text."""
    spec = INPUTS[kind]
    unread = {f"unread{place}": key for place, key in enumerate(keys) if key not in spec.public}
    fields: list[Any] = [(name, msgspec.Raw, None) for name in unread]
    for name in (name for name in spec.public if name in keys or not keys):
        plain = _plain_type(kind, name)
        fields.append((name, plain) if name in spec.required else (name, plain | None, None))
    name = kind.title().removesuffix("s")
    return msgspec.defstruct(name, fields, rename=unread, kw_only=True, forbid_unknown_fields=True, gc=False)


class JsonRows:
    """Each object is laid out by its own keys, so that it reads the same whatever stands beside it."""

    def __init__(self, mapper: ColumnMapper) -> None:
        self._mapper, self._spec = mapper, mapper.spec
        self._layouts = lru_cache(maxsize=256)(self._find)
        self._groups: dict[object, tuple[Layout, list[Fields]]] = {}
        self._canonical: list[pl.DataFrame] = []
        self._seen = list(self._spec.required)  # the keys that the quick way has come to know
        self._deleted: object = None  # the key of the latest delete, which a tombstone follows
        self._decode = self._decoder()
        self._has_quick_way = mapper.kind in TIMED and not (mapper.forced or mapper.named)

    def add_canonical(self, texts: Sequence[bytes | str | None], rows: Sequence[int]) -> Sequence[int]:
        """The quick way, straight into typed columns. Returns the places of the texts that must go to `add`."""
        if not self._has_quick_way:
            return range(len(texts))
        others: list[int] = []
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            frame, faulty = self._typed(texts[at : at + _TEXTS_AT_ONCE], rows[at : at + _TEXTS_AT_ONCE])
            self._canonical += [frame] if frame.height else []
            others += (at + place for place in faulty)
        return others

    def add_uniform(self, data: bytes, *, first_row: int) -> bool:
        """Quicker still, for lines that are all like the first, a canonical object. False if they are not."""
        first = data[: data.find(b"\n")]
        if not (self._has_quick_way and first.startswith(b"{")) or self._typed([first], [0])[1]:
            return False
        kind, known = self._mapper.kind, self._spec.public
        types = {name: _plain_type(kind, name) if name in known else None for name in msgspec.json.decode(first)}
        if (cells := uniform(data, types, self._spec.required)) is None:
            return False
        rows = pl.int_range(first_row, first_row + cells.height, eager=True).alias("row")
        self._canonical.append(pl.DataFrame([rows, *(each for each in cells if each.count())]))
        return True

    def add(self, value: Any, origin: Origin) -> None:
        found = envelopes.rows(value, self._lay_out, origin)
        for reason in sorted({each if isinstance(each, str) else self._take(*each, origin) for each in found} - {""}):
            self.refuse(origin.offset, reason)

    def refuse(self, row: int, reason: str) -> None:
        self._keep(row, NO_LAYOUT, {"fault": reason})

    def drain(self) -> list[Block]:
        groups = sorted(self._groups.values(), key=lambda group: bool(group[0].names))  # a tombstone precedes its row
        blocks = [Block(layout, self._cells(rows)) for layout, rows in groups]
        if self._canonical:
            cells = pl.concat(self._canonical, how="diagonal", rechunk=True)
            names = tuple(name for name in self._spec.public if name in cells)
            blocks.append(Block(Layout("plain", names, {name: place for place, name in enumerate(names)}), cells))
        self._canonical, self._groups = [], {}
        return blocks

    def _typed(self, texts: Sequence[bytes | str | None], rows: Sequence[int]) -> tuple[pl.DataFrame, list[int]]:
        """The canonical objects, and the places of the texts that hold anything else."""
        found: list[Any] = []
        others, rest = [], iter(texts)
        while len(found) < len(texts):
            try:
                found.extend(map(self._decode, rest))  # keeps what came before a fault, and `rest` goes on after it
            except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
                if self._learn(str(error)):
                    return self._typed(texts, rows)
                others.append(len(found))
                found.append([])
        if list in set(map(type, found)):
            arrays = [each if type(each) is list else [each] for each in found]
            found, rows = list(chain.from_iterable(arrays)), np.repeat(rows, list(map(len, arrays))).tolist()
        columns = [pl.Series("row", rows, pl.Int64)]
        names = found[0].__struct_fields__ if found else ()
        cells = list(chain.from_iterable(map(msgspec.structs.astuple, found)))
        for place, name in enumerate(names):
            values = cells[place :: len(names)]
            if name in self._spec.public and (values[0] is not None or values.count(None) < len(values)):
                columns.append(pl.Series(name, values, _plain_type(self._mapper.kind, name), strict=False))
        return pl.DataFrame(columns), others

    def _take(self, layout: Layout, fields: Fields, origin: Origin) -> str:
        """Or says why not."""
        lines, plan, deleted = self._spec.shape is Shape.LINES, self._spec.without_id, fields.get("deleted")
        follows_delete, self._deleted = origin.key == self._deleted, origin.key if deleted else None
        if not (lines or plan) and (deleted or fields.get("moved") or "tombstone" in fields):
            return f"{self._mapper.kind} cannot be deleted, only replaced" if deleted else ""
        if "tombstone" in fields or (plan and deleted):
            if lines and not (deleted or fields.get("moved")) and (follows_delete or type(origin.key) is not dict):
                return ""
            if (name := fields.get("tombstone", fields.get("id"))) is None or (lines and not origin.names_one_row):
                return "the delete lacks the old row; set REPLICA IDENTITY to FULL, and rewrite flattened deletes"
            layout, fields = NO_LAYOUT, {"id": name, "cancelled": True} | ({"tombstone": name} if lines else {})
        self._keep(origin.offset, layout, fields)
        return ""

    def _keep(self, row: int, layout: Layout, fields: Fields) -> None:
        """Rows whose headings say the same are checked together."""
        group = bool(layout.names), layout.profile, layout.traits, *layout.constants.items()
        fullest, rows = self._groups.setdefault(group, (layout, []))
        if len(layout.columns) > len(fullest.columns):
            self._groups[group] = layout, rows
        fields["row"] = row
        rows.append(fields)

    def _cells(self, rows: list[Fields]) -> pl.DataFrame:
        present = set().union(*rows)
        columns = {"row": pl.Series([row["row"] for row in rows], dtype=pl.Int64)}
        for field in (field for field in (*self._spec.columns, "fault", "tombstone") if field in present):
            values = (row.get(field) for row in rows)
            texts = [value or None if type(value) is str else _text(value, field) for value in values]
            columns[field] = pl.Series(texts, dtype=pl.String)
        return pl.DataFrame(columns)

    def _learn(self, fault: str) -> bool:
        """A canonical field joins the quick way when it first comes, and so does a key that means nothing."""
        name = "".join(re.findall(r'^Object contains unknown field `([^`"\\\x00-\x1f]+)`', fault))
        if not name or name in (*envelopes.MARKS, *self._seen) or len(self._seen) > _MAX_KEYS:
            return False
        unknown = not (self._mapper.knows([name]) or holds("@ledger", name))
        if unknown or (name in self._spec.public and key(name) not in self._mapper.ignored):
            self._seen.append(name)
            self._decode = self._decoder()
        return name in self._seen

    def _decoder(self) -> Any:
        one: Any = message_type(self._mapper.kind, tuple(self._seen))
        return msgspec.json.Decoder(one | GenericAlias(list, one)).decode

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
    if isinstance(value, (dict, list)):
        return "#VALUE!"  # unreadable as anything, and nothing personal inside it gets out
    if not isinstance(value, float):
        return None if value is None else str(value)
    written = repr(value).removesuffix(".0")
    return written + EXACT if field in NUMBERS and "." in written and "e" not in written else written
