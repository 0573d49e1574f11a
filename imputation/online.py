"""The online LSTM-GL-ReMF: all series of a shard advance one hour at a time, in one batched step.

The published model (Yang, Peng and Lin, 2021) factorises levels. This one factorises the changes that the ledger and
the seasonal profile leave unexplained; `filter.py` has the equations, and docs/imputation.md the reasons.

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

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from coldcast.domain.arrays import Array, Index
from coldcast.domain.errors import ColdcastError
from coldcast.imputation.columns import Columns, Groups, Selection, column
from coldcast.imputation.factorisation import factors
from coldcast.imputation.factorisation.refits import Refits
from coldcast.imputation.filter import Estimate, Filter, Hour, NetworkLike
from coldcast.imputation.network import Network
from coldcast.imputation.revision import Cells, Revisions, bend_gaps, close_gaps
from coldcast.imputation.ring import DECAY_HOURS, HOURS, MEASURED, STALE_HOURS, UNREAD, Ring, pack, reliability, unpack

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
    ring: Ring = column("history")
    filter: Filter = column("filter")
    at_anchor: Filter = column("at_anchor")  # for a series in a gap, the filter as its last reading left it
    loadings: Array = column("loadings", factors.MAX_RANK)


class Imputer:
    """Series are numbered in the order in which they are tracked, and hours from the epoch."""

    def __init__(self, network: NetworkLike | None = None) -> None:
        self._network = network or Network.load()
        self._refits, self._state = Refits(), _State.blank(0)
        self._hour = UNREAD // 2  # before any real hour, yet so long after UNREAD that unread series are stale
        self._week_start = 0

    @classmethod
    @contextmanager
    def joined(cls, imputers: Sequence[Self], *, hour: int) -> Iterator[Self]:
        """One imputer for the series of all, from the end of an hour. They then go on from where it has come to."""
        whole, parts = cls(imputers[0]._network), []
        for each in imputers:
            start = len(whole._refits.sku)
            whole.track(warehouses=each._refits.warehouses, skus=each._refits.skus)
            whole._refits.coordinates |= each._refits.coordinates
            parts.append(np.arange(start, len(whole._refits.sku)))
        for each, own in zip(imputers, parts, strict=True):
            each._catch_up(hour)
            whole._state.put(own, each._state)
        whole._hour, whole._week_start = hour, max(each._week_start for each in imputers)
        yield whole
        for each, own in zip(imputers, parts, strict=True):
            each._state, each._hour, each._week_start = whole._state.take(own), whole._hour, whole._week_start

    def track(self, *, warehouses: Sequence[str], skus: Sequence[str]) -> None:
        known, before = len(self._refits.sku), self._state
        self._refits.add(warehouses, skus)
        self._state = _State.blank(known + len(skus))
        self._state.put(slice(known), before)

    def place(self, coordinates: Mapping[str, tuple[float, float]]) -> None:
        """Every known warehouse's latitude and longitude. They count from each SKU's next refit."""
        self._refits.coordinates = dict(coordinates)

    @property
    def active(self) -> bool:
        """Whether the next hour has anything to fill. While it has not, hours with no reading may be skipped."""
        return bool((self._hour - self._state.ring.anchor < STALE_HOURS).any())

    def step(self, *, hour: int, hour_of_week: int, reading: Array, ordered: Array, received: Array) -> Step:
        """Close an hour. Arrays are (series,), with NaN for no reading. `hour_of_week` is local, from Monday."""
        state, ring = self._state, self._state.ring
        self._week_start = hour - hour_of_week
        self._catch_up(hour - 1)
        self._move_to(hour)
        active, read = hour - ring.anchor <= STALE_HOURS, np.flatnonzero(~np.isnan(reading))
        ring.flow[hour % HOURS] = (received - ordered) * active
        ring.measure(series=read, hour=hour, reading=reading[read])
        if len(due := np.flatnonzero(active & self._refits.due(hour))):
            state.loadings[:, np.isin(self._refits.sku, self._refits.sku[due])] = 0  # a stale site's would not match
            for series, loadings in self._refits.fits(ring, due, hour):
                state.loadings[: loadings.shape[-1], series] = np.moveaxis(loadings, -1, 0)
        estimate, cells = self._advance(state.filter, slice(None), hour)
        level, low, high = np.where(active, np.array([estimate.live, estimate.low, estimate.high], float), np.nan)
        return Step(level, low, high, Revisions.of(ring, cells))

    def correct(self, *, series: Index, hour: Index, reading: Array) -> Revisions:
        """Take readings for closed hours, at most STALE_HOURS back. All arrays are (readings,).

        A series whose newest reading changes goes back to its last one and runs those hours again, so a feed that is
        always late teaches the filter as much as one that is on time.
        """
        state, ring, batches = self._state, self._state.ring, []
        self._catch_up(int(hour.max(initial=self._hour)))
        anchor = ring.anchor[series]
        for at in np.unique(hour[hour <= anchor]).tolist():
            these = (hour == at) & (hour <= anchor)
            batches += bend_gaps(ring, series=series[these], hour=at, reading=reading[these], now=self._hour)
            ring.measure(series=series[these], hour=at, reading=reading[these])
        ring.measure(series=series, hour=hour, reading=reading)

        start = np.full(len(ring.anchor), self._hour + 1)
        newest = hour >= anchor
        np.minimum.at(start, series[newest], np.where(hour - anchor <= STALE_HOURS, anchor + 1, hour)[newest])
        again = np.flatnonzero(start <= self._hour)
        hours = np.arange(start.min(initial=self._hour + 1), self._hour + 1)
        row, which = np.nonzero((ring.weight[hours[:, None] % HOURS, again] > 0) & (hours[:, None] >= start[again]))
        state.filter.put(again, state.at_anchor.take(again))
        return Revisions.merged(ring, [*batches, (again[which], hours[row]), *self._rerun(again, start[again])])

    def restart(self, series: Index) -> None:
        """Forget the readings of these series and what was learnt from them, but not their flows."""
        blank = _State.blank(len(series))
        blank.ring.flow = self._state.ring.flow[:, series]
        self._state.put(series, blank)

    def estimates(self, series: Index, hours: range) -> Array:
        """(hours, series); NaN where an hour was measured or not filled."""
        ring, cells = self._state.ring, (np.array(hours)[:, None] % HOURS, series)
        filled = (ring.weight[cells] > 0) & (ring.weight[cells] < MEASURED) & (np.array(hours)[:, None] <= self._hour)
        return np.where(filled, ring.level[cells], np.nan)

    @property
    def hour(self) -> int:
        """The last that was run."""
        return self._hour

    @property
    def last_read(self) -> Index:
        """(series,); the hour of each one's last reading."""
        return self._state.ring.anchor

    def state(self, series: Selection = slice(None)) -> dict[str, np.ndarray]:
        """As it would be if only these series were tracked."""
        own = self._state.arrays()
        return self._stored() | {name: array[..., series].copy() for name, array in own.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from `state`, on a new imputer that tracks the same series. A refused state changes nothing."""
        if not np.array_equal(state.get("format", [_FORMAT]), [_FORMAT]):
            raise ColdcastError("The imputer's saved state is of another version of coldcast.")
        own = self._stored()
        for name in sorted({*own, *state}):
            found, wanted = (f"{of[name].dtype}{of[name].shape}" if name in of else "nothing" for of in (state, own))
            if found != wanted:
                raise ColdcastError(f"The imputer's saved state holds {found} as {name!r}, where {wanted} belongs.")
        self._hour, self._week_start = state["clock"].tolist()
        for name, array in own.items():
            array[:] = state[name]

    def patch(self, series: Index, state: Mapping[str, np.ndarray]) -> None:
        """Continue these series from a `state` of them alone, taken in the same hour."""
        for name, array in self._state.arrays().items():
            array[..., series] = state[name]

    def _stored(self) -> dict[str, np.ndarray]:
        return {"format": np.array([_FORMAT]), "clock": np.array([self._hour, self._week_start])} | self._state.arrays()

    def _catch_up(self, hour: int) -> None:
        """Pass over skipped hours. A series that a late reading has revived in the meantime must still run them."""
        if (first := self._hour + 1) <= hour:
            revived = np.flatnonzero(first - self._state.ring.anchor <= STALE_HOURS)
            self._move_to(min(hour, first + STALE_HOURS))
            self._rerun(revived, np.full(len(revived), first))
            self._move_to(hour)

    def _move_to(self, hour: int) -> None:
        self._state.ring.clear(np.arange(max(self._hour + 1, hour - HOURS + 1), hour + 1))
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
        """Run an hour that is in the rings: for all series the first time, or for some of them again."""
        state, ring, row = self._state, self._state.ring, hour % HOURS
        series, anchor = np.arange(len(ring.anchor))[selection], ring.anchor[selection]
        active, read = hour - anchor <= STALE_HOURS, ring.weight[row, selection] == MEASURED
        gap = np.where(active, hour - anchor, 1).astype(np.float32)
        if len(leaving := np.flatnonzero(~read & (anchor == hour - 1))):
            state.at_anchor.put(series[leaving], carried.take(leaving))
        groups = self._refits.groups if isinstance(selection, slice) else Groups(self._refits.sku[selection])
        observed, reading = (active & read).astype(np.float32), ring.level[row, series]

        def condition(innovation: Array, prior_mean: Array) -> tuple[Array, Array]:
            if not isinstance(selection, slice):
                return unpack(ring.innovation[row, series]), np.zeros_like(innovation)  # as it was the first time
            loadings = state.loadings[state.loadings.any(1)] * active
            return factors.condition(loadings, groups, innovation=innovation, prior=prior_mean, fraction=observed / gap)

        told = Hour(
            number=hour,
            weekday=(hour - self._week_start) // 24 % 7,
            groups=groups,
            active=active.astype(np.float32),
            observed=observed,
            gap=gap,
            last_reading=ring.level[anchor % HOURS, series],
            reading=reading,
            flow=ring.flow[row, selection],
            earlier=ring.earlier(selection, hour=hour, now=self._hour),
            condition=condition,
        )
        estimate = carried.advance(told, self._network)
        ring.level[row, selection] = np.where(read, reading, estimate.live * active)
        ring.weight[row, selection] = np.where(read, MEASURED, reliability(2 * gap) * active)
        ring.innovation[row, selection] = pack(estimate.innovation * active)
        ring.decay[:, hour % DECAY_HOURS, selection] = pack(estimate.decay)
        closed = np.flatnonzero(observed * (gap - 1))
        cells = close_gaps(ring, series=series[closed], hour=hour, miss=(reading - estimate.live)[closed])
        ring.anchor[series[read]] = hour
        if len(born := np.flatnonzero(read & ~active)):
            carried.put(born, Filter.blank(len(born)))
            carried.moments.extremes[..., born] = reading[born], -reading[born]
            state.loadings[:, series[born]] = 0
        return estimate, cells
