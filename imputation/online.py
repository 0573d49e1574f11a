"""The online LSTM-GL-ReMF: all series of a shard advance one hour at a time, in one batched step.

The published model (Yang, Peng and Lin, 2021) factorises levels. This one factorises the changes that the ledger and
the clock leave unexplained; `filter.py` has the equations, and docs/imputation.md the reasons.

A SKU's results depend on its own readings, flows and coordinates alone: not on the other SKUs here, the order of the
series, series that have no reading yet, or the hours stepped while it had none.

>>> imputer = Imputer()
>>> imputer.track(warehouses=["north"], skus=["durian"])
>>> def step(hour, reading, ordered):
...     flows = {"ordered": np.array([ordered]), "received": np.zeros(1)}
...     return imputer.step(hour=hour, hour_of_week=hour, reading=np.array([reading]), **flows)
>>> _ = step(8, reading=30.0, ordered=0.0)
>>> step(9, reading=np.nan, ordered=4.0).live.round(1)
array([26.])
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.domain.errors import ColdcastError
from coldcast.imputation import factors
from coldcast.imputation.columns import Columns, Groups, Selection, column
from coldcast.imputation.filter import Estimate, Filter, Hour, Judge
from coldcast.imputation.history import FADES, HOURS, MEASURED, NEVER, STALE_HOURS, History, pack, reliability, unpack
from coldcast.imputation.network import Network
from coldcast.imputation.revision import Cells, Revisions, bend_gaps, close_gaps
from coldcast.imputation.sites import Sites

__all__ = ["STALE_HOURS", "Imputer", "Revisions", "Step"]

_FORMAT = 1


@dataclass(frozen=True)
class Step:
    """One hour's estimates and their 90% interval, (series,), and the revisions of the gaps that it closed.

    They are NaN for a series that is stale or was never read.
    """

    live: Array
    low: Array
    high: Array
    revisions: Revisions


@dataclass(kw_only=True)
class _State(Columns):
    history: History
    filter: Filter
    at_anchor: Filter  # for a series in a gap, the filter as its last reading left it
    loadings: Array = column(factors.MAX_RANK)


class Imputer:
    """Series are numbered in the order in which they are tracked, and hours from the epoch."""

    def __init__(self, network: Judge | None = None) -> None:
        self._network = network or Network.load()
        self._sites, self._state = Sites(), _State.blank(0)
        self._hour = NEVER // 2  # before any real hour, yet so long after NEVER that unread series are stale
        self._week_start = 0

    def track(self, *, warehouses: Sequence[str], skus: Sequence[str]) -> None:
        known, before = len(self._sites.sku), self._state
        self._sites.add(warehouses, skus)
        self._state = _State.blank(known + len(skus))
        self._state.put(slice(known), before)

    def place(self, coordinates: Mapping[str, tuple[float, float]]) -> None:
        """Every known warehouse's latitude and longitude. They count from each SKU's next refit."""
        self._sites.coordinates = dict(coordinates)

    @property
    def active(self) -> bool:
        """Whether the next hour has anything to fill. While it has not, hours with no reading may be skipped."""
        return bool((self._hour - self._state.history.anchor < STALE_HOURS).any())

    def step(self, *, hour: int, hour_of_week: int, reading: Array, ordered: Array, received: Array) -> Step:
        """Close an hour. Arrays are (series,), with NaN for no reading. `hour_of_week` is local, from Monday."""
        state, history = self._state, self._state.history
        self._week_start = hour - hour_of_week
        self._catch_up(hour - 1)
        self._move_to(hour)
        live, read = hour - history.anchor <= STALE_HOURS, np.flatnonzero(~np.isnan(reading))
        history.flow[hour % HOURS] = (received - ordered) * live
        history.measure(series=read, hour=hour, reading=reading[read])
        if len(due := np.flatnonzero(live & self._sites.due(hour))):
            state.loadings[:, np.isin(self._sites.sku, self._sites.sku[due])] = 0  # a stale site's would not match
            for series, loadings in self._sites.fits(history, due, hour):
                state.loadings[: loadings.shape[-1], series] = np.moveaxis(loadings, -1, 0)
        estimate, cells = self._advance(state.filter, slice(None), hour)
        level, low, high = np.where(live, np.array([estimate.live, estimate.low, estimate.high], float), np.nan)
        return Step(level, low, high, Revisions.of(history, cells))

    def correct(self, *, series: Index, hour: Index, reading: Array) -> Revisions:
        """Take readings for closed hours, at most STALE_HOURS back. All arrays are (readings,).

        A series whose newest reading changes goes back to its last one and runs those hours again, so a feed that is
        always late teaches the filter as much as one that is on time.
        """
        state, history, batches = self._state, self._state.history, []
        self._catch_up(int(hour.max(initial=self._hour)))
        anchor = history.anchor[series]
        for at in np.unique(hour[hour <= anchor]).tolist():
            these = (hour == at) & (hour <= anchor)
            batches += bend_gaps(history, series=series[these], hour=at, reading=reading[these], now=self._hour)
            history.measure(series=series[these], hour=at, reading=reading[these])
        history.measure(series=series, hour=hour, reading=reading)

        start = np.full(len(history.anchor), self._hour + 1)
        newest = hour >= anchor
        np.minimum.at(start, series[newest], np.where(hour - anchor <= STALE_HOURS, anchor + 1, hour)[newest])
        again = np.flatnonzero(start <= self._hour)
        hours = np.arange(start.min(initial=self._hour + 1), self._hour + 1)
        row, which = np.nonzero((history.weight[hours[:, None] % HOURS, again] > 0) & (hours[:, None] >= start[again]))
        state.filter.put(again, state.at_anchor.take(again))
        return Revisions.merged(history, [*batches, (again[which], hours[row]), *self._rerun(again, start[again])])

    def state(self) -> dict[str, np.ndarray]:
        arrays = {name: array.copy() for name, array in self._state.arrays().items()}
        return {"format": np.array([_FORMAT]), "clock": np.array([self._hour, self._week_start]), **arrays}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `state`, on a new imputer that tracks the same series."""
        if "format" not in state or state["format"][0] != _FORMAT:
            raise ColdcastError("The imputer's saved state is of another version of coldcast.")
        self._hour, self._week_start = state["clock"].tolist()
        for name, array in self._state.arrays().items():
            array[:] = state[name]

    def _catch_up(self, hour: int) -> None:
        """Pass over skipped hours. A series that a late reading has revived in the meantime must still run them."""
        if (first := self._hour + 1) <= hour:
            revived = np.flatnonzero(first - self._state.history.anchor <= STALE_HOURS)
            self._move_to(min(hour, first + STALE_HOURS))
            self._rerun(revived, np.full(len(revived), first))
            self._move_to(hour)

    def _move_to(self, hour: int) -> None:
        self._state.history.clear(np.arange(max(self._hour + 1, hour - HOURS + 1), hour + 1))
        self._hour = hour

    def _rerun(self, series: Index, start: Index) -> list[Cells]:
        batches = []
        for hour in range(start.min(initial=self._hour + 1), self._hour + 1):
            these = series[start <= hour]
            carried = self._state.filter.take(these)
            batches.append(self._advance(carried, these, hour)[1])
            self._state.filter.put(these, carried)
        return batches

    def _advance(self, carried: Filter, selection: Selection, hour: int) -> tuple[Estimate, Cells]:
        """Run an hour that is in the history: for all series the first time, or for some of them again."""
        state, history, row = self._state, self._state.history, hour % HOURS
        series, anchor = np.arange(len(history.anchor))[selection], history.anchor[selection]
        live, read = hour - anchor <= STALE_HOURS, history.weight[row, selection] == MEASURED
        gap = np.where(live, hour - anchor, 1).astype(np.float32)
        if len(leaving := np.flatnonzero(~read & (anchor == hour - 1))):
            state.at_anchor.put(series[leaving], carried.take(leaving))
        groups = self._sites.groups if isinstance(selection, slice) else Groups(self._sites.sku[selection])
        seen, reading = (live & read).astype(np.float32), history.level[row, series]

        def share(surprise: Array, hunch: Array) -> tuple[Array, Array]:
            if not isinstance(selection, slice):
                return unpack(history.surprise[row, series]), np.zeros_like(surprise)  # as it was the first time
            loadings = state.loadings[state.loadings.any(1)] * live
            return factors.share(loadings=loadings, surprise=surprise, hunch=hunch, heard=seen / gap, groups=groups)

        told = Hour(
            number=hour,
            weekday=(hour - self._week_start) // 24 % 7,
            groups=groups,
            live=live.astype(np.float32),
            seen=seen,
            gap=gap,
            last_reading=history.level[anchor % HOURS, series],
            reading=reading,
            flow=history.flow[row, selection],
            earlier=history.earlier(selection, hour=hour, now=self._hour),
            share=share,
        )
        estimate = carried.advance(told, self._network)
        history.level[row, selection] = np.where(read, reading, estimate.live * live)
        history.weight[row, selection] = np.where(read, MEASURED, reliability(2 * gap) * live)
        history.surprise[row, selection] = pack(estimate.surprise * live)
        history.fade[:, hour % FADES, selection] = pack(estimate.fade)
        closed = np.flatnonzero(seen * (gap - 1))
        cells = close_gaps(history, series=series[closed], hour=hour, miss=(reading - estimate.live)[closed])
        history.anchor[series[read]] = hour
        if len(born := np.flatnonzero(read & ~live)):
            carried.put(born, Filter.blank(len(born)))
            carried.habits.extremes[..., born] = reading[born], -reading[born]
            state.loadings[:, series[born]] = 0
        return estimate, cells
