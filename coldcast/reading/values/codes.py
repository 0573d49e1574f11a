"""Codes, ids, names and units."""

import re
import unicodedata

import polars as pl

from coldcast.domain import units
from coldcast.reading.limits import MAX_CODE_LENGTH
from coldcast.reading.values.cells import NOTHING, bare, folded, is_blank, per_value, remembered

_DESTROYED = r"\d([.,]\d+)?e\+\d\d|#(n/a|(ref|value|num|null|div/0)!|name\?)"
_ODD_ID = rf"^((?i-u:{NOTHING}|{_DESTROYED})$|=|[!-~]*[^!-~])"


def code(text: str, pattern: str | None = None) -> str | None:
    """A code stays text: 00420 is not 420, and NA is a code. Null if it is empty, the empty text if it is faulty."""
    if pattern and (match := re.match(pattern, bare(text[:1000]))):
        text = match[1] or text
    return "" if len(text) > 2 * MAX_CODE_LENGTH else _code(text)


@remembered
def _code(text: str) -> str | None:
    return "" if fault(text) else unicodedata.normalize("NFC", bare(text)) or None


def fault(text: str) -> str:
    if len(bare(text)) > MAX_CODE_LENGTH:
        return f"is longer than {MAX_CODE_LENGTH} characters"
    return "was destroyed by a spreadsheet; export the column as text" if re.fullmatch(_DESTROYED, folded(text)) else ""


def line_ids(cells: pl.Series) -> pl.Series:
    """As `code`, but a placeholder or a destroyed id is blanked, since it would make one line of many."""
    odd = cells.str.contains(_ODD_ID) | (cells.str.len_bytes() > MAX_CODE_LENGTH)
    if not odd.any():
        return cells
    return cells.clone().scatter(odd.arg_true(), per_value(cells.filter(odd), _line_id, pl.String))


def label(text: str) -> str | None:
    return " ".join(unicodedata.normalize("NFC", text)[: MAX_CODE_LENGTH * 5].split()) or None


def unit(text: str) -> str | None:
    return None if is_blank(text) else units.canonical(bare(text)[:MAX_CODE_LENGTH])


def _line_id(text: str) -> str | None:
    return None if is_blank(text) or re.fullmatch(_DESTROYED, folded(text)) else code(text)
