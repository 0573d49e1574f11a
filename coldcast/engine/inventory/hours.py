"""The recent closed hours of every series that has a stock reading: what was measured, and what was estimated."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.engine.inventory.readings import READING
from coldcast.imputation.online import STALE_HOURS, Revisions
from coldcast.imputation.strides import Filled
from coldcast.state.store import StateStore

_ROWS = 504  # a stored layout: hour h is part h % _ROWS
STRIDE = _ROWS - STALE_HOURS  # hours closed at one go; fewer do no harm, and more would reuse rows too soon
_BLANK: dict[str, np.number] = {
    "reading": np.float64("nan"),
    "moment": np.uint32(0),
    "revised": np.float32("nan"),
    "live": np.float32("nan"),
    "low": np.float32("nan"),
    "high": np.float32("nan"),
}


class Hours:
    """A ring of arrays (hours, columns). A row is reused once its hour can no longer change and has been taken."""

    def __init__(self, store: StateStore, columns: int) -> None:
        self._ring = {name: np.full((_ROWS, columns), blank) for name, blank in _BLANK.items()}
        self._changed = np.zeros((_ROWS, columns), bool)
        self._stored = store.map("hour", {name: np.full(0, blank) for name, blank in _BLANK.items()})
        restored = self._stored.mirror(lambda row: {name: values[row] for name, values in self._ring.items()})
        if len(restored) != _ROWS * bool(columns):
            raise ColdcastError(f"The stored state has {len(restored)} parts of hour, and this coldcast reads {_ROWS}.")
        for row, arrays in restored.items():
            for name, values in arrays.items():
                self._ring[name][row, : len(values)] = values

    @property
    def changed(self) -> bool:
        return bool(self._changed.any())

    def widen(self, added: int) -> None:
        self._stored.touch(*{*range(_ROWS)}.difference(self._stored))
        margin = ((0, 0), (0, added))
        for name, blank in _BLANK.items():
            self._ring[name] = np.pad(self._ring[name], margin, constant_values=blank)
        self._changed = np.pad(self._changed, margin)

    def narrow(self, kept: Mask) -> None:
        self._ring, self._changed = {name: each[:, kept] for name, each in self._ring.items()}, self._changed[:, kept]
        if not kept.any():
            self._stored.clear()

    def readings(self, hours: range, columns: Index) -> pl.DataFrame:
        """What was measured, as READING."""
        cells = np.array(hours)[:, None] % _ROWS, columns
        reading, moment = self._ring["reading"][cells], self._ring["moment"][cells]
        row, place = np.nonzero(read := ~np.isnan(reading))
        return pl.DataFrame([columns[place], hours.start + row, moment[read], reading[read]], READING.names()).cast(
            READING
        )

    def erase(self, readings: pl.DataFrame) -> None:
        hour, column = readings["hour"].to_numpy(), readings["column"].to_numpy()
        self._write(hour, column, reading=np.full(len(hour), np.nan), moment=np.zeros(len(hour), np.uint32))

    def estimate_anew(self, hours: range, columns: Index, estimates: Array) -> None:
        """`estimates` is (hours, columns), with NaN where there is none."""
        self._write(np.array(hours)[:, None], columns, revised=estimates)

    def open(self, hours: range, readings: pl.DataFrame) -> Array:
        """Give these hours their rows and their readings. Returns the readings as (hours, columns)."""
        rows = np.array(hours) % _ROWS
        for name, blank in _BLANK.items():
            self._ring[name][rows] = blank
        self._stored.touch(*rows.tolist())
        self.measure(readings)
        held: Array = self._ring["reading"][rows]
        return held

    def measure(self, readings: pl.DataFrame) -> pl.DataFrame:
        """Enter the readings that outrank what their hours hold. Returns those that change a value."""
        column, hour, moment, quantity = (values.to_numpy() for values in readings)
        held, held_at = (self._ring[name][hour % _ROWS, column] for name in ("reading", "moment"))
        wins = moment >= held_at
        self._write(hour[wins], column[wins], reading=quantity[wins], moment=moment[wins])
        return readings.filter(wins & (quantity != held))

    def fill(self, hours: range, filled: Filled) -> None:
        unread = np.isnan(self._ring["reading"][np.array(hours) % _ROWS])
        row, column = np.nonzero(unread & ~np.isnan(filled.estimates[0]))
        live, low, high = filled.estimates[:, row, column]
        self._write(hours.start + row, column, revised=live, live=live, low=low, high=high)
        self.revise(filled.revisions, closed=hours.start)

    def revise(self, revisions: Revisions, *, closed: int) -> None:
        if len(revisions.hour):
            hour, column = revisions.hour, revisions.series
            estimated = (hour > closed - STALE_HOURS) & ~np.isnan(self._ring["revised"][hour % _ROWS, column])
            self._write(hour[estimated], column[estimated], revised=revisions.quantity[estimated])

    def take_rows(self, hours: range, skus: Index) -> pl.DataFrame:
        """Changed cells of these hours, each with the other warehouses of its SKU. `skus` numbers the columns' SKUs."""
        changed = np.array(hours)[self._changed[np.array(hours) % _ROWS].any(1)]
        rows = changed % _ROWS
        ring = {name: values[rows] for name, values in self._ring.items()}
        measured = ~np.isnan(ring["reading"])
        wanted = _spread(self._changed[rows], skus) & (measured | ~np.isnan(ring["revised"]))
        self._changed[rows] = False
        place, column = np.nonzero(wanted)
        cells = {name: ring[name][wanted] for name in ("reading", "revised", "live", "low", "high")}
        return pl.DataFrame({"hour": changed[place], "column": column, **cells}, nan_to_null=True)

    def cells(self, hours: range, columns: Index) -> dict[str, Array]:
        """Each array as (columns, hours), all NaN for a column of -1."""
        rows, held = np.array(hours)[:, None] % _ROWS, columns >= 0
        cells: dict[str, Array] = {
            name: np.full((len(columns), len(hours)), np.nan) for name in ("reading", "revised", "low", "high")
        }
        for name, values in cells.items():
            values[held] = self._ring[name][rows, columns[held]].T
        return cells

    def last_read(self, hours: range, columns: Index) -> tuple[Index, Index]:
        """The hour and moment of each column's last reading in these hours. The hour is 0 if it has none."""
        hour, moment = np.zeros((2, len(columns)), int)
        waiting = np.flatnonzero(columns >= 0)
        for each in reversed(hours):
            if not len(waiting):
                break
            read = ~np.isnan(self._ring["reading"][each % _ROWS, columns[waiting]])
            found, waiting = waiting[read], waiting[~read]
            hour[found], moment[found] = each, self._ring["moment"][each % _ROWS, columns[found]]
        return hour, moment

    def _write(self, hour: int | Index, column: Index, **values: Array) -> None:
        row = hour % _ROWS
        for name, value in values.items():
            self._ring[name][row, column] = value
        self._changed[row, column] = True
        self._stored.touch(*np.unique(row).tolist())


def _spread(cells: Mask, skus: Index) -> Mask:
    by_sku = np.zeros((len(cells), skus.max(initial=0) + 1), bool)
    row, column = np.nonzero(cells)
    by_sku[row, skus[column]] = True
    return by_sku[:, skus]
