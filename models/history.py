"""What the forecaster is given: all that is known at the end of one day or one complete week, the origin."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.spec import DAILY, WEEKLY

_PAST, _PLANNED = ("demand", "days", "price_types", "price"), ("promoted", "depth", "closed")
NEAR_WEEKS = DAILY.horizons // 7
_FEW = 8.5  # units
_SEVENTHS = np.full(7, 1 / 7, np.float32)


def hashed(keys: Iterable[tuple[str, str]]) -> Index:
    """A History's names, from each series' warehouse and SKU."""
    texts = (
        repr(each).encode() for warehouse, sku in keys for each in ((warehouse, None), (None, sku), (warehouse, sku))
    )
    return np.frombuffer(b"".join(blake2b(each, digest_size=8).digest() for each in texts), "<i8").reshape(-1, 3)


@dataclass(frozen=True, kw_only=True)
class History:
    """Complete weeks, oldest first. `span` is those weeks and then the coming ones, the horizons.

    Every series has at least one week, and all warehouses of a SKU are present together.
    """

    first_week: date
    sku: Index  # (series,); series of one SKU share a number
    names: Index  # (series, 3); hashes of the warehouse, the SKU and both, which are the same on every shard
    demand: Array  # (series, weeks); NaN before a series starts
    days: Array  # (series, weeks, 7); sold on each day from Monday; NaN for weekly totals
    open_days: Array  # (series, 0 to 6); the same for the days of the first coming week that are over
    price_types: Array  # (series, weeks, PRICE_TYPES); counts of order lines
    price: Array  # (series, weeks); mean unit price by quantity; NaN where none was given
    promoted: Mask  # (series, span, 7); on planned promotion
    depth: Array  # (series, span, 7); the planned discount; 0 where none was given
    closed: Mask  # (series, span, 7); off sale, so that the demand is unknown
    calendar: Mask  # (span, 7, MARKS)
    festival: Index  # (span, 7); a number for each holiday and event, the same in every year; else 0

    @classmethod
    def join(cls, histories: Sequence[Self]) -> Self:
        """Of shards, which share their weeks and calendar, and no SKU."""
        skus = [history.sku * len(histories) + number for number, history in enumerate(histories)]
        day = min(each.day for each in histories)
        histories = [each.on(day) for each in histories]
        names = (*_PAST, *_PLANNED, "names", "open_days")
        rows: Any = {name: np.concatenate([getattr(each, name) for each in histories]) for name in names}
        return replace(histories[0], sku=np.unique(np.concatenate(skus), return_inverse=True)[1], **rows)

    @property
    def weeks(self) -> int:
        return int(self.demand.shape[1])

    @property
    def horizons(self) -> int:
        return len(self.calendar) - self.weeks

    @property
    def day(self) -> int:
        """How many days are over."""
        return 7 * self.weeks + int(self.open_days.shape[1])

    @property
    def by_day(self) -> bool:
        """False for weekly totals."""
        return not (np.isnan(self.days[:, -1]).all() and np.isnan(self.open_days).all())

    @property
    def promotion(self) -> Array:
        """(series, span); the share of each week's days on promotion."""
        return self.promoted.astype(np.float32) @ _SEVENTHS

    @property
    def discount(self) -> Array:
        """(series, span); the depth, averaged over each week's days."""
        return self.depth @ _SEVENTHS

    def daily(self) -> Array:
        """(series, day); NaN before a series' first sale and while it is closed."""
        days = np.hstack([self.days.reshape(len(self.sku), -1), self.open_days], dtype=np.float32)
        sold = days > 0
        first = np.where(sold.any(axis=1), sold.argmax(axis=1), self.day)
        days[self.closed.reshape(len(days), -1)[:, : self.day] | (np.arange(self.day) < first[:, None])] = np.nan
        return days

    def week(self, index: int) -> date:
        return self.first_week + timedelta(weeks=index)

    def select(self, rows: Index | slice, weeks: int | None = None, horizons: int | None = None) -> Self:
        """Some of the series, as they were known after the first `weeks` weeks, with plans for so many more."""
        open_days, weeks = self.open_days[rows, : 0 if weeks else None], weeks or self.weeks
        span = weeks + (horizons or self.horizons)
        cut: dict[str, Any] = {name: getattr(self, name)[rows, :weeks] for name in _PAST}
        cut |= {name: getattr(self, name)[rows, :span] for name in _PLANNED}
        cut |= {"sku": self.sku[rows], "names": self.names[rows], "open_days": open_days}
        return replace(self, calendar=self.calendar[:span], festival=self.festival[:span], **cut)

    def on(self, day: int) -> Self:
        """As it was known when so many days were over."""
        weeks, over = divmod(day, 7)
        open_days = self.days[:, weeks] if weeks < self.weeks else self.open_days
        return replace(self.select(slice(None), weeks), open_days=open_days[:, :over])

    def batches(self, size: int) -> Iterator[Index]:
        """Rows in groups of about `size` that split no SKU."""
        order = np.argsort(self.sku, kind="stable")
        skus = self.sku[order]
        yield from np.split(order, np.unique(np.searchsorted(skus, skus[::size])))[1:]


@dataclass(frozen=True, kw_only=True)
class Forecast:
    mean: Array  # (series, horizons)
    quantiles: Array  # (series, horizons, levels)


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """All that a model says of the coming weeks, or days."""

    mean: Array  # (series, horizons)
    knots: Array  # (series, horizons, all levels); the quantiles with their tails
    dependence: Array  # (series, 2); see models/dependence.py
    whole: Mask  # (series,); sold in whole units
    by_days: Array  # (series, NEAR_WEEKS); the daily network's own mean of each week that it reaches

    @property
    def quantiles(self) -> Array:
        """Those of an item that sells in whole units are whole, where one unit matters."""
        found = self.knots[..., WEEKLY.published]
        return np.where(self.whole[:, None, None] & (found < _FEW), np.rint(found), found)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(each)[name] for each in parts]) for name in vars(parts[0])})

    @classmethod
    def nothing(cls, series: int, horizons: int) -> Self:
        shapes = {
            "mean": (horizons,),
            "knots": (horizons, len(WEEKLY.all_levels)),
            "dependence": (2,),
            "by_days": (NEAR_WEEKS,),
        }
        return cls(whole=np.zeros(series, bool), **{name: np.zeros((series, *shape)) for name, shape in shapes.items()})

    def select(self, rows: Index | Mask | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def with_rows(self, rows: Mask, other: Self) -> Self:
        """The other's series in the place of these."""
        if rows.all() or not rows.any():
            return other if rows.all() else self
        arrays = {name: values.copy() for name, values in vars(self).items()}
        for name, values in arrays.items():
            values[rows] = vars(other)[name]
        return type(self)(**arrays)

    def first(self, horizons: int) -> Forecast:
        return Forecast(mean=self.mean[:, :horizons], quantiles=self.quantiles[:, :horizons])

    def moved_to(self, mean: Array, most: float) -> Self:
        """With this mean, and the quantiles scaled along by a factor from 1 / most to most."""
        factor = ((mean + 1e-9) / (self.mean + 1e-9)).clip(1 / most, most)
        return replace(self, mean=mean, knots=self.knots * factor[..., None])
