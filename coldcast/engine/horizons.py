"""A forecast as a table: a row for each series and horizon."""

from typing import Literal

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array
from coldcast.domain.outputs import OUTPUTS, QUANTILES
from coldcast.models.history import Forecast

_STEPS = {"forecasts": ("week", 7), "days": ("day", 1)}  # each table's column of dates, and the days between them


def by_horizon(
    table: Literal["forecasts", "days"], items: pl.DataFrame, found: Forecast, *, origin: int, model: str, **more: Array
) -> pl.DataFrame:
    """`origin` is a day. Any `more` columns are (items, horizons), like the mean."""
    (name, step), schema, count = _STEPS[table], OUTPUTS[table].schema, found.mean.shape[1]
    horizon = np.tile(np.arange(1, count + 1), items.height)
    values = np.dstack([found.mean, found.quantiles, *more.values()]).reshape(len(horizon), -1).astype(float).round(4)
    columns = {"origin": origin, "horizon": horizon, name: origin + step * horizon, "model": model}
    columns |= dict(zip(["mean", *QUANTILES, *more], values.T, strict=True))
    rows = items[np.arange(items.height).repeat(count)].hstack(pl.DataFrame(columns))
    return rows.select(schema.names()).cast(schema)
