"""The days that each warehouse has not reported."""

from itertools import groupby

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.time import REVISABLE_WEEKS
from coldcast.domain.watermark import Outage
from coldcast.engine.reference.spans import covered
from coldcast.state.store import StateStore

_WEEKEND = 2
_DAYS = pl.Schema({"warehouse": pl.String, "day": pl.Int64})


def unexplained(outages: tuple[Outage, ...], closures: pl.DataFrame) -> tuple[Outage, ...]:
    """Without the days on which the warehouse is declared shut, and a weekend's worth beside them."""
    if not outages or (closures := closures.filter(pl.col("sku").is_null())).is_empty():
        return outages
    found = []
    for outage in outages:
        days, place = range(outage.first_day, outage.last_day + 1), {"warehouse": outage.warehouse, "sku": ""}
        shut = covered(closures, pl.DataFrame([place]), days)[0]
        runs = (list(run) for is_shut, run in groupby(days, lambda day: shut[day - days.start]) if not is_shut)  # noqa: B023
        found += [Outage(outage.warehouse, run[0], run[-1]) for run in runs if len(run) > _WEEKEND or not shut.any()]
    return tuple(found)


class Outages:
    def __init__(self, store: StateStore) -> None:
        self._days = store.value("silences", _DAYS.to_frame())
        self.used = not self.frame.is_empty()  # stays so after the last is withdrawn, whose loss must then be undone

    @property
    def frame(self) -> pl.DataFrame:
        return self._days.value

    def replace(self, outages: tuple[Outage, ...], today: int) -> int | None:
        """These replace the recent ones. Returns the first day that this changes, if any."""
        held = set(self.frame.iter_rows())
        days = {(each.warehouse, day) for each in outages for day in range(each.first_day, each.last_day + 1)}
        days |= {(warehouse, day) for warehouse, day in held if day <= today - 7 * REVISABLE_WEEKS}
        if days == held:
            return None
        self._days.value, self.used = pl.DataFrame(sorted(days), _DAYS, orient="row"), True
        return int(min(day for _, day in days ^ held))

    def on(self, warehouses: pl.Series, days: Index) -> Mask:
        """(warehouses, *days.shape)."""
        down = np.zeros((len(warehouses), *days.shape), bool)
        for (warehouse,), own in self.frame.group_by("warehouse"):
            down[(warehouses == warehouse).to_numpy()] = np.isin(days, own["day"].to_numpy())
        return down

    def forget(self, *, before: int) -> None:
        if (self.frame["day"] < before).any():
            self._days.value = self.frame.filter(pl.col("day") >= before)
