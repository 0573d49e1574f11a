"""Numbers as people write them. Only 1,250 and 1.250 have two readings, and the rest of the column must decide."""

import re
from typing import NamedTuple

import polars as pl

from coldcast.domain import units
from coldcast.domain.errors import ColdcastError
from coldcast.reading.options import DecimalMark
from coldcast.reading.values.cells import folded, null_where, per_value, remembered
from coldcast.reading.values.spellings import duration

# Ends a number that its file holds as a number: it then has one reading, and says nothing of the texts beside it.
EXACT = "e0"

_LONGEST = 64  # characters of a number, which bounds the cache
_SHARES = ("%", "折")
_MONEY = r"[$€£¥元]|usd|eur|gbp|cny|rmb|chf"
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?(?:{_MONEY})? ?(?P<inner>-)?(?P<digits>[\d.,' ]*\d[.,]?)"
    r"(?P<power>e[+-]?\d{1,3})?"
    rf" ?(?P<trailing>-)? ?(?:{_MONEY}|(?P<unit>[^\W\d]+|%)\.?)?(?(open)\))"
)
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?")
_TWO_WAYS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_SWAP_MARKS = str.maketrans(".,", ",.")
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")


class _Parses(NamedTuple):
    point: float | None = None
    comma: float | None = None
    unit: str | None = None


class Numbers:
    """Reads one column. With `learn` it takes the mark from the values so far, and `decide` has the last word."""

    def __init__(self, mark: DecimalMark | None, *, learn: bool, point_is_usual: bool) -> None:
        self.mark = mark
        self.clues: set[DecimalMark] = set()
        self._takes_units = learn
        self._learning = learn and not mark
        self._point_is_usual = point_is_usual
        self._doubts: set[str] = set()
        self._has_whole = False
        self._used: set[DecimalMark] = set()

    def read(self, cells: pl.Series) -> pl.Series:
        values = cells.cast(pl.Float64, strict=False)
        if cells.dtype != pl.String:
            return values
        if self._learning:
            self._learn(cells, values)
        if self.mark is DecimalMark.COMMA:
            swapped = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            values = null_where(swapped, cells.str.contains(".", literal=True))
        elif not (self.mark or self._point_is_usual):
            values = null_where(values, cells.str.contains(".", literal=True))
        if values.null_count() == cells.null_count():
            return values
        odd = values.is_null() & cells.is_not_null()
        return values.scatter(odd.arg_true(), per_value(cells.filter(odd), self._value, pl.Float64))

    def read_days(self, cells: pl.Series, units: pl.Series | None) -> pl.Series:
        """From "3 weeks", or from a number and the unit in another column. A number alone is in days."""
        unit = cells.cast(pl.String).str.extract(r"\d(\D+)$")
        values = self.read(cells.str.strip_suffix(unit.fill_null("")) if cells.dtype == pl.String else cells)
        unit = unit if units is None else null_where(unit, unit.str.strip_chars() == "").fill_null(units)
        return values * per_value(unit, duration, pl.Float64)

    def why(self, text: str) -> str:
        point, comma, unit = _parses(text[:_LONGEST])
        if (point is None and comma is None) or unit in _SHARES:
            return "is not a number"
        if unit and not self._takes_units:
            return "has a unit written beside it"
        return f"does not fit --decimal {self.mark}" if self.mark else "has two readings; give --decimal point or comma"

    def decide(self, neighbours: set[DecimalMark], *, needed_as: str | None) -> bool:
        """Fix the mark, with the file's other columns as further evidence. True if the column must be read again."""
        if not self._learning:
            return False
        self._learning = False
        clues = self.clues or neighbours
        self.mark = next(iter(clues)) if len(clues) == 1 else None
        if len(self.clues) > 1:
            self._point_is_usual = False
            return True
        # No program writes 1.250 beside 900 unless the point groups thousands.
        padded = self._has_whole and any(text.endswith("0") for text in self._doubts)
        self._point_is_usual &= not padded
        doubts = sorted(text for text in self._doubts if self._value(text) is None)
        if doubts and needed_as:
            raise ColdcastError(
                f"the {needed_as} holds {doubts[0]!r}, which could have decimals or thousands; "
                "give --decimal point or --decimal comma"
            )
        return bool(doubts) or bool(self._used - {self.mark or DecimalMark.POINT})

    def _learn(self, cells: pl.Series, values: pl.Series) -> None:
        if DecimalMark.COMMA in self.clues:  # only a point can say anything new
            cells, values = (each.filter(cells.str.contains(".", literal=True)) for each in (cells, values))
        texts = cells.filter(values.is_null()).unique().drop_nulls().to_list() if values.has_nulls() else []
        if DecimalMark.POINT not in self.clues:
            plain = cells.filter(values.is_not_null()).unique()
            two_ways = plain.str.contains(_TWO_WAYS)
            self._has_whole |= plain.str.contains(r"^-?[1-9]\d*$").any()
            texts += plain.filter(two_ways).to_list()
            texts += plain.filter(~two_ways & plain.str.contains(r"\.\d+$")).head(1).to_list()
        for text in texts:
            point, comma, _ = _parses(text[:_LONGEST])
            if (point is None) != (comma is None):
                self.clues.add(DecimalMark.POINT if comma is None else DecimalMark.COMMA)
            elif point != comma:
                self._doubts.add(text)
        self.mark = DecimalMark.COMMA if self.clues == {DecimalMark.COMMA} else DecimalMark.POINT
        if self._doubts:
            self._used.add(self.mark)

    def _value(self, text: str) -> float | None:
        point, comma, unit = _parses(text[:_LONGEST])
        if unit and (not self._takes_units or unit in _SHARES):
            return None
        if self.mark:
            return point if self.mark is DecimalMark.POINT else comma
        if point is None or comma is None:
            return comma if point is None else point
        return point if point == comma or (self._point_is_usual and "." in text) else None


def unit_of(cells: pl.DataFrame) -> pl.DataFrame:
    """With the units that stand beside the quantities in `unit`."""
    quantity = cells["quantity"]
    if quantity.dtype != pl.String or not quantity.str.contains(r"[^\d ]\.? *$").any():
        return cells
    found = per_value(quantity, lambda text: _parses(text[:_LONGEST]).unit, pl.String)
    return cells.with_columns(unit=found.fill_null(cells["unit"]) if "unit" in cells else found)


def whole(cells: pl.Series) -> pl.Series:
    texts = cells.str.strip_chars().str.strip_suffix(".0") if cells.dtype == pl.String else cells
    return texts.cast(pl.Int64, strict=False)


def degrees(text: str) -> float | None:
    """No coordinate has thousands, so a comma is a point."""
    return _parses(text[:_LONGEST].replace(",", ".").removesuffix("°")).point


def share(text: str) -> float | None:
    """A discount from 0 to 1, written as 0.2, 20, 20% or 8折. No discount has thousands, so a comma is a point."""
    value, _, unit = _parses(text[:_LONGEST].replace(",", "."))
    if value is not None and unit == "折":
        return round(1 - value / (10 if value < 10 else 100), 6)
    return value / 100 if value and (unit == "%" or value > 1) else value


@remembered
def _parses(text: str) -> _Parses:
    """Callers cut the text at `_LONGEST`; what was cut is no number."""
    match = _SHAPE.fullmatch(folded(text).translate(_PLAIN_SIGNS))
    unit = match and units.canonical(match["unit"])
    if not match or len(text) == _LONGEST or not (unit in (None, *_SHARES) or units.is_known(unit)):
        return _Parses()
    digits = re.sub(r"(?<=\d)[ '](?=\d{3}(\D|$))", "", match["digits"].strip())
    minus = match["open"] or match["sign"] == "-" or match["inner"] or match["trailing"]

    def read(digits: str) -> float | None:
        if not _WITH_POINT.fullmatch(digits) or (match["power"] and "," in digits):
            return None
        return float(f"{'-' if minus else ''}{digits.replace(',', '')}{match['power'] or ''}")

    point, comma = read(digits), read(digits.translate(_SWAP_MARKS))
    if match["power"]:
        point = comma = comma if point is None else point
    return _Parses(point, comma, unit)
