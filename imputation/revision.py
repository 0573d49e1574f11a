"""Revising imputed hours once a later reading shows how far off the estimates were."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.imputation.history import FADES, HOURS, MEASURED, UNKNOWN, History, reliability, unpack

Cells = tuple[Index, Index]  # series and hours


@dataclass(frozen=True)
class Revisions:
    """New values for cells that were imputed. All arrays are (cells,)."""

    series: Index
    hour: Index
    quantity: Array

    @classmethod
    def of(cls, history: History, cells: Cells) -> Self:
        series, hour = cells
        return cls(series, hour, history.level[hour % HOURS, series].astype(float))

    @classmethod
    def merged(cls, history: History, batches: list[Cells]) -> Self:
        """Each cell once, unless it has been measured since."""
        series, hour = np.unique(np.concatenate([np.zeros((2, 0), np.int64), *batches], 1), axis=1)
        imputed = history.weight[hour % HOURS, series] != MEASURED
        return cls.of(history, (series[imputed], hour[imputed]))


def log_kept(*, fade: Any, log_growth: Any) -> Any:
    """The log of the share of an hour's error that was there an hour before, when the gap has grown by that ratio.

    With a fade of 0 the error built up evenly. With -0.5 it was all there before, and with more than 0 it came now.
    Takes arrays of numpy or of torch.
    """
    return -(1 + 2 * fade) * log_growth


def close_gaps(history: History, *, series: Index, hour: int, miss: Array) -> Cells:
    """Share each miss at `hour` back to the series' last reading."""
    length = hour - history.anchor[series] - 1
    gap = np.repeat(np.arange(len(series)), length)
    first = (np.cumsum(length) - length)[gap]
    back = np.arange(len(gap)) - first + 1
    series, hours, since, miss = series[gap], hour - back, length[gap] + 1 - back, miss[gap]
    fade = unpack(history.fade[(miss < 0).astype(int), (hours + 1) % FADES, series])
    # Sums of float16 are exact in float64, so other gaps leave no trace in the running total.
    kept = log_kept(fade=fade, log_growth=np.log1p(1 / since)).astype(np.float16).astype(float)
    total = np.cumsum(kept)
    share = np.exp(np.minimum(total - (total - kept)[first], 1))
    cells = hours % HOURS, series
    history.level[cells] = np.maximum(history.level[cells] + share * miss, 0)
    history.weight[cells] = reliability(np.minimum(back, since))
    return series, hours


def bend_gaps(history: History, *, series: Index, hour: int, reading: Array, now: int) -> list[Cells]:
    """For readings among hours that are already revised: taper each miss to the readings on either side."""
    miss = (np.maximum(reading, 0) - history.level[hour % HOURS, series]) * (history.weight[hour % HOURS, series] > 0)
    batches: list[Cells] = []
    for hours in (np.arange(hour - 1, now - HOURS, -1), np.arange(hour + 1, now + 1)):
        weight = history.weight[hours[:, None] % HOURS, series]
        inside = np.logical_and.accumulate((weight != MEASURED) & (weight != UNKNOWN))
        away, which = np.nonzero(inside)
        share = 1 - (away + 1) / (inside.sum(0)[which] + 1)
        cells = hours[away] % HOURS, series[which]
        history.level[cells] = np.maximum(history.level[cells] + share * miss[which], 0)
        batches.append((series[which], hours[away]))
    return batches
