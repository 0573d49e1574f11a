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
_YEAR = 52
LEAST_SEASON_WEEKS = 56  # a year, and a little to tell its level from its season


@dataclass(frozen=True)
class SiteIndex:
    first_day: int  # an ordinal
    values: Array  # (days,); about 1 on a usual day, and NaN where nothing is known
    breadth: float  # the effective number of series in it
    seasonality: float = 0.0  # the power of `season` that the tuner found to help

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

    def season(self, history: History) -> Array:
        """(span,): factors exp(seasonality * s) for the history's weeks and the coming ones.

        s is the week's log index less that of the year around it, averaged over the years so far, each with twice the
        weight of the one before. A network trusts the index only so far as simulated items follow theirs. Where a
        site's do more, as slow sellers may at Christmas, it reads demand over these, and they scale its forecast.
        """
        logs = np.log(self.over(history)[: 7 * history.weeks].reshape(-1, 7).mean(axis=1) + 0.05)
        weeks, span = np.flatnonzero(~np.isnan(logs)), np.arange(history.weeks + history.horizons)
        if not self.seasonality or len(weeks) < LEAST_SEASON_WEEKS:
            return np.ones(len(span), np.float32)
        level = np.pad(np.convolve(logs[weeks], np.ones(_YEAR + 1) / (_YEAR + 1), "valid"), _YEAR // 2, "edge")
        weights = 2.0 ** (weeks / _YEAR)
        above, total = (np.bincount(weeks % _YEAR, each, _YEAR) for each in (weights * (logs[weeks] - level), weights))
        return np.asarray(np.exp(self.seasonality * above / np.maximum(total, 1))[span % _YEAR], np.float32)
