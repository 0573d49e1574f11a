"""The last four weeks of every series, in rings indexed by hour. Nothing else of the past is kept."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.imputation.columns import Columns, Selection, clip, column

STALE_HOURS = 14 * 24
DAYS = 28  # also twice the stale limit: the latest reading allowed may end the longest gap
HOURS = DAYS * 24 + 6  # the spare hours leave the oldest day in place for readings that are a little late
FADES = STALE_HOURS + 1
NEVER = -(2**40)

# `weight` says how far a cell's level can be relied on. Imputed cells lie between these two.
UNKNOWN, MEASURED = 0, 255
_PACKING_STEP = np.float32(1 / 25)
_HOURS_AGO = 24 * np.arange(1, DAYS + 1)


@dataclass(frozen=True, kw_only=True)
class Earlier:
    """One hour of the day on each earlier day. Arrays are (DAYS, series), yesterday first."""

    level: Array
    level_before: Array
    flow: Array
    weight: Array  # from 0 to 1


@dataclass(kw_only=True)
class History(Columns):
    level: Array = column(HOURS)  # the reading, or else the best estimate so far
    weight: Index = column(HOURS, dtype=np.uint8)
    flow: Array = column(HOURS)  # received less ordered, as reported
    # Packed. Of a measured cell, its standardised unexplained change; of an imputed one, the factors' estimate of that.
    surprise: Index = column(HOURS, dtype=np.int8)
    fade: Index = column(2, FADES, dtype=np.int8)  # packed; `Verdict.fade`, for the open gap
    anchor: Index = column(dtype=np.int64, fill=NEVER)  # the hour of the last reading that the filter has taken

    def clear(self, hours: Index) -> None:
        for ring in (self.level, self.weight, self.flow, self.surprise):
            ring[hours % HOURS] = 0

    def measure(self, *, series: Index, hour: Index | int, reading: Array) -> None:
        """A negative balance is stock promised beyond what there is: the shelf is empty."""
        self.level[hour % HOURS, series] = np.maximum(reading, 0)
        self.weight[hour % HOURS, series] = MEASURED

    def earlier(self, series: Selection, *, hour: int, now: int) -> Earlier:
        hours = hour - _HOURS_AGO
        rows = hours % HOURS if isinstance(series, slice) else hours[:, None] % HOURS
        not_overwritten = (hours - 1 > now - HOURS)[:, None]
        return Earlier(
            level=self.level[rows, series],
            level_before=self.level[rows - 1, series],
            flow=self.flow[rows, series],
            weight=self.weight[rows, series] * (not_overwritten / np.float32(MEASURED)),
        )


def reliability(hours_from_reading: Array | Index) -> Index:
    return (MEASURED / (1 + 0.25 * hours_from_reading)).astype(np.uint8)


def pack(values: Array) -> Index:
    """Values within ±5, as one byte each."""
    return np.rint(clip(values / _PACKING_STEP, -125, 125)).astype(np.int8)


def unpack(packed: Index) -> Array:
    return packed * _PACKING_STEP
