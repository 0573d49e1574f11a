"""The simulated cold rooms: a buyer's order-up-to rule, and lots that leave in order of expiry.

Arrays are (series,) and count portions, unless a comment says otherwise.
"""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.simulator.market import LINE_SHAPE

_BRUISED = 0.015  # the share of stock that each morning's check throws out


class Depot:
    def __init__(self, rng: np.random.Generator, series: pl.DataFrame, *, expected: Array, tightness: float) -> None:
        """`expected` is the buyer's idea of order lines, (days, series), reaching past the last day played."""
        self._rng, self._tightness = rng, tightness
        self._size = (series["line_size"] * series["portions"]).to_numpy()
        self._case = (series["case_size"] * series["portions"]).to_numpy()
        self._life, self._lead = series["shelf_life_days"].to_numpy(), series["lead_time_days"].to_numpy()
        self._interval = np.maximum(self._life // 3, 1)  # days between orders
        self._phase = rng.integers(0, self._interval)
        self._each = np.arange(len(series))
        self._lines_before = np.pad(expected.cumsum(axis=0), ((1, 0), (0, 0)))
        self._due = np.zeros(expected.shape, np.int64)  # (days, series)
        self._lots = np.zeros((len(series), self._life.max() + 2), np.int64)  # (series, days until expiry)
        self._lots[self._each, self._life] = self._whole_cases(self._target(0, self._lead + self._phase))

    @property
    def stock(self) -> Index:
        return np.asarray(self._lots.sum(axis=1))

    def open_purchases(self, day: int) -> pl.DataFrame:
        """The `series`, `day` and `portions` of what is due from this day on."""
        ahead, series = np.nonzero(self._due[day:])
        return pl.DataFrame({"series": series, "day": day + ahead, "portions": self._due[day + ahead, series]})

    def cull(self) -> Index:
        """Throw out bruised goods, which nobody records."""
        bruised = self._rng.binomial(self.stock, _BRUISED)
        self.take(bruised)
        return bruised

    def restock(self, day: int, wanted: Index) -> tuple[Index, Index]:
        """Place the day's purchase and take in its delivery. Returns what came, and its days until expiry."""
        on_order = self._due[day : day + self._lead.max()].sum(axis=0)
        purchase = self._whole_cases(self._target(day, self._lead + self._interval) - self.stock - on_order)
        self._due[day + self._lead, self._each] = purchase * (day % self._interval == self._phase)
        # A buyer with slack hears of a rush in time to top up at the wholesale market.
        alert = self._rng.random(len(wanted)) < (1 - self._tightness) ** 4
        delivered = self._due[day] + alert * self._whole_cases(wanted + 1 - self.stock - self._due[day])
        keeps = self._life + self._rng.integers(-1, 2, len(wanted))
        self._lots[self._each, keeps] += delivered
        return delivered, keeps

    def take(self, portions: Index) -> None:
        left = np.maximum(self._lots.cumsum(axis=1) - portions[:, None], 0)
        self._lots = np.diff(left, axis=1, prepend=0)

    def expire(self) -> Index:
        """End the day: throw out the lots whose last day it was, which nobody records either."""
        expired = self._lots[:, 0]
        self._lots = np.pad(self._lots[:, 1:], ((0, 0), (0, 1)))
        return expired

    def _target(self, day: int, cover_days: Index) -> Array:
        """Order up to size * (lines + z * their standard deviation) over the days, where z = 2.5 - 4 * tightness."""
        lines = self._lines_before[day + cover_days, self._each] - self._lines_before[day]
        spread = np.sqrt(lines * (1 + 1 / LINE_SHAPE) + (0.1 * lines) ** 2)
        return np.asarray(self._size * (lines + (2.5 - 4 * self._tightness) * spread))

    def _whole_cases(self, portions: Array | Index) -> Index:
        return np.asarray(self._case * np.ceil(np.maximum(portions, 0) / self._case), np.int64)
