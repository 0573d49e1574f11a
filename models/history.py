"""What the forecaster is given: all that is known at the end of one complete week, the origin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Self

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.spec import WEEKLY

HORIZONS, LEVELS = WEEKLY.horizons, np.array(WEEKLY.levels)
_PAST, _PLANNED = ("demand", "days", "price_types", "price"), ("promotion", "discount")


@dataclass(frozen=True, kw_only=True)
class History:
    """Complete weeks, oldest first. `span` is those weeks and then the coming ones, the horizons.

    Every series has at least one week, and all warehouses of a SKU are present together.
    """

    first_week: date
    sku: Index  # (series,); series of one SKU share a number
    demand: Array  # (series, weeks); NaN before a series starts
    days: Array  # (series, weeks, 7); sold on each day from Monday; NaN for weekly totals
    price_types: Array  # (series, weeks, PRICE_TYPES); counts of order lines
    price: Array  # (series, weeks); mean unit price by quantity; NaN where none was given
    promotion: Array  # (series, span); share of the week's days on planned promotion
    discount: Array  # (series, span); planned depth averaged over the week's days; 0 where none was given
    calendar: Mask  # (span, 7, MARKS)

    @classmethod
    def join(cls, histories: Sequence[Self]) -> Self:
        """Of shards, which share their weeks and calendar, and no SKU."""
        skus = [history.sku * len(histories) + number for number, history in enumerate(histories)]
        rows: Any = {name: np.concatenate([getattr(each, name) for each in histories]) for name in _PAST + _PLANNED}
        return replace(histories[0], sku=np.unique(np.concatenate(skus), return_inverse=True)[1], **rows)

    @property
    def weeks(self) -> int:
        return int(self.demand.shape[1])

    @property
    def horizons(self) -> int:
        return len(self.calendar) - self.weeks

    def week(self, index: int) -> date:
        return self.first_week + timedelta(weeks=index)

    def select(self, rows: Index | slice, weeks: int | None = None, horizons: int | None = None) -> Self:
        """Some of the series, as they were known after the first `weeks` weeks, with plans for so many more."""
        weeks = weeks or self.weeks
        span = weeks + (horizons or self.horizons)
        cut: dict[str, Any] = {name: getattr(self, name)[rows, :weeks] for name in _PAST}
        cut |= {name: getattr(self, name)[rows, :span] for name in _PLANNED}
        return replace(self, sku=self.sku[rows], calendar=self.calendar[:span], **cut)

    def batches(self, size: int) -> Iterator[Index]:
        """Rows in groups of about `size` that split no SKU."""
        order = np.argsort(self.sku, kind="stable")
        skus = self.sku[order]
        yield from np.split(order, np.unique(np.searchsorted(skus, skus[::size])))[1:]


@dataclass(frozen=True, kw_only=True)
class Forecast:
    mean: Array  # (series, horizons)
    quantiles: Array  # (series, horizons, levels)
