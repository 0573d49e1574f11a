"""The last four weeks of every series, in ring buffers indexed by hour. Nothing else of the past is kept."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.imputation.columns import Columns, Selection, column

# Checkpoints hold the rings as they are, so every constant here is part of the stored format.
STALE_HOURS = 14 * 24
DAYS = 28  # also twice the stale limit: the latest reading allowed may end the longest gap
HOURS = DAYS * 24 + 6  # the spare hours leave the oldest day in place for readings that are a little late
DECAY_HOURS = STALE_HOURS + 1
UNREAD = -(2**40)  # the anchor of a series that has had no reading
UNKNOWN, MEASURED = 0, 255  # `weight`: how far a level can be relied on. Imputed cells lie between these two
_PACKING_STEP = np.float32(1 / 25)


@dataclass(frozen=True, kw_only=True)
class EarlierDays:
    """One hour of the day on each earlier day. Arrays are (DAYS, series), yesterday first."""

    level: Array
    level_before: Array
    flow: Array
    weight: Array  # from 0 to 1


@dataclass(kw_only=True)
class Ring(Columns):
    level: Array = column("level", HOURS)  # the reading, or else the best estimate so far
    weight: Index = column("weight", HOURS, dtype=np.uint8)
    flow: Array = column("flow", HOURS)  # received less ordered, as reported
    # Packed. Of a measured cell, its innovation; of an imputed one, the factors' estimate of that.
    innovation: Index = column("surprise", HOURS, dtype=np.int8)
    decay: Index = column("fade", 2, DECAY_HOURS, dtype=np.int8)  # packed; `Output.decay`, for the open gap
    anchor: Index = column("anchor", dtype=np.int64, fill=UNREAD)  # the hour of the filter's last reading

    def clear(self, hours: Index) -> None:
        for array in (self.level, self.weight, self.flow, self.innovation):
            array[hours % HOURS] = 0

    def measure(self, *, series: Index, hour: Index | int, reading: Array) -> None:
        """A negative balance is stock promised beyond what there is: the shelf is empty."""
        self.level[hour % HOURS, series] = np.maximum(reading, 0)
        self.weight[hour % HOURS, series] = MEASURED

    def earlier(self, series: Selection, *, hour: int, now: int) -> EarlierDays:
        hours = hour - 24 * np.arange(1, DAYS + 1)
        rows = hours % HOURS if isinstance(series, slice) else hours[:, None] % HOURS
        not_overwritten = (hours - 1 > now - HOURS)[:, None]
        return EarlierDays(
            level=self.level[rows, series],
            level_before=self.level[rows - 1, series],
            flow=self.flow[rows, series],
            weight=self.weight[rows, series] * (not_overwritten / np.float32(MEASURED)),
        )


def reliability(hours_from_reading: Array | Index) -> Index:
    return (MEASURED / (1 + 0.25 * hours_from_reading)).astype(np.uint8)


def pack(values: Array) -> Index:
    """Values within ±5, as one byte each."""
    packed: Index = np.rint((values / _PACKING_STEP).clip(-125, 125)).astype(np.int8)
    return packed


def unpack(packed: Index) -> Array:
    return packed * _PACKING_STEP
