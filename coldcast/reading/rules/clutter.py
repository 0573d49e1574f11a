"""What reports put around and between their rows: titles, totals, repeated headers and cells left blank."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.reading.blocks import RAGGED
from coldcast.reading.layout import Layout, key
from coldcast.reading.profile import Profile
from coldcast.reading.values.cells import bare, folded

TOTAL = r"\b(sub|grand)?totals?\b|\b(sum|summe|gesamt|gesamtsumme|ergebnis)\b|[合总小共累][ \u3000]*计|汇总"
_OF_AN_ORDER = ("time", "date", "warehouse", "kind", "status", "cancelled", "counterpart")


def _clutter(row: Mapping[str, Any], layout: Layout, *, first: bool) -> str | None:
    """What a row that cannot be read is, if it was never meant as data."""
    texts = {field: text for field, cell in row.items() if isinstance(cell, str) and (text := bare(cell))}
    if not texts:
        return "blank row"
    names = {field: key(layout.names[place]) for field, place in layout.columns.items()}
    if len(echoes := [field for field, text in texts.items() if key(text) in names.values()]) * 2 > len(texts):
        if len(echoes) > 1 and any(key(texts[field]) != names.get(field) for field in echoes if field != "time"):
            raise ColdcastError(f"row {row['row']} starts a table with its columns in another order; give it as a file")
        return "repeated header"
    dated = re.match(r"\d", when := texts.get("time", texts.get("start", ""))) and not re.search(TOTAL, folded(when))
    labelled = any(re.search(TOTAL, folded(text)) for text in texts.values())
    if labelled and not (dated and "sku" in texts):
        return "totals row"
    if dated:
        return None
    if "quantity" in texts and not texts.keys() & {"time", "sku"}:
        return "totals row"
    figures = any(re.search(r"\d", text) for text in texts.values())
    if (len(texts) == 1 and "quantity" not in texts) or (first and not figures):
        return "title or note"
    return None


class Cleaner:
    """Follows one table through its blocks, and counts what it passes over."""

    def __init__(self, constants: Mapping[str, str], *, titles: int) -> None:
        self.passed = Counter({"title or note": titles})
        self.filled = 0
        self._constants = constants
        self._first_row: int | None = None
        self._head: pl.DataFrame | None = None

    def before(self, cells: pl.DataFrame, profile: Profile) -> pl.DataFrame:
        """The cells as they are to be checked."""
        if all(column.has_nulls() for column in cells.drop("row")):
            written = cells.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
            self.passed["blank row"] += cells.height - written.height
            cells = written
        if cells.is_empty():
            return cells
        self._first_row = self._first_row or cells["row"][0]
        return self._continued(cells, profile)

    def excuses(self, row: Mapping[str, Any], layout: Layout) -> bool:
        """Whether a row that failed its check is clutter."""
        own = {field: text for field, text in row.items() if field != "fault" and text != self._constants.get(field)}
        what = row["fault"] != RAGGED and _clutter(own, layout, first=row["row"] == self._first_row)
        if what:
            self.passed[what] += 1
        return bool(what)

    def _continued(self, cells: pl.DataFrame, profile: Profile) -> pl.DataFrame:
        """The later lines of an order get the fields that only its first line has."""
        when = [field for field in ("time", "date") if field in cells]
        if not when or not (profile.continued or "order" in cells):
            return cells
        if not profile.per_order and not all(cells[field].has_nulls() for field in when):
            self._head = cells.tail(1)
            return cells
        carried = 0 if self._head is None else self._head.height
        cells = pl.concat([self._head, cells], how="diagonal") if self._head is not None else cells
        order = pl.col("order") if "order" in cells else pl.lit(None, pl.String)
        undated = pl.all_horizontal(pl.col(when).is_null())
        same_order = order == order.forward_fill().shift()
        is_item = pl.col("quantity").is_not_null() if "quantity" in cells else pl.lit(True)
        if "sku" in cells:
            is_item &= ~pl.col("sku").str.to_lowercase().str.contains(rf"^\s*({TOTAL})|({TOTAL})\W*$")
        follows = is_item.fill_null(False) & undated & (order.is_null() | same_order.fill_null(False))
        if profile.per_order:
            follows |= same_order.fill_null(False)
        starts = ~follows & (~undated | order.is_not_null())
        head = pl.when(starts).then(pl.int_range(pl.len())).forward_fill()
        fields = [field for field in profile.per_order or _OF_AN_ORDER if field in cells]
        self.filled += cells.select((follows & undated & head.is_not_null()).sum()).item()
        if (last := cells.filter(starts).tail(1)).height:
            self._head = last
        return cells.with_columns(
            pl.when(follows).then(pl.col(field).fill_null(pl.col(field).gather(head))).otherwise(field)
            for field in fields
        ).slice(carried)
