"""Closes hours by event time, and has the imputer fill those that have no reading."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.clock import HOUR, SECOND, hour_phase
from coldcast.domain.events import INSTANT
from coldcast.engine.catalog import Catalog
from coldcast.engine.hours import STRIDE, Hours
from coldcast.engine.journal import MICRO, Journal
from coldcast.engine.parts import Parts, Saved
from coldcast.engine.readings import Readings
from coldcast.imputation.online import STALE_HOURS, Imputer

SOURCES = pl.Enum(["measured", "imputed"])


class Stock:
    """Hour H holds what happened in (H - 1h, H]. Only series with a reading get a column."""

    def __init__(self, zone: ZoneInfo, catalog: Catalog, orders: Journal, receipts: Journal, saved: Saved) -> None:
        self._zone, self._phase = zone, hour_phase(zone)
        self._catalog, self._orders, self._receipts = catalog, orders, receipts
        own = saved.get("stock", {"closed": np.zeros(1, int), "series": np.zeros(0, np.uint32)})
        self._closed = int(own["closed"][0])
        self._series: Index = own["series"]  # of each column
        self._readings, self._hours = Readings(saved), Hours(saved, len(self._series))
        self._imputer = Imputer()
        self._track(self._series)
        self.place()
        if "imputer" in saved:
            self._imputer.restore(saved["imputer"])
        self._imputer_unsaved = False

    def place(self) -> None:
        self._imputer.place(self._catalog.coordinates())
        self._imputer_unsaved = True

    def too_old(self) -> pl.Expr:
        return self._hour(pl.col("time").dt.epoch("us")) <= self._closed - STALE_HOURS

    def add(self, balances: pl.DataFrame) -> None:
        if len(new := np.setdiff1d(balances["series"].unique().to_numpy(), self._series)):
            self._series = np.concatenate([self._series, new])
            self._hours.widen(len(new))
            self._track(new)
            self._imputer_unsaved = True
        instant = pl.col("time").dt.epoch("us")
        readings = balances.select(
            pl.Series("column", self._columns()[balances["series"].to_numpy()], pl.UInt32),
            self._hour(instant).cast(pl.Int32).alias("hour"),
            ((instant - self._phase - 1) % HOUR).cast(pl.UInt32).alias("moment"),
            "quantity",
            "location",
        )
        late = self._hours.measure(self._readings.add(readings, closed=self._closed)).sort("hour", "column")
        if not late.is_empty():
            column, hour, quantity = (late[name].to_numpy() for name in ("column", "hour", "quantity"))
            revisions = self._imputer.correct(series=column.astype(int), hour=hour.astype(int), reading=quantity)
            self._hours.revise(revisions, closed=self._closed)
            self._imputer_unsaved = True

    def close(self, until: int) -> Iterator[pl.DataFrame]:
        """Close every hour up to the instant. Yields rows that can change no more and were not yet taken."""
        last = (until - self._phase) // HOUR
        if not self._closed or not len(self._series):
            self._closed = max(self._closed, min(last, (self._readings.first_hour() or last + 1) - 1))
        while self._closed < last:
            hours = range(self._closed + 1, min(self._closed + STRIDE, last) + 1)
            self._step(hours)
            self._closed = hours[-1]
            yield self._take(range(hours.start - STALE_HOURS, hours.stop - STALE_HOURS))

    def take_rows(self) -> pl.DataFrame:
        return self._take(range(self._closed - STALE_HOURS + 1, self._closed + 1))

    def parts(self) -> Parts:
        unsaved, self._imputer_unsaved = self._imputer_unsaved, False
        parts: Parts = {"stock": {"closed": np.array([self._closed]), "series": self._series}}
        if len(self._series):
            parts |= {"imputer": self._imputer.state() if unsaved else None}
            parts |= self._hours.parts() | self._readings.parts()
        return parts

    def _step(self, hours: range) -> None:
        readings = self._hours.open(hours, self._readings.take(hours))
        ordered, received = self._flows(self._orders, hours), self._flows(self._receipts, hours)
        for row, hour in enumerate(hours):
            if self._imputer.active or not np.isnan(readings[row]).all():
                local = datetime.fromtimestamp(self._instant(hour) // SECOND, self._zone)
                step = self._imputer.step(
                    hour=hour,
                    hour_of_week=24 * local.weekday() + local.hour,
                    reading=readings[row],
                    ordered=ordered[row],
                    received=received[row],
                )
                self._hours.fill(hour, step)
                self._imputer_unsaved = True

    def _flows(self, journal: Journal, hours: range) -> Array:
        """(hours, columns). The extra last column takes the series that have none."""
        sums, columns = np.zeros((len(hours), len(self._series) + 1)), self._columns()
        for flows in journal.flows(self._instant(hours.start - 1), self._instant(hours[-1])):
            series, row, quantity = flows.select("series", self._hour(pl.col("time")) - hours.start, "quantity")
            np.add.at(sums, (row.to_numpy(), columns[series.to_numpy()]), quantity.to_numpy())
        return sums[:, :-1] / MICRO

    def _take(self, hours: range) -> pl.DataFrame:
        rows = self._hours.take_rows(hours, self._catalog.sku_numbers()[self._series])
        estimates = pl.col("revised", "live", "low", "high").cast(pl.Float64).round(4)
        return rows.with_columns(estimates).select(
            (pl.col("hour") * HOUR + self._phase).cast(INSTANT).alias("time"),
            *self._catalog.series[self._series[rows["column"].to_numpy()]],
            pl.coalesce("reading", "revised").alias("quantity"),
            pl.col("reading").is_null().cast(pl.UInt8).cat.to(SOURCES).alias("source"),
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

    def _hour(self, instant: pl.Expr) -> pl.Expr:
        return (instant - self._phase - 1) // HOUR + 1

    def _instant(self, hour: int) -> int:
        return hour * HOUR + self._phase
