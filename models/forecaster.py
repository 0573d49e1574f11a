"""A trained model: a weekly and a daily network, and how their forecasts are made to agree."""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models import stored
from coldcast.models.history import NEAR_WEEKS, Distribution, History
from coldcast.models.metadata import Metadata
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import DAILY, WEEKLY

_DAILY_SHARE = np.array([0.65, 0.55, 0.45, 0.4])  # of the mean of each week that both networks forecast
_KEPT_EACH_DAY = 0.88  # of the weekly network's say, as the days that it has not seen go by
_MOST_FACTOR = 2  # by which one network moves the other's quantiles


class Forecaster:
    """It never changes, so threads may share it. A model of 0.1.0 has four weeks, and the starter supplies the rest."""

    def __init__(
        self,
        weekly: Predictor,
        daily: Predictor | None,
        site: SiteIndex | None = None,
        metadata: Metadata | None = None,
    ) -> None:
        self._parts, self.metadata = stored.Parts(weekly, daily, site), metadata or Metadata()
        self.weekly, self.site = weekly, site
        tuned = weekly.adapter or site or (daily and daily.adapter)
        self.name = f"{'tuned' if tuned else 'starter'}-{self._parts.digest()[:12]}"

    @staticmethod
    @cache
    def starter() -> "Forecaster":
        return Forecaster.from_bytes(files("coldcast.models").joinpath("starter.safetensors").read_bytes())

    @property
    def daily(self) -> Predictor:
        return self._parts.daily or self.starter().daily

    def forecast(self, history: History) -> Distribution:
        """The coming weeks, from the last complete one."""
        return self.weeks_and_days(history)[0]

    def weeks_and_days(self, history: History) -> tuple[Distribution, Distribution | None]:
        """Both from the end of the last complete week. Both networks have a say, and the days add up to the weeks."""
        history = history.select(slice(None), history.weeks)
        weeks = self.weekly.predict(history, self.site)
        if (own := self.weekly.network.spec.horizons) < WEEKLY.horizons:
            rest = self.starter().weekly.predict(history, None)
            joined = {name: np.hstack([vars(weeks)[name], vars(rest)[name][:, own:]]) for name in ("mean", "knots")}
            weeks = replace(rest, mean=joined["mean"], knots=joined["knots"], whole=np.zeros_like(rest.whole))
        if not history.by_day:
            return weeks, None
        mean, days = weeks.mean.copy(), self.daily.predict(history, self.site)
        if self._parts.daily:
            mean[:, :NEAR_WEEKS] += _DAILY_SHARE * (days.by_days - mean[:, :NEAR_WEEKS])
        weeks = replace(weeks.moved_to(mean, _MOST_FACTOR), by_days=days.by_days)
        return weeks, days.moved_to(_agreed(days, weeks, 0), _MOST_FACTOR)

    def days(self, history: History, weeks: Distribution, started: Mask) -> Distribution:
        """The coming days, from any day. The `weeks` of the `started` series have less say with each that is over."""
        days = self.daily.predict(history, self.site)
        mean = np.where(started[:, None], _agreed(days, weeks, history.day % 7), days.mean)
        return days.moved_to(mean, _MOST_FACTOR)

    def to_bytes(self) -> bytes:
        return stored.encode(self._parts, self.metadata)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        parts, metadata = stored.decode(data)
        return cls(parts.weekly, parts.daily, parts.site, metadata)


def _agreed(days: Distribution, weeks: Distribution, over: int) -> Array:
    """The days' means, when so many days of the first week are over.

    Each is scaled by (its week's mean / the daily network's own for that week on Monday) ** (0.88 ** over).
    """
    wanted = weeks.mean[:, :NEAR_WEEKS]
    if not over:
        return np.asarray((days.mean + 1e-12) * (wanted / (days.by_days + 7e-12)).repeat(7, axis=1))
    factor = ((wanted + 1e-9) / (weeks.by_days + 1e-9)).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
    week = np.minimum((over + np.arange(DAILY.horizons)) // 7, NEAR_WEEKS - 1)
    return np.asarray(days.mean * factor[:, week] ** (_KEPT_EACH_DAY**over))
