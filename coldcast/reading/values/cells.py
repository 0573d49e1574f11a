"""Cells as text. Polars reads the plain ones; the rest are read in Python, once per distinct value."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import polars as pl
from polars.datatypes import DataType, DataTypeClass

from coldcast.reading.limits import MAX_CODE_LENGTH

Dtype = DataType | DataTypeClass
remembered = lru_cache(maxsize=2**17)

_SHORT = 1_000  # cells
_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200e\u200f\ufeff"
NOTHING = r"|-+|—|\?|null|none|nil|nan|nat|n/?a|\\n|#n/a|00[-./]00[-./]0000|0000-00-00( 00:00:00)?"


def per_value(cells: pl.Series, read: Callable[[str], Any], dtype: Dtype) -> pl.Series:
    """`read` applied to every cell; a null is read as the empty text."""
    distinct = distinct_of(cells)
    texts = distinct.to_list()
    values = [read(text or "") for text in texts]
    if values == texts:
        return cells.cast(dtype)
    if len(set(values)) == 1:
        return filled(values[0], dtype, len(cells))
    return cells.replace_strict(distinct, pl.Series(values, dtype=dtype), return_dtype=dtype)


def distinct_of(cells: pl.Series) -> pl.Series:
    """Many columns hold one value throughout, which in a long one is ten times as quick to see as to hash."""
    return cells[:1] if len(cells) > _SHORT and cells.eq_missing(cells[:1]).all() else cells.unique()


def null_where(values: pl.Series, rows: pl.Series) -> pl.Series:
    return values.set(rows, None) if rows.any() else values


def filled(value: Any, dtype: Dtype, length: int) -> pl.Series:
    return pl.Series([value], dtype=dtype).new_from_index(0, length)


def bare(text: str) -> str:
    """Without the padding, or the ="…" that keeps a spreadsheet from dropping leading zeros."""
    text = text.strip(_SPACE)
    return text.lstrip(_SPACE + '="').rstrip(_SPACE + '"') if text.startswith('="') and text.endswith('"') else text


def folded(text: str) -> str:
    """As keywords are compared: whatever their case, width and padding."""
    return bare(unicodedata.normalize("NFKC", text)).casefold()


def unaccented(text: str) -> str:
    return text if text.isascii() else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def word(text: str | None) -> str:
    """As headings and a profile's patterns see a text."""
    return unaccented(" ".join(folded((text or "")[:MAX_CODE_LENGTH]).split()).removesuffix("."))


def written(cells: pl.Series) -> pl.Series:
    return ~per_value(cells.cast(pl.String), is_blank, pl.Boolean)


def is_blank(text: str) -> bool:
    return bool(re.fullmatch(NOTHING, folded(text)))
