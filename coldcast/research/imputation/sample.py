"""One SKU's readings as a matrix, and the product's own fills when some of them are hidden."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import SCHEMAS, Events, Kind
from coldcast.domain.settings import Site, Tuning
from coldcast.imputation.online import STALE_HOURS
from coldcast.offline.replay import replay

MAX_HOURS, MIN_HOURS = 8 * 7 * 24, 4 * 24
MAX_WAREHOUSES = 200
_MIN_READINGS = 24  # of a warehouse in the training hours, and of all together after them
_TRAINING_SHARE = 0.6


@dataclass(frozen=True, kw_only=True)
class Sample:
    sku: str
    site: Site
    events: Events
    grid: pl.DataFrame  # time and warehouse of every cell, hour by hour
    warehouses: list[str]
    readings: Array  # (hours, warehouses); NaN where there is none
    coordinates: Array  # (warehouses, 2); NaN where unknown
    training: int  # hours before the scored ones

    @classmethod
    def of(cls, events: Events, site: Site, sku: str | None) -> Self:
        """The last eight weeks of `sku`, or of the SKU with the most readings."""
        counts = events[Kind.BALANCES].group_by(pl.col("sku").cast(pl.String)).len()
        skus = counts.sort("len", "sku", descending=[True, False])["sku"].to_list()
        if not skus or (sku and sku not in skus):
            raise ColdcastError(f"There are no balances of the SKU {sku!r}." if sku else "There are no balances.")
        sku = sku or skus[0]
        events = {kind: frame.filter(sku=sku) if "sku" in frame else frame for kind, frame in events.items()}
        # A bin counts until it is stale, so the first hours need the readings before them.
        events[Kind.BALANCES] = _last(events[Kind.BALANCES], hours=MAX_HOURS + STALE_HOURS)
        rows = _last(_balances(events, site).filter(source="measured"), hours=MAX_HOURS)
        hours = rows.select(pl.datetime_range(pl.col("time").min(), pl.col("time").max(), "1h").alias("time"))
        training = int(_TRAINING_SHARE * len(hours))
        early = pl.col("time") < hours["time"][training]
        rows = rows.filter(early.sum().over("warehouse") >= _MIN_READINGS)
        if len(hours) < MIN_HOURS or len(rows.filter(~early)) < _MIN_READINGS:
            raise ColdcastError(f"The study needs {MIN_HOURS // 24} days of hourly balances, and {sku!r} has too few.")
        names = rows.select("warehouse").unique().sort("warehouse")
        if len(names) > MAX_WAREHOUSES:
            raise ColdcastError(f"The study takes at most {MAX_WAREHOUSES} warehouses, and {sku!r} has {len(names)}.")
        grid = hours.join(names, how="cross", maintain_order="left_right")
        places = events[Kind.WAREHOUSES].cast({"warehouse": pl.String}).unique("warehouse", keep="last")
        places = names.join(places, "warehouse", "left", maintain_order="left")
        return cls(
            sku=sku,
            site=site,
            events=events,
            grid=grid,
            warehouses=names["warehouse"].to_list(),
            readings=_matrix(grid, rows, "quantity"),
            coordinates=places.select("latitude", "longitude").to_numpy(),
            training=training,
        )

    def hide(self, rng: np.random.Generator, share: float) -> Mask:
        """That share of the readings, at random. Each warehouse keeps its first and its last."""
        read = ~np.isnan(self.readings)
        inner = read & (read.cumsum(0) > 1) & (read.cumsum(0) < read.sum(0))
        hidden = np.zeros_like(read)
        for hours in np.split(np.arange(len(read)), [self.training]):
            cells = np.flatnonzero(inner[hours]) + hours[0] * read.shape[1]
            hidden.flat[rng.choice(cells, int(np.ceil(share * len(cells))), replace=False)] = True
        return hidden

    def imputed(self, hidden: Mask) -> tuple[Array, Array]:
        """The live and the revised estimates, from a replay without the hidden readings."""
        shown = self.grid.with_columns(sku=pl.lit(self.sku), quantity=self.readings.ravel(), source=pl.lit(""), row=0)
        shown = shown.filter((~hidden & ~np.isnan(self.readings)).ravel())
        schema = SCHEMAS[Kind.BALANCES]
        readings = pl.concat([schema.to_frame(), shown], how="diagonal_relaxed").select(schema.names()).cast(schema)
        rows = _balances({**self.events, Kind.BALANCES: readings}, self.site)
        return _matrix(self.grid, rows, "live"), _matrix(self.grid, rows, "quantity")


def _last(rows: pl.DataFrame, *, hours: int) -> pl.DataFrame:
    return rows.filter(pl.col("time") > pl.col("time").max() - timedelta(hours=hours))


def _balances(events: Events, site: Site) -> pl.DataFrame:
    pieces: list[pl.DataFrame] = []
    replay(events, site, Tuning(trials=0), on_balances=pieces.append)
    return pl.concat(pieces).cast({"warehouse": pl.String})


def _matrix(grid: pl.DataFrame, rows: pl.DataFrame, column: str) -> Array:
    values = grid.join(rows, ["time", "warehouse"], "left", maintain_order="left")[column]
    return values.to_numpy().reshape(grid["time"].n_unique(), -1)
