"""Closes hours by event time, and has the imputer fill those that have no reading."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.events import INSTANT, Kind
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.replacement import Scope
from coldcast.domain.time import HOUR, SECOND, Count, hour_phase, local_day
from coldcast.engine.by_week import groups, new_numbers
from coldcast.engine.demand.journal import MICRO, Journal
from coldcast.engine.inventory.bins import as_bins
from coldcast.engine.inventory.hours import STRIDE, Hours
from coldcast.engine.inventory.readings import SUMMED, ReadingBuffer
from coldcast.engine.inventory.stored_imputer import StoredImputer
from coldcast.engine.reference.catalog import Catalog
from coldcast.imputation.online import STALE_HOURS, Imputer
from coldcast.imputation.strides import Stride
from coldcast.state.store import StateStore

SOURCES = OUTPUTS["balances"].schema["source"]
_NO_ROWS = OUTPUTS["balances"].schema.to_frame()
_SOURCE = pl.col("reading").is_null().cast(pl.UInt8).cat.to(SOURCES)
_REMEMBERED_HOURS = 4 * STALE_HOURS  # after a reading: until it is stale, out of the rings, and no late one can come
# Takes the local hours in which readings were taken, their series, and the readings as (hours, series).
OnMeasured = Callable[[Index, Index, Array], None]


class HourlyBalances:
    """Hour H holds what happened in (H - 1h, H]. Only series with a reading get a column."""

    def __init__(
        self,
        zone: ZoneInfo,
        catalog: Catalog,
        journals: dict[Kind, Journal],
        on_measured: OnMeasured,
        store: StateStore,
    ) -> None:
        self._zone, self._phase = zone, hour_phase(zone)
        self._catalog, self._journals, self._on_measured = catalog, journals, on_measured
        self._stored = store.map("stock", {"closed": np.zeros(1, int), "series": np.zeros(0, np.uint32)})
        restored = self._stored.mirror(lambda _: {"closed": np.array([self._closed]), "series": self._series})
        self._closed = int(restored[None]["closed"][0]) if restored else 0
        self._series: Index = restored[None]["series"] if restored else np.zeros(0, np.uint32)  # of each column
        self._readings, self._hours = ReadingBuffer(store), Hours(store, len(self._series))
        self._imputer = Imputer()
        self._stored_imputer = StoredImputer(self._imputer, store)
        # The columns that came lately, each with the hour that had closed by then.
        self._admitted = store.value("stock-admitted", pl.DataFrame(schema={"column": pl.UInt32, "closed": pl.Int64}))
        self._replacing = False
        store.renumberers.append(self._renumber)

    def restore(self) -> None:
        """Call this once the stored state is known to be whole."""
        self._track(self._series)
        self._imputer.place(self._catalog.coordinates())
        self._stored_imputer.restore()

    @property
    def closed_at(self) -> int:
        """The instant at which the last closed hour ended."""
        return self._instant(self._closed)

    def place_warehouses(self) -> None:
        self._imputer.place(self._catalog.coordinates())

    def too_old(self, balances: pl.DataFrame) -> Mask:
        """Old readings are taken only as the history of a series that came lately, for its lost sales."""
        old = self._hour(balances["time"].to_physical().to_numpy()) < self._open.start
        if self._replacing or not old.any():
            return np.zeros(balances.height, bool)
        young = self._admitted.value.filter(pl.col("closed") >= self._open.start)["column"].to_numpy()
        columns = self._columns()[balances["series"].to_numpy()]
        return np.asarray(old & (columns >= 0) & ~np.isin(columns, young))

    def add(self, balances: pl.DataFrame) -> None:
        if len(new := np.setdiff1d(balances["series"].unique().to_numpy(), self._series)):
            self._widen(new)
        late = self._readings.add(self._as_readings(balances), closed=self._closed)
        if late.is_empty():
            return
        is_open = pl.col("hour") >= self._open.start
        self._report(late.filter(~is_open))
        late = self._hours.measure(late.filter(is_open))
        if not self._replacing:
            self._correct(late)
            self._report(late)

    @contextmanager
    def replacing(self, series: Index, scope: Scope) -> Iterator[None]:
        """Forgets the readings in the scope. Series whose recent hours then differ are filled again from the start."""
        before = self._hours.readings(self._open, np.arange(len(self._series)))
        columns = np.setdiff1d(self._columns()[series], [-1])
        own = pl.col("column").is_in(pl.Series(columns, dtype=pl.UInt32).implode())
        taken = (pl.col("hour").cast(pl.Int64) - 1) * HOUR + self._phase + pl.col("moment") + 1
        self._readings.rewrite(lambda readings: readings.remove(own & scope.has_time(taken)))
        summed = (pl.col("moment") == SUMMED) & (pl.col("hour") >= self._hour(scope.start))
        self._hours.erase(before.filter(own, summed | scope.has_time(taken)))
        self._hours.measure(self._readings.sums(self._open, columns))
        self._replacing = True
        yield
        self._replacing = False
        after = self._hours.readings(self._open, np.arange(len(self._series)))
        both = pl.concat([before, after]).drop("moment")
        changed = both.filter(both.is_unique())["column"].unique().sort().to_numpy()
        if len(changed):
            self._imputer.restart(changed)
            self._correct(after.filter(np.isin(after["column"].to_numpy(), changed)))
            self._hours.estimate_anew(self._open, changed, self._imputer.estimates(changed, self._open))
            self._stored_imputer.touch()
        self._report(after)

    def still_read(self) -> Index:
        """The series of which any reading is held, here or by the imputer."""
        return self._series[self._in_use()]

    def has_unused(self) -> bool:
        return not self._in_use().all()

    def close(self, until: int) -> Iterator[pl.DataFrame | Stride]:
        """Close every hour up to the instant. Yields rows that can change no more and were not yet taken.

        It also yields each stride before it runs it, for a caller that would rather run several together.
        """
        last = (until - self._phase) // HOUR
        self._stored.touch(None)
        if not self._closed or not len(self._series):
            self._closed = max(self._closed, min(last, (self._readings.first_hour() or last + 1) - 1))
        while self._closed < last:
            hours = range(self._closed + 1, min(self._closed + STRIDE, last) + 1)
            yield from self._step(hours)
            self._closed = hours[-1]
            yield self._take(range(hours.start - STALE_HOURS, hours.stop - STALE_HOURS))

    def take_rows(self) -> pl.DataFrame:
        if not self._hours.changed:
            return _NO_ROWS
        return self._take(self._open)

    def ever_read(self, series: Index) -> Mask:
        return self._columns()[series] >= 0

    def recent(self, series: Index, hours: int) -> dict[str, Array]:
        """The `reading`, `revised`, `low` and `high` of the last closed hours, as (series, hours), or NaN."""
        return self._hours.cells(range(self._closed - hours + 1, self._closed + 1), self._columns()[series])

    def latest(self, series: Index, *, until: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The newest stock of each series up to an instant, whether or not its hour has closed, and its bins.

        The stock has `quantity`, the `time` at which that held, and `read_at`: null where there is none. It was
        measured if those are equal. A bin has its series' `row`, and `time`, `quantity`, `expires` and `unusable`.
        """
        columns, rows = self._columns()[series], pl.DataFrame({"row": np.arange(len(series))})
        last = max(self._hour(until), self._closed)
        hours = range(max(self._closed, last - STALE_HOURS) - STALE_HOURS + 1, last + 1)
        hour, moment = self._hours.last_read(self._open, columns)
        cells = {name: each[:, 0] for name, each in self.recent(series, 1).items()}
        read_at = np.where(hour > 0, self._instant(hour - 1) + np.minimum(moment + 1, HOUR), 0)
        time = np.where(np.isnan(cells["reading"]), self.closed_at, read_at)
        quantity = np.where(np.isnan(cells["reading"]), cells["revised"].round(4), cells["reading"])

        taken = (pl.col("hour").cast(pl.Int64) - 1) * HOUR + self._phase + pl.col("moment") + 1
        places = rows.with_columns(column=columns).filter(pl.col("column") >= 0).cast({"column": pl.UInt32})
        whole, bins = (
            each.join(places, on="column").with_columns(time=taken)
            for each in self._readings.newest(places["column"].to_numpy(), hours)
        )
        summed = bins.group_by("row").agg(pl.col("time").max(), pl.col("quantity").sum().round(6))
        for newer in (whole, summed):
            row, at, held = (newer[name].to_numpy() for name in ("row", "time", "quantity"))
            fresh = self._hour(at) >= np.maximum(self._hour(read_at[row]), self._closed)
            time[row[fresh]], read_at[row[fresh]], quantity[row[fresh]] = at[fresh], at[fresh], held[fresh]
        stock = pl.DataFrame({"quantity": quantity, "time": time, "read_at": read_at}, nan_to_null=True)
        current = pl.col("time").max().over("row") > pl.lit(pl.Series(read_at)).gather("row") - HOUR
        stock = stock.with_columns(
            pl.when(pl.col("quantity").is_not_null()).then("time"), pl.col("read_at").replace(0, None)
        )
        return stock, bins.filter(current).select("row", "time", "quantity", "expires", "unusable")

    def _step(self, hours: range) -> Iterator[Stride]:
        readings = self._hours.open(hours, self._readings.take(hours))
        self._report_measured(hours, self._series, readings)
        ordered, received = (self._flows(self._journals[kind], hours) for kind in (Kind.ORDERS, Kind.RECEIPTS))
        hours_of_week = [24 * local.weekday() + local.hour for local in map(self._local, hours)]
        was, arrays = self._imputer.hour, {"readings": readings, "ordered": ordered, "received": received}
        stride = Stride(imputer=self._imputer, hours=hours, hours_of_week=hours_of_week, filled=None, **arrays)
        yield stride
        self._hours.fill(hours, stride.run())
        if self._imputer.hour != was:
            self._stored_imputer.touch()

    @property
    def _open(self) -> range:
        """The closed hours that can still change."""
        return range(self._closed - STALE_HOURS + 1, self._closed + 1)

    def _as_readings(self, balances: pl.DataFrame) -> pl.DataFrame:
        instant = pl.col("time").dt.epoch("us")
        return balances.select(
            pl.Series("column", self._columns()[balances["series"].to_numpy()], pl.UInt32),
            self._hour(instant).cast(pl.Int32).alias("hour"),
            ((instant - self._phase - 1) % HOUR).cast(pl.UInt32).alias("moment"),
            **as_bins(balances, local_day(self._zone)),
        )

    def _widen(self, new: Index) -> None:
        columns = pl.int_range(len(self._series), len(self._series) + len(new), dtype=pl.UInt32, eager=True)
        added = pl.DataFrame({"column": columns}).with_columns(closed=pl.lit(self._closed, pl.Int64))
        self._admitted.value = pl.concat([self._admitted.value, added]).filter(pl.col("closed") >= self._open.start)
        self._series = np.concatenate([self._series, new])
        self._hours.widen(len(new))
        self._track(new)
        self._stored.touch(None)
        self._stored_imputer.touch()

    def _correct(self, late: pl.DataFrame) -> None:
        column, hour, quantity = (late[name].to_numpy() for name in ("column", "hour", "quantity"))
        if len(column):
            order, was = np.lexsort((column, hour)), self._imputer.hour
            revisions = self._imputer.correct(
                series=column[order].astype(int), hour=hour[order].astype(int), reading=quantity[order]
            )
            self._hours.revise(revisions, closed=self._closed)
            self._stored_imputer.touch(np.unique(column) if self._imputer.hour == was else None)

    def _report(self, readings: pl.DataFrame) -> None:
        column, hour, quantity = (readings[name].to_numpy() for name in ("column", "hour", "quantity"))
        for _, at in groups(hour // STRIDE):
            hours, (columns, place) = (
                range(hour[at].min(), hour[at].max() + 1),
                np.unique(column[at], return_inverse=True),
            )
            cells = np.full((len(hours), len(columns)), np.nan)
            cells[hour[at] - hours.start, place] = quantity[at]
            self._report_measured(hours, self._series[columns], cells)

    def _in_use(self) -> Mask:
        """(columns,)."""
        used: Mask = self._imputer.last_read > self._closed - _REMEMBERED_HOURS
        used[self._readings.columns()] = True
        return used

    def _renumber(self, kept: Mask) -> None:
        used = self._in_use()
        numbers = pl.Series(new_numbers(used))

        def moved(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(column=numbers.gather(rows["column"])).filter(used[rows["column"].to_numpy()])

        self._readings.rewrite(moved)
        self._admitted.value, self._series = moved(self._admitted.value), new_numbers(kept)[self._series[used]]
        self._hours.narrow(used)
        self._stored_imputer.narrow(used)

    def _report_measured(self, hours: range, series: Index, readings: Array) -> None:
        starts = [self._local(hour - 1).replace(tzinfo=None) for hour in hours]
        self._on_measured(np.array(starts, "datetime64[h]").astype(int), series, readings)

    def _flows(self, journal: Journal, hours: range) -> Array:
        """(hours, columns). The extra last column takes the series that have none."""
        sums, columns = np.zeros((len(hours), len(self._series) + 1)), self._columns()
        for flows in journal.between(self._instant(hours.start - 1), self._instant(hours[-1])):
            series, time, quantity = (
                flows[name].filter(flows["timed"]).to_numpy() for name in ("series", "time", "quantity")
            )
            np.add.at(sums, (self._hour(time) - hours.start, columns[series]), quantity)
        return sums[:, :-1] / MICRO

    def _take(self, hours: range) -> pl.DataFrame:
        rows = self._hours.take_rows(hours, self._catalog.sku_numbers()[self._series])
        estimates = pl.col("revised", "live", "low", "high").cast(pl.Float64).round(4)
        return rows.with_columns(estimates).select(
            (pl.col("hour") * HOUR + self._phase).cast(INSTANT).alias("time"),
            *self._catalog.series[self._series[rows["column"].to_numpy()]],
            pl.coalesce("reading", "revised").alias("quantity"),
            _SOURCE.alias("source"),
            "live",
            "low",
            "high",
        )

    def _track(self, series: Index) -> None:
        warehouses, skus = self._catalog.series[series]
        self._imputer.track(warehouses=warehouses.to_list(), skus=skus.to_list())

    def _columns(self) -> Index:
        columns = np.full(len(self._catalog), -1)
        columns[self._series] = np.arange(len(self._series))
        return columns

    def _hour(self, instant: Count) -> Count:
        return (instant - self._phase - 1) // HOUR + 1

    def _local(self, hour: int) -> datetime:
        return datetime.fromtimestamp(self._instant(hour) // SECOND, self._zone)

    def _instant(self, hour: Count) -> Count:
        return hour * HOUR + self._phase
