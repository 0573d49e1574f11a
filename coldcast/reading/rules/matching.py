"""Which rows a profile's rules hold for."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import and_, or_

import polars as pl

from coldcast.reading.options import Meaning
from coldcast.reading.profile import RULES, Section, matches
from coldcast.reading.values.cells import distinct_of, filled, is_blank, word

LABELS = ("kind", "status")


class Matcher:
    """Tries patterns on the distinct values of a column, which it finds once for all rules."""

    def __init__(self, cells: pl.DataFrame, rules: Section, said: Mapping[str, Meaning]) -> None:
        """What the user `said` that a kind or status means outranks every rule."""
        self._cells, self._rules, self._said = cells, rules, said
        self._none = filled(False, pl.Boolean, cells.height)
        self._distinct: dict[str, list[str | None]] = {}

    def rows(self, rule: str) -> pl.Series:
        own = getattr(self._rules, rule)
        tests = [{field: self._fitting(field, pattern, rule) for field, pattern in test.items()} for test in own]
        for field in LABELS if self._said else ():
            tests.append({field: [text for text in self._texts(field) if self._said.get(word(text)) == rule]})
        masks = ([self._among(*pair) for pair in test.items()] for test in tests if all(test.values()))
        return reduce(or_, (reduce(and_, each, ~self._none) for each in masks), self._none)

    def unknown(self) -> Iterator[tuple[str, pl.Series]]:
        """The rows whose kind or status no rule knows. Naming the values to take leaves none of that field unknown."""
        for field in sorted(set(LABELS).intersection(self._cells.columns).difference(*self._rules.take)):
            patterns = [test[field] for rule in RULES for test in getattr(self._rules, rule) if field in test]
            texts = [text for text in self._texts(field) if not is_blank(text or "") and word(text) not in self._said]
            if texts := [text for text in texts if not any(matches(each, word(text)) for each in patterns)]:
                yield field, self._among(field, texts)

    def _fitting(self, field: str, pattern: str, rule: str) -> list[str | None]:
        said = self._said if field in LABELS else {}
        taken = {text: rule == "take" and meaning is not Meaning.SKIP for text, meaning in said.items()}
        return [text for text in self._texts(field) if taken.get(word(text), matches(pattern, word(text)))]

    def _texts(self, field: str) -> list[str | None]:
        """A column that is not there is blank."""
        if field not in self._cells:
            return [None]
        if field not in self._distinct:
            self._distinct[field] = distinct_of(self._cells[field].cast(pl.String)).to_list()
        return self._distinct[field]

    def _among(self, field: str, texts: list[str | None]) -> pl.Series:
        if len(texts) == len(self._texts(field)):
            return ~self._none
        return self._cells[field].cast(pl.String).is_in(pl.Series(texts, dtype=pl.String).implode(), nulls_equal=True)
