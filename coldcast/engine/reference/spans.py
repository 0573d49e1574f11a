"""Plans that hold from a first to a last day, for the series that they name."""

from itertools import product

import numpy as np
import polars as pl

from coldcast.domain.arrays import Mask

_SCOPES = ("warehouse", "sku", "category")
_MATCH = pl.Schema({"first": pl.Int32, "stop": pl.Int32, "place": pl.UInt32})


def matched(plans: pl.DataFrame, series: pl.DataFrame, days: range) -> pl.DataFrame:
    """The plans that touch these days, once for each `place` in `series` that they name. A blank names all.

    `first` and `stop` count from the first of the days, and lie within them.
    """
    if plans.is_empty():
        return plans.hstack(_MATCH.to_frame())
    start, end = (pl.col(name).cast(pl.Int32) - days.start for name in ("start", "end"))
    plans = plans.with_columns(first=start.clip(0), stop=(end + 1).fill_null(len(days)).clip(None, len(days)))
    plans, scopes = plans.filter(pl.col("first") < pl.col("stop")), [name for name in _SCOPES if name in plans]
    found = [plans.clear().with_columns(place=pl.lit(None, pl.UInt32))]
    for given in product((True, False), repeat=len(scopes)) if plans.height else ():
        own = plans.filter(pl.col(name).is_not_null() == each for name, each in zip(scopes, given, strict=True))
        on = [name for name, each in zip(scopes, given, strict=True) if each]
        if own.height:
            places = series.with_row_index("place").select("place", *on)
            found.append(own.join(places, on=on) if on else own.join(places, how="cross"))
    return pl.concat(found)


def covered(plans: pl.DataFrame, series: pl.DataFrame, days: range) -> Mask:
    """(series, days); whether any of the plans holds."""
    found, steps = matched(plans, series, days), np.zeros((series.height, len(days) + 1), np.int32)
    if found.is_empty():
        return np.zeros((series.height, len(days)), bool)
    for name, step in (("first", 1), ("stop", -1)):
        np.add.at(steps, (found["place"].to_numpy(), found[name].to_numpy()), step)
    return steps[:, :-1].cumsum(axis=1) > 0
