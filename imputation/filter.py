"""One hour of the filter: estimate every series as if it were missing, then learn from those that were read.

plain = last reading + ledger + clock + sum over the gap of S w.x      (ledger.py, precedents.py, factors.py)
live  = plain + S * sum of hints, each weighed by the LSTM             (cues.py, network.py)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, Groups, clip, column, soften
from coldcast.imputation.cues import Plain, cues
from coldcast.imputation.habits import SCORED, Habits
from coldcast.imputation.history import DAYS, Earlier
from coldcast.imputation.ledger import Ledger
from coldcast.imputation.network import UNITS, Verdict
from coldcast.imputation.precedents import ALIKE_IN_SKU, DAY_TYPE, Precedents

Judge = Callable[[Plain, Array, Array], Verdict[Array]]  # a `Network`
_OUTSIDE = 0.1  # the share of readings that an interval should miss


@dataclass(frozen=True, kw_only=True)
class Hour:
    """What the filter is told. Arrays are (series,)."""

    number: int
    weekday: int
    groups: Groups
    live: Array  # 1 for a series that had a reading within the stale limit
    seen: Array  # 1 for a live series that was read in this hour
    gap: Array  # hours since the last reading
    last_reading: Array
    reading: Array
    flow: Array
    earlier: Earlier
    # From all surprises and the network's hunches, to what the other sites imply and the variance that it explains.
    share: Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, kw_only=True)
class Estimate:
    live: Array
    low: Array
    high: Array
    fade: Array  # (2, series)
    surprise: Array  # where a series was not read, what the factors expect it was


@dataclass(kw_only=True)
class Filter(Columns):
    """All that a series carries from one hour to the next."""

    ledger: Ledger
    precedents: Precedents
    habits: Habits
    common: Array = column(2)
    memory: Array = column(2, UNITS)
    hunch: Array = column()
    stretch: Array = column()  # the log of the factor that keeps the interval at 90%

    def advance(self, hour: Hour, network: Judge) -> Estimate:
        ledger, habits, last, gap, seen = self.ledger, self.habits, hour.last_reading, hour.gap, hour.seen
        top = habits.bounds()[1]
        pooled = np.concatenate([self.precedents.distance, *habits.record])
        pooled = hour.groups.means(pooled, hour.live)
        # The floor keeps stock that has never moved from dividing by zero.
        variance, misfit = habits.variances + np.square(1e-4 * np.maximum(top, last) + 1e-5)
        unit = np.sqrt(variance)
        ledger.book(hour.flow)
        usual = self.precedents.recall(
            hour.earlier,
            flow=ledger.believed(hour.earlier.flow),
            ledger=last + ledger.booked,
            limit=2 * top,
            unit=unit,
            weekday=hour.weekday,
            sku_distance=pooled[:DAYS],
        )

        views = usual.move + usual.pull[DAY_TYPE] * usual.offset
        expected = 0.5 * (views[DAY_TYPE] + views[ALIKE_IN_SKU])
        ledger.stop_at_zero(last + np.maximum(expected, 0))
        doubt = 0.1 + 0.9 / (1 + usual.days[DAY_TYPE])
        scale = np.sqrt((1 - doubt) * usual.variance[DAY_TYPE] + doubt * misfit * gap + np.square(ledger.unfilled))
        hour_scale = np.sqrt((1 - doubt) * usual.hour_variance + doubt * misfit)
        move = seen * (hour.reading - last - ledger.booked)
        surprise = seen * soften((move - expected) / scale, 5)
        shared, explained = hour.share(surprise, self.hunch)
        self.common[1] *= 0.7
        self.common += shared * hour_scale

        plain = Plain(
            level=last + ledger.booked + expected + self.common[0],
            last_reading=last,
            gap=gap,
            expected=expected,
            common=self.common,
            shared=shared,
            explained=explained,
            unit=unit,
            scale=scale,
            hour_scale=hour_scale,
            # Until a series has shown how it moves, its size is the only guide to how far it might.
            reach=scale + 0.2 * np.sqrt(gap) * (last + np.abs(ledger.booked)) / np.square(1 + habits.readings),
        )
        shown = cues(plain, usual, ledger, habits, pooled[DAYS:].reshape(2, SCORED, -1))
        verdict = network(plain, shown, self.memory)
        live = np.maximum(verdict.level, 0)
        above, below = plain.reach * np.exp(np.minimum(verdict.log_width, 10) + self.stretch)
        low, high = np.maximum(live - below, 0), live + above

        outside = ((hour.reading < low) | (hour.reading > high)).astype(np.float32)
        self.stretch = clip(self.stretch + 0.02 * seen * (outside - _OUTSIDE), -0.2, 1.5)
        self.hunch = verdict.hunch
        self.common *= 1 - seen
        top = habits.see_level(hour=hour.number, reading=hour.reading, last_reading=last, seen=seen)
        ledger.settle(move=move, seen=seen)
        # A wild reading or flow teaches nothing about how the series moves.
        sane = seen * (np.abs(move) <= 2 * top)
        move *= sane
        self.precedents.settle(move=move, scale=np.sqrt(0.5 * (scale * scale + misfit * gap)), usual=usual, seen=seen)
        miss, offset = move - expected, usual.offset[DAY_TYPE] + usual.move[DAY_TYPE] - move
        habits.learn(seen=sane, gap=gap, move=move, miss=miss, surprise=surprise, offset=offset, hints=shown)
        return Estimate(live=live, low=low, high=high, fade=verdict.fade, surprise=np.where(seen, surprise, shared))
