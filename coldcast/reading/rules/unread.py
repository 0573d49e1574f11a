"""Columns that are not read, though they may say which rows count, or where."""

import shlex
from collections.abc import Iterator

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.inputs import TIMED
from coldcast.reading.layout import ColumnMapper, Layout
from coldcast.reading.profile import holds, load, matches

_LENGTHS = ("shelf_life_days", "lead_time_days")
_DISTINCT = 2000  # values of a column; one that has more holds no statuses or sites
_SHARED = 1.5  # rows for each time and item, from which on a column that tells them apart is a site
_DENSE, _EVEN = 0.6, 0.9  # of times, items and sites: those that have rows, and of them those with equally many


def check(unread: pl.DataFrame, events: pl.DataFrame, layout: Layout, mapper: ColumnMapper) -> None:
    """Only the rows that count as they stand are looked at."""
    if not layout.unread:
        return
    keys = ["time", "sku"] if mapper.kind in TIMED else []
    out = [pl.col(field).fill_null(False) for field in ("cancelled", "blocked") if field in events]
    rows = events.remove(pl.any_horizontal(False, *out, *(pl.col("quantity") < 0 for _ in keys[:1])))
    rows = rows.select("row", *keys).join(unread, "row")
    values = {place: rows[f"unread {place}"].drop_nulls().unique().sort() for place in layout.unread}
    few = {place: texts for place, texts in values.items() if len(texts) <= _DISTINCT}
    doubts = [*_labels(few, layout, mapper)]
    if keys and "warehouse" not in {*layout.columns, *mapper.named, *mapper.constants}:
        doubts += _sites(few, rows, layout)
    for place, field, text in doubts[:1]:
        name = layout.names[place].strip()
        options = f"--column {shlex.quote(f'{field}={name}')} to read it, or --ignore {shlex.quote(name)}"
        raise ColdcastError(f"the column {name!r} holds {text[:60]!r} and is not read; give {options}")


def _labels(few: dict[int, pl.Series], layout: Layout, mapper: ColumnMapper) -> Iterator[tuple[int, str, str]]:
    rules = load(layout.profile).rules(mapper.kind)
    against = [each for test in (*rules.cancel, *rules.skip, *rules.reverse, *rules.block) for each in test.items()]
    against += [(field.replace("days", "unit"), "@long") for field in _LENGTHS if field in layout.columns]
    against.sort(key=lambda test: test[0] in layout.columns)  # the advice is for a field that has no column yet
    for place, texts in few.items():
        name, tests = layout.names[place], [each for each in against if each[0] != "cancelled"]
        if holds("@flag", name) and rules.cancel:
            tests = [("cancelled", "@ticked")]
        elif holds("@label", name) and rules.count and not layout.columns.keys() & {"status", "kind"}:
            tests.append(("status", f"(?!({'|'.join(each for test in rules.count for each in test.values())})$).+"))
        yield from ((place, field, text) for field, pattern in tests for text in texts if matches(pattern, text))


def _sites(few: dict[int, pl.Series], rows: pl.DataFrame, layout: Layout) -> Iterator[tuple[int, str, str]]:
    """By the heading, or because the table has the same few totals for each time, item and value of the column."""
    for place, texts in ((place, texts) for place, texts in few.items() if len(texts) > 1):
        column, site = f"unread {place}", bool(holds("@place", layout.names[place]))
        if not (site or "order" in layout.columns or texts.str.contains(r"\d[.,]\d").any()):
            sizes = rows.group_by("time", "sku", column).len()["len"]
            shared, days = rows.n_unique(["time", "sku"]), rows.n_unique(["time", column])
            even = (sizes == sizes.median()).sum() >= _EVEN * len(sizes) >= _EVEN * _DENSE * len(texts) * shared
            site = (even or sizes.max() == 1) and len(sizes) >= _SHARED * shared and days >= _SHARED * len(texts)
        if site:
            yield place, "warehouse", texts[0]
