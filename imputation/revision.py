"""Revising imputed hours once a later reading shows how far off the estimates were."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.imputation.ring import DECAY_HOURS, HOURS, MEASURED, UNKNOWN, Ring, reliability, unpack

Cells = tuple[Index, Index]  # series and hours


@dataclass(frozen=True)
class Revisions:
    """New values for cells that were imputed. All arrays are (cells,)."""

    series: Index
    hour: Index
    quantity: Array

    @classmethod
    def of(cls, ring: Ring, cells: Cells) -> Self:
        series, hour = cells
        return cls(series, hour, ring.level[hour % HOURS, series].astype(float))

    @classmethod
    def merged(cls, ring: Ring, batches: list[Cells]) -> Self:
        """Each cell once, unless it has been measured since."""
        series, hour = np.unique(np.concatenate([np.zeros((2, 0), np.int64), *batches], 1), axis=1)
        imputed = ring.weight[hour % HOURS, series] != MEASURED
        return cls.of(ring, (series[imputed], hour[imputed]))


def log_kept(*, decay: Any, log_growth: Any) -> Any:
    """The log of the share of an hour's error that was there an hour before, when the gap has grown by that ratio.

    With a decay of 0 the error built up evenly. With -0.5 it was all there before, and with more than 0 it came now.
    Takes arrays of numpy or of torch.
    """
    return -(1 + 2 * decay) * log_growth


def close_gaps(ring: Ring, *, series: Index, hour: int, miss: Array) -> Cells:
    """Share each miss at `hour` back to the series' last reading: level += miss * exp(sum of `log_kept` since)."""
    length = hour - ring.anchor[series] - 1
    gap = np.repeat(np.arange(len(series)), length)
    first = (np.cumsum(length) - length)[gap]
    back = np.arange(len(gap)) - first + 1
    series, hours, since, miss = series[gap], hour - back, length[gap] + 1 - back, miss[gap]
    decay = unpack(ring.decay[(miss < 0).astype(int), (hours + 1) % DECAY_HOURS, series])
    # Sums of float16 are exact in float64, so other gaps leave no trace in the running total.
    kept = log_kept(decay=decay, log_growth=np.log1p(1 / since)).astype(np.float16).astype(float)
    total = np.cumsum(kept)
    share = np.exp(np.minimum(total - (total - kept)[first], 1))
    cells = hours % HOURS, series
    ring.level[cells] = np.maximum(ring.level[cells] + share * miss, 0)
    ring.weight[cells] = reliability(np.minimum(back, since))
    return series, hours


def bend_gaps(ring: Ring, *, series: Index, hour: int, reading: Array, now: int) -> list[Cells]:
    """For readings among hours that are already revised: taper each miss to the readings on either side."""
    miss = (np.maximum(reading, 0) - ring.level[hour % HOURS, series]) * (ring.weight[hour % HOURS, series] > 0)
    batches: list[Cells] = []
    for hours in (np.arange(hour - 1, now - HOURS, -1), np.arange(hour + 1, now + 1)):
        weight = ring.weight[hours[:, None] % HOURS, series]
        inside = np.logical_and.accumulate((weight != MEASURED) & (weight != UNKNOWN))
        away, which = np.nonzero(inside)
        share = 1 - (away + 1) / (inside.sum(0)[which] + 1)
        cells = hours[away] % HOURS, series[which]
        ring.level[cells] = np.maximum(ring.level[cells] + share * miss[which], 0)
        batches.append((series[which], hours[away]))
    return batches
