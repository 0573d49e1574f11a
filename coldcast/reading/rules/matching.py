"""Which rows a profile's rules hold for."""

import re
from functools import reduce
from operator import and_, or_

import polars as pl

from coldcast.reading.profile import Rule
from coldcast.reading.values.cells import distinct_of, filled, folded


class Matcher:
    """Tries patterns on the distinct values of a column, which it finds once for all rules."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self._cells = cells
        self._distinct: dict[str, list[str | None]] = {}

    def rows(self, rule: Rule) -> pl.Series:
        none = filled(False, pl.Boolean, self._cells.height)
        tests = []
        for test in rule:
            fitting = {field: self._fitting(field, pattern) for field, pattern in test.items()}
            if all(fitting.values()):
                masks = (self._among(field, texts) for field, texts in fitting.items() if field in self._cells)
                tests.append(reduce(and_, masks, ~none))
        return reduce(or_, tests, none)

    def _fitting(self, field: str, pattern: str) -> list[str | None]:
        """A column that is not there is blank."""
        if field not in self._distinct:
            self._distinct[field] = distinct_of(self._texts(field)).to_list() if field in self._cells else [None]
        return [text for text in self._distinct[field] if _matches(pattern, text or "")]

    def _among(self, field: str, texts: list[str | None]) -> pl.Series:
        return self._texts(field).is_in(pl.Series(texts, dtype=pl.String).implode(), nulls_equal=True)

    def _texts(self, field: str) -> pl.Series:
        return self._cells[field].cast(pl.String)


def _matches(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, folded(text[:200]).removesuffix("."), re.IGNORECASE))
