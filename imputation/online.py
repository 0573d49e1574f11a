"""The online imputer: all series of a shard advance one hour at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index

STALE_HOURS = 14 * 24
_RING = 2 * STALE_HOURS + 2
_NEVER = -(2**40)


@dataclass(frozen=True)
class Revisions:
    """New values for cells that were imputed. All arrays are (cells,)."""

    series: Index
    hour: Index
    quantity: Array


@dataclass(frozen=True)
class Step:
    """One hour's estimates, (series,), and the revisions of the gaps that it closed."""

    live: Array
    low: Array
    high: Array
    revisions: Revisions


class Imputer:
    """Follows the ledger from the last reading, and shares the next reading's miss back over the gap."""

    def __init__(self) -> None:
        self._hour = _NEVER
        self._level = np.zeros((_RING, 0), np.float32)
        self._measured = np.zeros((_RING, 0), bool)
        self._anchor = np.zeros(0, np.int64)

    def track(self, *, warehouses: Sequence[str], skus: Sequence[str]) -> None:
        self._level = np.pad(self._level, ((0, 0), (0, len(skus))), constant_values=np.nan)
        self._measured = np.pad(self._measured, ((0, 0), (0, len(skus))))
        self._anchor = np.pad(self._anchor, (0, len(skus)), constant_values=_NEVER)

    def place(self, coordinates: Mapping[str, tuple[float, float]]) -> None:
        self._coordinates = dict(coordinates)

    @property
    def active(self) -> bool:
        return bool((self._hour - self._anchor < STALE_HOURS).any())

    def step(self, *, hour: int, hour_of_week: int, reading: Array, ordered: Array, received: Array) -> Step:
        before = self._level[self._hour % _RING].astype(float)
        self._move_to(hour)
        fresh = hour - self._anchor <= STALE_HOURS
        live = np.where(fresh, np.maximum(before + received - ordered, 0), np.nan)
        self._level[hour % _RING] = live
        seen = ~np.isnan(reading)
        closed = np.flatnonzero(seen & (hour - self._anchor > 1))
        revisions = self.correct(series=closed, hour=np.full(len(closed), hour), reading=reading[closed])
        self._level[hour % _RING, seen] = reading[seen]
        self._measured[hour % _RING] = seen
        self._anchor[seen] = hour
        width = 0.1 * live * np.sqrt(np.minimum(hour - self._anchor, STALE_HOURS))
        return Step(live, np.maximum(live - width, 0), live + width, revisions)

    def correct(self, *, series: Index, hour: Index, reading: Array) -> Revisions:
        cells: dict[tuple[int, int], float] = {}
        for one, at, value in zip(series.tolist(), hour.tolist(), reading.tolist(), strict=True):
            self._move_to(max(at, self._hour))
            level, measured = self._level[:, one], self._measured[:, one]
            miss = value - level[at % _RING]
            for way in (-1, 1):
                end = at + way
                while end <= self._hour and not measured[end % _RING] and not np.isnan(level[end % _RING] + miss):
                    end += way
                for cell in range(at + way, end, way):
                    share = 1 if end > self._hour else (end - cell) / (end - at)
                    cells[one, cell] = level[cell % _RING] = max(level[cell % _RING] + share * miss, 0)
            level[at % _RING], measured[at % _RING] = value, True
            cells.pop((one, at), None)
            if at > self._anchor[one]:
                self._anchor[one] = at
                if np.isnan(miss):
                    level[self._hour % _RING] = value
        index = np.array(list(cells), np.int64).reshape(-1, 2)
        return Revisions(index[:, 0], index[:, 1], np.array(list(cells.values()), float))

    def state(self) -> dict[str, np.ndarray]:
        arrays = {"level": self._level, "measured": self._measured, "anchor": self._anchor}
        return {"hour": np.array([self._hour]), **{name: array.copy() for name, array in arrays.items()}}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._hour = int(state["hour"][0])
        self._level, self._measured, self._anchor = (state[name].copy() for name in ("level", "measured", "anchor"))

    def _move_to(self, hour: int) -> None:
        rows = np.arange(max(self._hour + 1, hour - _RING + 1), hour + 1) % _RING
        self._level[rows], self._measured[rows], self._hour = np.nan, False, hour
