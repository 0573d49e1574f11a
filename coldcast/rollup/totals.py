"""Forecasts added up by warehouse and category.

Means add up. Items move together, so for a sum of items with standard deviations s and a common correlation r,

    variance = (1 - r) * sum(s ** 2) + r * sum(s) ** 2

and r is that of the group's own past errors: those of the mean of four weeks, so many weeks ahead. The quantiles are a
gamma distribution's with that mean and variance.
"""

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import gammaincinv

from coldcast.domain.arrays import Array
from coldcast.domain.time import monday_of
from coldcast.planning.ratio import ratio

PAST_WEEKS = 70  # a year of errors at every horizon
LEVELS = {"q10": 0.1, "q50": 0.5, "q90": 0.9}
TOTALS = pl.Schema(
    {"warehouse": pl.String, "category": pl.String, "week": pl.Date}
    | dict.fromkeys(("mean", *LEVELS, "value"), pl.Float64)
)
_Q10_TO_Q90 = 2.563  # in standard deviations
_USUAL_WEEKS = 4
_PRIOR_CORRELATION, _PRIOR_WEEKS = 0.2, 4  # stand in for a short history


def totals(items: pl.DataFrame, *, mean: Array, low: Array, high: Array, past: Array, first_week: int) -> pl.DataFrame:
    """The forecasts are (items, horizons), and `past` demand is (items, weeks), NaN where unknown.

    An empty warehouse or category means all. `value` is at selling prices, and unknown if an item that sells has none.
    """
    if not mean.size:
        return TOTALS.to_frame()
    rows, everything = items.select("warehouse", "category").with_row_index("item"), pl.lit(None, pl.String)
    grouped = (rows.drop_nulls("category"), rows.with_columns(category=everything))
    members = pl.concat([*grouped, *(each.with_columns(warehouse=everything) for each in grouped)])
    groups = members.group_by("warehouse", "category").agg("item").sort("warehouse", "category")
    sizes = groups["item"].list.len().to_numpy()
    add = csr_array((np.ones(sizes.sum()), groups["item"].explode(), np.r_[0, sizes.cumsum()]), (len(sizes), len(mean)))

    total, deviation, horizons = add @ mean, (high - low) / _Q10_TO_Q90, mean.shape[1]
    correlation = np.column_stack([_correlation(add, past, horizon) for horizon in range(1, horizons + 1)])
    variance = (1 - correlation) * (add @ deviation**2) + correlation * (add @ deviation) ** 2
    shape = ratio(total**2, variance)
    spread = {
        name: np.where(shape > 0, gammaincinv(shape.clip(1e-9), level) * ratio(variance, total), total)
        for name, level in LEVELS.items()
    }
    value = add @ np.where(mean > 0, mean * items["unit_price"].to_numpy()[:, None], 0)
    columns = {name: each.ravel().round(4) for name, each in {"mean": total, **spread, "value": value.round(2)}.items()}
    weeks = np.tile(monday_of(first_week + np.arange(horizons)), len(sizes))
    named = groups.drop("item")[np.arange(len(sizes)).repeat(horizons)]
    return named.hstack(pl.DataFrame({"week": weeks, **columns}, nan_to_null=True)).cast(TOTALS)


def _correlation(add: csr_array, past: Array, horizon: int) -> Array:
    """(groups,); the formula above, solved for r with the errors' mean squares."""
    scored = max(past.shape[1] - _USUAL_WEEKS - horizon + 1, 0)
    usual = sum(past[:, first : first + scored] for first in range(_USUAL_WEEKS)) / _USUAL_WEEKS
    errors = np.nan_to_num(past[:, past.shape[1] - scored :] - usual)
    squares = (errors**2).sum(axis=1)
    apart, together = add @ squares, (add @ np.sqrt(squares)) ** 2
    found = ratio(((add @ errors) ** 2).sum(axis=1) - apart, together - apart).clip(0, 1)
    shrunk: Array = (scored * found + _PRIOR_WEEKS * _PRIOR_CORRELATION) / (scored + _PRIOR_WEEKS)
    return shrunk
