"""The days that each warehouse has not reported."""

from collections.abc import Set
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.time import REVISABLE_WEEKS
from coldcast.domain.watermark import Outage
from coldcast.engine.reference.spans import covered
from coldcast.state.store import StateStore, ValueState

_WEEKEND = 2
_DAYS = pl.Schema({"warehouse": pl.String, "day": pl.Int64})
_PART_DAYS = pl.Schema(_DAYS | dict.fromkeys(("start", "stop"), pl.Int64()))  # the hours that were not reported


def unexplained(outages: tuple[Outage, ...], closures: pl.DataFrame) -> tuple[Outage, ...]:
    """Without the days on which the warehouse is declared shut, and a weekend's worth beside them."""
    if not outages or (closures := closures.filter(pl.col("sku").is_null())).is_empty():
        return outages
    found = []
    for outage in outages:
        days, place = range(outage.first_day, outage.last_day + 1), {"warehouse": outage.warehouse, "sku": ""}
        shut = covered(closures, pl.DataFrame([place]), days)[0]
        runs = (list(run) for is_shut, run in groupby(days, lambda day: shut[day - days.start]) if not is_shut)  # noqa: B023
        found += [_part(outage, run[0], run[-1]) for run in runs if len(run) > _WEEKEND or not shut.any()]
    return tuple(found)


def _part(outage: Outage, first: int, last: int) -> Outage:
    from_hour, until_hour = (
        outage.from_hour if first == outage.first_day else 24,
        outage.until_hour * (last == outage.last_day),
    )
    return Outage(outage.warehouse, first, last, from_hour, until_hour)


class Outages:
    def __init__(self, store: StateStore) -> None:
        self._days = store.value("silences", _DAYS.to_frame())
        self._part_days = store.value("part-days", _PART_DAYS.to_frame())
        self.used = not self.frame.is_empty()  # stays so after the last is withdrawn, whose loss must then be undone

    @property
    def frame(self) -> pl.DataFrame:
        return self._days.value

    def replace(self, outages: tuple[Outage, ...], today: int) -> int | None:
        """These replace the recent ones. Returns the first day that this changes, if any."""
        days = {(each.warehouse, day) for each in outages for day in range(each.first_day, each.last_day + 1)}
        parts = {(each.warehouse, each.first_day - 1, each.from_hour, 24) for each in outages if each.from_hour < 24}
        parts |= {(each.warehouse, each.last_day + 1, 0, each.until_hour) for each in outages if each.until_hour}
        fixed = today - 7 * REVISABLE_WEEKS
        changed = _replace(self._days, days, fixed=fixed) | _replace(self._part_days, parts, fixed=fixed + 1)
        self.used |= bool(changed)
        return min(changed, default=None)

    def on(self, warehouses: pl.Series, days: Index) -> Mask:
        """(warehouses, *days.shape)."""
        return _among(self.frame, warehouses, days)

    def beside(self, warehouses: pl.Series, days: Index) -> Mask:
        """The same for the days on which a feed died or came back."""
        return _among(self._part_days.value, warehouses, days)

    def hours_beside(self, warehouses: pl.Series, days: Index) -> Mask:
        """(warehouses, *days.shape, 24); the hours of those days that were not reported."""
        down = np.zeros((len(warehouses), *days.shape, 24), bool)
        for warehouse, day, start, stop in self._part_days.value.iter_rows():
            if (at := days == day).any():
                down[..., start:stop] |= np.logical_and.outer((warehouses == warehouse).to_numpy(), at)[..., None]
        return down

    def forget(self, *, before: int) -> None:
        for each in (self._days, self._part_days):
            if (each.value["day"] < before).any():
                each.value = each.value.filter(pl.col("day") >= before)


def _among(frame: pl.DataFrame, warehouses: pl.Series, days: Index) -> Mask:
    down = np.zeros((len(warehouses), *days.shape), bool)
    for (warehouse,), own in frame.group_by("warehouse"):
        down[(warehouses == warehouse).to_numpy()] = np.isin(days, own["day"].to_numpy())
    return down


def _replace(state: ValueState[pl.DataFrame], rows: Set[tuple[Any, ...]], *, fixed: int) -> set[int]:
    """Rows up to the day `fixed` stay. Returns the days that change."""
    held = set(state.value.iter_rows())
    rows = rows | {row for row in held if row[1] <= fixed}
    if rows != held:
        state.value = pl.DataFrame(sorted(rows), state.value.schema, orient="row")
    return {row[1] for row in rows ^ held}
