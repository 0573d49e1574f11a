"""From raw stock readings to one per series and hour: the last of the hour, summed over bins where there are any."""

from collections.abc import Callable

import polars as pl

from coldcast.domain.arrays import Index
from coldcast.engine.inventory.bins import DETAILS, remainders, standing, totals
from coldcast.imputation.online import STALE_HOURS
from coldcast.state.store import MapState, StateStore

# `moment` is how far into the hour the reading was taken, in microseconds.
READING = pl.Schema({"column": pl.UInt32, "hour": pl.Int32, "moment": pl.UInt32, "quantity": pl.Float64})
_hour = pl.col("hour")


class _ByDay:
    """Readings filed by day."""

    def __init__(self, name: str, store: StateStore, schema: pl.Schema) -> None:
        self.schema = schema
        self.days: MapState[int, pl.DataFrame] = store.map(name, schema.to_frame(), optional=schema.keys() & DETAILS)

    def add(self, readings: pl.DataFrame) -> None:
        days = readings.with_columns(day=_hour // 24).partition_by("day", as_dict=True, include_key=False)
        for (day,), added in days.items():
            self.days[day] = pl.concat([self.days[day], added], rechunk=True) if day in self.days else added

    def within(self, hours: range) -> list[pl.DataFrame]:
        days = range(hours.start // 24, hours[-1] // 24 + 1)
        frames = [self.days[day] for day in days if day in self.days]
        return [pl.concat(frames).filter(_hour.is_between(hours.start, hours[-1]))] if frames else []

    def forget(self, *, before: int) -> None:
        for day in [day for day in self.days if day < before // 24]:
            del self.days[day]

    def rewrite(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        for day in list(self.days):
            self.days[day] = change(self.days[day])
            if self.days[day].is_empty():
                del self.days[day]


class ReadingBuffer:
    """Holds whole-series readings until their hour closes, and those of bins for as long as they count."""

    def __init__(self, store: StateStore) -> None:
        self._waiting = _ByDay("waiting", store, READING)
        self._bins = _ByDay("bins", store, pl.Schema([*READING.items(), *DETAILS.items()]))

    def first_hour(self) -> int | None:
        days = [*self._waiting.days, *self._bins.days]
        return 24 * min(days) if days else None

    def add(self, readings: pl.DataFrame, *, closed: int) -> pl.DataFrame:
        """File readings, which have the DETAILS too. Returns what they say of hours up to `closed`."""
        in_bin = pl.col("location").is_not_null()
        bins, whole = readings.filter(in_bin), readings.filter(~in_bin).drop(DETAILS)
        self._bins.add(bins)
        if self._bins.days and readings.height:
            hours = range(*readings.select(_hour.min(), stop=_hour.max() + 1).row(0))
            plain = pl.concat([whole, *self._waiting.within(hours)] if bins.height else [whole])
            self._bins.add(rest := remainders(plain, pl.concat([bins, *self._bins.within(hours)])))
            bins = pl.concat([bins, rest])
        self._waiting.add(whole.filter(_hour > closed))
        late, late_bins = whole.filter(_hour <= closed), bins.filter(_hour <= closed)
        if not late_bins.is_empty():
            hours = range(late_bins.select(_hour.min()).item(), closed + 1)
            late = pl.concat([late, self.sums(hours, late_bins["column"].unique().to_numpy())])
        return _standing(late)

    def columns(self) -> Index:
        """Those of which any reading is held."""
        days = (*self._waiting.days.values(), *self._bins.days.values())
        return pl.concat([each["column"] for each in (READING.to_frame(), *days)]).unique().to_numpy()

    def rewrite(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._waiting.rewrite(change)
        self._bins.rewrite(change)

    def sums(self, hours: range, columns: Index) -> pl.DataFrame:
        """What the bins of these columns add up to."""
        own = pl.col("column").is_in(pl.Series(columns, dtype=pl.UInt32).implode())
        return pl.concat([READING.to_frame(), *self._totals(hours, own)])

    def take(self, hours: range) -> pl.DataFrame:
        """The readings of hours that are closing."""
        due = pl.concat([READING.to_frame(), *self._waiting.within(hours), *self._totals(hours, pl.lit(True))])
        self._waiting.forget(before=hours.stop)
        if (today := self._waiting.days.get(hours.stop // 24)) is not None:
            self._waiting.days[hours.stop // 24] = today.filter(_hour >= hours.stop)
        self._bins.forget(before=hours.stop - 2 * STALE_HOURS)
        return _standing(due)

    def newest(self, columns: Index, hours: range) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Of these hours: each series' last whole reading that still waits, and the bins of its last count."""
        own = pl.col("column").is_in(pl.Series(columns, dtype=pl.UInt32).implode())
        whole = pl.concat([READING.to_frame(), *self._waiting.within(hours)]).filter(own)
        bins = pl.concat([self._bins.schema.to_frame(), *self._bins.within(hours)]).filter(own)
        last = whole.sort("hour", "moment", maintain_order=True).unique("column", keep="last")
        return last, standing(bins.lazy()).select(bins.columns).collect() if bins.height else bins

    def _totals(self, hours: range, wanted: pl.Expr) -> list[pl.DataFrame]:
        """In each hour that any bin was read, the sum of every bin's latest reading that is not stale."""
        return [
            totals(bins.lazy().filter(wanted))
            .filter(_hour >= hours.start)
            .select("column", "hour", moment=pl.lit(SUMMED, pl.UInt32), quantity="quantity")
            .collect()
            for bins in self._bins.within(range(hours.start - STALE_HOURS, hours.stop))
        ]


SUMMED = 2**32 - 1  # the `moment` of a sum over bins: it outranks any single reading, and replaces an earlier sum


def _standing(readings: pl.DataFrame) -> pl.DataFrame:
    """The reading that stands for each series and hour: the last, and of simultaneous ones the last to come."""
    cell = _hour.cast(pl.Int64) * 2**32 + pl.col("column")
    if readings.select(cell.n_unique()).item() == readings.height:
        return readings
    return readings.sort("moment", maintain_order=True).filter(cell.is_last_distinct())
