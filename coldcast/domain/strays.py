"""A few rows years from all others are slips of the pen, in files and in feeds alike."""

import polars as pl

FAR_DAYS = 550  # a seasonal item is back within a year, so a longer gap rounds to "years"
REASON = "time is years from those of all other rows"
_LONE_ONE_IN = 1000  # rows; more than that, far from the rest, are history
_FEW_DAYS, _FEW_DAYS_ONE_IN = 3, 10  # a system's default date fills many rows, but no more days than that


def lone_days(counts: pl.DataFrame) -> pl.Series:
    """`counts` has a row for each `day`, with its rows in `len`. An era is a run of days with no far gap in it."""
    apart = pl.col("day").cast(pl.Int32).diff() > FAR_DAYS
    eras = counts.sort("day").with_columns(era=apart.fill_null(False).cum_sum())
    size, total = pl.col("len").sum().over("era"), pl.col("len").sum()
    brief = (pl.len().over("era") <= _FEW_DAYS) & (size <= total // _FEW_DAYS_ONE_IN)
    return eras.filter(brief | (size <= (total // _LONE_ONE_IN).clip(1)), size < size.max())["day"]
