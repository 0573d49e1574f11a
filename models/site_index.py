"""What a site's items have in common: one series, of how busy each day was. A tuned model carries it to the shards.

The networks read its earlier years and its weekdays as they read a series' own. It is far less noisy than any item,
and it tells a new item some of what the seasons and holidays did to the others.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models.cleaning import without_bulk
from coldcast.models.history import History

_MOST = 12  # times its own mean that one series may add to a day


@dataclass(frozen=True)
class SiteIndex:
    first_day: int  # an ordinal
    values: Array  # (days,); about 1 on a usual day, and NaN where nothing is known
    breadth: float  # the effective number of series in it

    @classmethod
    def of(cls, history: History) -> Self:
        """sum(w y) / sum(w m) over the open series, where m is a series' mean on or off promotion, and w = mean^-0.6.

        So a large item counts for more than a small one, but not in proportion. Weekly totals give even days.
        """
        history = without_bulk(history.select(slice(None), history.weeks))[0]
        series = len(history.sku)
        even = np.where(history.closed[:, : history.weeks], np.nan, history.demand[..., None] / 7).reshape(series, -1)
        days = np.where(np.isnan(history.days).reshape(series, -1), even, history.daily())
        seen, days = ~np.isnan(days), np.nan_to_num(days)
        on = history.promoted.reshape(series, -1)[:, : history.day]

        def mean(where: Mask, prior: Array | float) -> Array:
            return np.asarray(((days * where).sum(axis=1) + prior) / (where.sum(axis=1) + 1))

        usual = mean(seen, 0) + 1e-9
        expected = np.where(on, mean(seen & on, usual)[:, None], mean(seen & ~on, usual)[:, None]) * seen
        weights = usual**-0.6 * (usual > 1e-8)
        total, shares = weights @ expected, weights * usual * seen.sum(axis=1)
        values = weights @ np.minimum(days, _MOST * expected) / np.where(total > 0, total, np.nan)
        breadth = shares.sum() ** 2 / ((shares**2).sum() + 1e-30)
        return cls(history.first_week.toordinal(), values.astype(np.float32), float(np.float32(breadth)))

    def over(self, history: History) -> Array:
        """(days,): on the history's days that are over, and so never on a later one."""
        at = history.first_week.toordinal() - self.first_day + np.arange(history.day)
        return np.where((at >= 0) & (at < len(self.values)), self.values.take(at, mode="clip"), np.float32(np.nan))
