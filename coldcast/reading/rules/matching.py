"""Which rows a profile's rule holds for."""

import re
from functools import partial, reduce
from operator import and_, or_

import polars as pl

from coldcast.reading.profile import Rule
from coldcast.reading.values.cells import filled, folded, per_value


def matching(rule: Rule, cells: pl.DataFrame) -> pl.Series:
    """The rows for which the rule holds. A column that is not there is blank."""
    held = filled(False, pl.Boolean, cells.height)
    tests = []
    for test in rule:
        if all(field in cells or _matches(pattern, "") for field, pattern in test.items()):
            present = [field for field in test if field in cells]
            masks = [
                per_value(cells[field].cast(pl.String), partial(_matches, test[field]), pl.Boolean) for field in present
            ]
            tests.append(reduce(and_, masks, ~held))
    return reduce(or_, tests, held)


def _matches(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, folded(text[:200]).removesuffix("."), re.IGNORECASE))
