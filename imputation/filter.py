"""One hour of the filter: estimate every series as if it were missing, then learn from those that were read.

base       = last reading + ledger + seasonal + sum over the gap of S w.x    (ledger.py, seasonal.py, factorisation/)
live       = base + S * sum of candidates, each weighed by the LSTM          (features.py, network.py)
innovation = (reading - last reading - ledger - seasonal) / S
S^2        = the profile's variance, shrunk toward gap * the running variance of its misses, + unfilled^2
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import Columns, Groups, column, soften
from coldcast.imputation.features import BaseEstimate, features
from coldcast.imputation.ledger import Ledger
from coldcast.imputation.moments import REGRESSED, RunningMoments
from coldcast.imputation.network import UNITS, Output
from coldcast.imputation.ring import DAYS, EarlierDays
from coldcast.imputation.seasonal import ALIKE_IN_SKU, DAY_TYPE, SeasonalProfile

NetworkLike = Callable[[BaseEstimate, Array, Array], Output[Array]]  # a `Network`
_MISS_RATE = 0.1  # the share of readings that an interval should miss
_INFLATION_STEP = 0.02  # log inflation += step * (missed - _MISS_RATE), which is at rest when that share is missed
_COMMON_DECAY = 0.7  # an hour, so the factors' recent part spans about three


@dataclass(frozen=True, kw_only=True)
class Hour:
    """What the filter is told. Arrays are (series,)."""

    number: int
    weekday: int
    groups: Groups
    active: Array  # 1 for a series that had a reading within the stale limit
    observed: Array  # 1 for an active series that was read in this hour
    gap: Array  # hours since the last reading
    last_reading: Array
    reading: Array
    flow: Array
    earlier: EarlierDays
    # From all innovations and prior means, to what the other sites imply and the variance that it explains.
    condition: Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, kw_only=True)
class Estimate:
    live: Array
    low: Array
    high: Array
    decay: Array  # (2, series)
    innovation: Array  # where a series was not read, what the factors expect it was


@dataclass(kw_only=True)
class Filter(Columns):
    """All that a series carries from one hour to the next."""

    ledger: Ledger = column("ledger")
    profile: SeasonalProfile = column("precedents")
    moments: RunningMoments = column("habits")
    common: Array = column("common", 2)
    lstm_state: Array = column("memory", 2, UNITS)
    prior_mean: Array = column("hunch")
    log_inflation: Array = column("stretch")  # of the interval, to keep it at 90%

    def advance(self, hour: Hour, network: NetworkLike) -> Estimate:
        ledger, moments, last, gap, observed = self.ledger, self.moments, hour.last_reading, hour.gap, hour.observed
        top = moments.bounds()[1]
        pooled = hour.groups.means(np.concatenate([self.profile.distance, *moments.regression]), hour.active)
        # The floor keeps stock that has never moved from dividing by zero.
        variance, misfit = moments.variances + np.square(1e-4 * np.maximum(top, last) + 1e-5)
        unit = np.sqrt(variance)
        ledger.book(hour.flow)
        earlier = replace(hour.earlier, flow=ledger.believed(hour.earlier.flow))
        booked = last + ledger.booked
        usual = self.profile.advance(
            earlier, ledger=booked, limit=2 * top, unit=unit, weekday=hour.weekday, sku_distance=pooled[:DAYS]
        )

        views = usual.move + usual.reversion[DAY_TYPE] * usual.offset
        seasonal = 0.5 * (views[DAY_TYPE] + views[ALIKE_IN_SKU])
        ledger.stop_at_zero(last + np.maximum(seasonal, 0))
        shrink = 0.1 + 0.9 / (1 + usual.days[DAY_TYPE])
        scale = np.sqrt((1 - shrink) * usual.variance[DAY_TYPE] + shrink * misfit * gap + np.square(ledger.unfilled))
        hour_scale = np.sqrt((1 - shrink) * usual.hour_variance + shrink * misfit)
        move = observed * (hour.reading - last - ledger.booked)
        innovation = observed * soften((move - seasonal) / scale, 5)
        implied, explained = hour.condition(innovation, self.prior_mean)
        self.common[1] *= _COMMON_DECAY
        self.common += implied * hour_scale

        base = BaseEstimate(
            level=last + ledger.booked + seasonal + self.common[0],
            last_reading=last,
            gap=gap,
            seasonal=seasonal,
            common=self.common,
            implied=implied,
            explained=explained,
            unit=unit,
            scale=scale,
            hour_scale=hour_scale,
            # Until a series has shown how it moves, its size is the only guide to how far it might.
            width_scale=scale + 0.2 * np.sqrt(gap) * (last + np.abs(ledger.booked)) / np.square(1 + moments.readings),
        )
        inputs = features(base, usual, ledger, moments, pooled[DAYS:].reshape(2, REGRESSED, -1))
        output = network(base, inputs, self.lstm_state)
        live = np.maximum(output.level, 0)
        above, below = base.width_scale * np.exp(np.minimum(output.log_width, 10) + self.log_inflation)
        low, high = np.maximum(live - below, 0), live + above

        missed = ((hour.reading < low) | (hour.reading > high)).astype(np.float32)
        self.log_inflation = (self.log_inflation + _INFLATION_STEP * observed * (missed - _MISS_RATE)).clip(-0.2, 1.5)
        self.prior_mean = output.prior_mean
        self.common *= 1 - observed
        top = moments.update_range(hour=hour.number, reading=hour.reading, last_reading=last, observed=observed)
        ledger.update(move=move, observed=observed)
        inlier = observed * (np.abs(move) <= 2 * top)  # an outlier teaches nothing about how the series moves
        move *= inlier
        blended = np.sqrt(0.5 * (scale * scale + misfit * gap))
        self.profile.update(move=move, scale=blended, weight=usual.weight, observed=observed)
        errors, offset = [move, move - seasonal, innovation], usual.offset[DAY_TYPE] + usual.move[DAY_TYPE] - move
        moments.update(observed=inlier, gap=gap, errors=errors, offset=offset, candidates=inputs)
        innovation = np.where(observed, innovation, implied)
        return Estimate(live=live, low=low, high=high, decay=output.decay, innovation=innovation)
