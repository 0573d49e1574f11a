"""Closes a run of hours, for one imputer or for several as one.

An hour of a few series costs as much as one of hundreds, since its time goes into calls and not into arithmetic.
A SKU's results do not depend on the batch that it is in, so small imputers can share those calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.imputation.online import STALE_HOURS, Imputer, Revisions

_JOINED_SERIES, _JOINED_HOURS = 2_000, 24  # with more series or fewer hours, joining costs more than it saves


@dataclass(frozen=True)
class Filled:
    estimates: Array  # (live, low and high; hours; series); NaN where there is none
    revisions: Revisions  # in the order in which they were made


@dataclass(kw_only=True)
class Stride:
    """The arrays are (hours, series), with NaN for no reading."""

    imputer: Imputer
    hours: range
    hours_of_week: list[int]
    readings: Array
    ordered: Array
    received: Array
    filled: Filled | None = None

    @property
    def width(self) -> int:
        return int(self.readings.shape[1])

    @property
    def joinable(self) -> bool:
        return 0 < self.width <= _JOINED_SERIES and len(self.hours) >= _JOINED_HOURS

    def run(self) -> Filled:
        """Once; a later call gives the same."""
        if self.filled is None:
            self.filled = self._run()
        return self.filled

    def _run(self) -> Filled:
        estimates = np.full((3, *self.readings.shape), np.nan, np.float32)
        revised: list[tuple[Index, Index, Array]] = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        for row, hour in enumerate(self.hours):
            if self.imputer.active or not np.isnan(self.readings[row]).all():
                flows = {"ordered": self.ordered[row], "received": self.received[row]}
                step = self.imputer.step(
                    hour=hour, hour_of_week=self.hours_of_week[row], reading=self.readings[row], **flows
                )
                estimates[:, row] = step.live, step.low, step.high
                if len((cells := step.revisions).hour):
                    recent = cells.hour > hour - STALE_HOURS
                    revised.append((cells.series[recent], cells.hour[recent], cells.quantity[recent]))
        return Filled(estimates, Revisions(*map(np.concatenate, zip(*revised, strict=True))))


def run_together(strides: Sequence[Stride]) -> None:
    """They are of the same hours, and of different SKUs."""
    first, edges = strides[0], np.cumsum([0, *(each.width for each in strides)]).tolist()
    with Imputer.joined([each.imputer for each in strides], hour=first.hours.start - 1) as imputer:
        arrays = {
            name: np.hstack([getattr(each, name) for each in strides]) for name in ("readings", "ordered", "received")
        }
        filled = Stride(
            imputer=imputer, hours=first.hours, hours_of_week=first.hours_of_week, filled=None, **arrays
        ).run()
    for stride, start, stop in zip(strides, edges, edges[1:], strict=False):
        cells = filled.revisions
        own = (cells.series >= start) & (cells.series < stop)
        revisions = Revisions(cells.series[own] - start, cells.hour[own], cells.quantity[own])
        stride.filled = Filled(filled.estimates[..., start:stop], revisions)
