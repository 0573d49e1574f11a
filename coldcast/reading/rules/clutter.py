"""What reports put around and between their rows, and how they save ink: titles, totals, groups and wide tables."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import TIMED, Kind
from coldcast.reading.blocks import RAGGED
from coldcast.reading.layout import ColumnMapper, Layout, key
from coldcast.reading.profile import Profile, holds, load, matches
from coldcast.reading.values.cells import bare, per_value, written
from coldcast.reading.values.numbers import unit_of
from coldcast.reading.values.spellings import period

_OF_AN_ORDER = ("time", "date", "warehouse", "kind", "status", "stage", "cancelled", "counterpart")
_OF_A_PURCHASE = ("order", "warehouse", "status", "supplier", "due")
_KEYS = ("warehouse", "sku", "year", "month", "date", "time")


def _is_total(text: str) -> bool:
    return bool(holds("@total", text))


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
    when = next((texts[field] for field in ("time", "start", "due") if field in texts), "")
    dated, item = re.match(r"\d", when) and not _is_total(when), texts.get("sku", texts.get("supplier"))
    labelled = any(_is_total(text) for field, text in texts.items() if not item or field in _KEYS)
    if labelled and not (dated and item):
        return "totals row"
    if dated or (item and len(texts) > 1 and "quantity" not in texts):
        return None
    if "quantity" in texts and not texts.keys() & {"time", "sku"}:
        return "totals row"
    figures = any(re.search(r"\d", text) for text in texts.values())
    return "title or note" if (len(texts) == 1 and "quantity" not in texts) or (first and not figures) else None


class Cleaner:
    """Follows one table through its blocks, and counts what it passes over."""

    def __init__(self, mapper: ColumnMapper, *, titles: int) -> None:
        self.passed = Counter({"title or note": titles})
        self.filled: Counter[str] = Counter()
        self._mapper = mapper
        self._first_row: int | None = None
        self._head: pl.DataFrame | None = None
        self._groups: dict[str, Any] = {}  # the fields that are named once a group, each with its latest value

    def before(self, cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """The cells as they are to be checked."""
        if all(column.has_nulls() for column in cells.drop("row")):
            rows = cells.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
            self.passed["blank row"] += cells.height - rows.height
            cells = rows
        if cells.is_empty():
            return cells
        self._first_row = self._first_row or cells["row"][0]
        if "item" in cells and "sku" in cells and cells["sku"].null_count() * 2 >= cells.height:
            self.filled["rows with no SKU that are known by the item's name"] += cells["sku"].null_count()
            cells = cells.with_columns(pl.col("sku").fill_null(pl.col("item")))
        cells = self._continued(self._grouped(cells, layout), load(layout.profile))
        if layout.periods:
            days = {f"quantity {place}": period(layout.names[place]) for place in layout.periods}
            index = cells.drop(days).columns
            cells = cells.unpivot(list(days), index=index, variable_name="time", value_name="quantity")
            cells = cells.filter(written(cells["quantity"])).with_columns(pl.col("time").replace_strict(days))
        return unit_of(cells) if "quantity" in cells and "unit" in self._mapper.spec.columns else cells

    def excuses(self, row: Mapping[str, Any], layout: Layout) -> bool:
        """Whether a row that failed its check is clutter."""
        constants = layout.constants | self._mapper.constants
        own = {field: text for field, text in row.items() if field != "fault" and text != constants.get(field)}
        what = row["fault"] != RAGGED and _clutter(own, layout, first=row["row"] == self._first_row)
        if what:
            self.passed[what] += 1
        return bool(what)

    def _grouped(self, cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """A pivot table names each group once, in its leftmost columns, and leaves the name blank on the rows below."""
        keys = sorted((field for field in _KEYS if field in layout.columns), key=layout.columns.__getitem__)
        for depth, field in enumerate(keys if "order" not in cells and self._mapper.kind in TIMED else ()):
            inner = keys[depth + 1 :]
            if not (inner and (cells[field].has_nulls() or field in self._groups)):
                break
            is_data = ~pl.any_horizontal(per_value(cells[each].cast(pl.String), _is_total, pl.Boolean) for each in keys)
            blank = is_data & pl.col(field).is_null() & pl.any_horizontal(pl.col(inner).is_not_null())
            named = cells.filter(is_data, pl.col(field).is_not_null()).select(keys[: depth + 1])
            count, subtotals = cells.select(blank.sum(), pl.col(field).filter(~is_data).count().alias("totals")).row(0)
            shown = subtotals >= max(2, named.height) or count >= max(2, named.height / 2)
            if field not in self._groups and not (shown and named.is_unique().all()):
                break
            above = pl.when(is_data).then(field).forward_fill().fill_null(pl.lit(self._groups.get(field)))
            self._groups[field] = cells.select(above.last()).item()
            self.filled[f"rows with no {field} that took their group's"] += count
            cells = cells.with_columns(pl.when(blank).then(above).otherwise(field).alias(field))
        return cells

    def _continued(self, cells: pl.DataFrame, profile: Profile) -> pl.DataFrame:
        """The later lines of an order get the fields that only its first line has."""
        bought = self._mapper.kind is Kind.PURCHASES
        when = [field for field in (["order"] if bought else ["time", "date"]) if field in cells]
        if not when or not (profile.continued or ("order" in cells and not bought)):
            return cells
        if not profile.per_order and not all(cells[field].has_nulls() for field in when):
            self._head = cells.tail(1)
            return cells
        carried = 0 if self._head is None else self._head.height
        cells = pl.concat([self._head, cells], how="diagonal") if self._head is not None else cells
        order = pl.col("order") if "order" in cells else pl.lit(None, pl.String)
        undated = pl.all_horizontal(pl.col(when).is_null())
        same_order = (order == order.forward_fill().shift()).fill_null(False)
        is_item = pl.col("quantity").is_not_null() if "quantity" in cells else pl.lit(True)
        if "sku" in cells:
            is_item &= ~per_value(cells["sku"], partial(matches, r"|@total.*|.*@total\W*"), pl.Boolean)
        follows = (is_item & undated & (order.is_null() | same_order)) | (same_order & bool(profile.per_order))
        starts = ~follows & (~undated | order.is_not_null())
        head = pl.when(starts).then(pl.int_range(pl.len())).forward_fill()
        fields = set(profile.per_order or (_OF_A_PURCHASE if bought else _OF_AN_ORDER)).intersection(cells.columns)
        count = cells.select((follows & undated & head.is_not_null()).sum()).item()
        self.filled["lines that took what they lack from their order's first line"] += count
        if (last := cells.filter(starts).tail(1)).height:
            self._head = last
        inherited = (pl.col(field).fill_null(pl.when(follows).then(pl.col(field).gather(head))) for field in fields)
        return cells.with_columns(inherited).slice(carried)
