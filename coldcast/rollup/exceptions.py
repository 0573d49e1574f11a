"""What needs a planner's attention, worst first within each kind."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import polars as pl

from coldcast.domain.settings import Site
from coldcast.domain.time import DAY, date_of, day_of
from coldcast.domain.watermark import Watermark

RUN_OUT, SPOIL, CHANGED, SILENT = KINDS = ("Will run out", "Will spoil", "Changed sharply", "Feed silent")
_SCHEMA = pl.Schema({"kind": pl.String, "item": pl.UInt32, "warehouse": pl.String, "text": pl.String})
_UNREAD_HOURS = 24
_SMALL = 5  # units a week; a smaller change is no news, however large a share it is

_Row = tuple[str, int | None, str, str]


def exceptions(items: pl.DataFrame, watermark: Watermark, site: Site) -> pl.DataFrame:
    """`item` is a row of `items`, or null for a whole warehouse."""
    return pl.DataFrame([*_stock(items), *_changes(items), *_silences(items, watermark, site)], _SCHEMA, orient="row")


def _stock(items: pl.DataFrame) -> Iterator[_Row]:
    for row in _worst(items, pl.col("run_out_chance") >= 0.5, by=pl.col("shortfall")):
        chance = f"{min(row['run_out_chance'], 0.99):.0%} likely"
        text = f"About {_amount(row, 'shortfall')} short before a new order could arrive ({chance})"
        yield RUN_OUT, row["item"], row["warehouse"], text
    spoiling = pl.col("expiring") > pl.col("on_hand").clip(0) / 10
    for row in _worst(items, spoiling, by=pl.col("expiring")):
        text = f"About {_amount(row, 'expiring')} of {_amount(row, 'on_hand')} will expire unsold"
        yield SPOIL, row["item"], row["warehouse"], text


def _changes(items: pl.DataFrame) -> Iterator[_Row]:
    usual = pl.col("usual")
    past, coming = (pl.col("last") - usual).abs(), (pl.col("middle") - usual).abs()
    least = pl.max_horizontal(usual / 2, _SMALL)
    jumped = (past > least) & (past > 3 * pl.col("scatter"))
    will_jump = (coming > least) & ~usual.is_between("low", "high") & (coming > 2 * pl.col("scatter"))
    for row in _worst(items.with_columns(jumped=jumped), jumped | will_jump, by=pl.max_horizontal(past, coming)):
        now = f"{_amount(row, 'last')} last week" if row["jumped"] else f"{_amount(row, 'middle')} forecast this week"
        yield CHANGED, row["item"], row["warehouse"], f"{now}, usually {_amount(row, 'usual')}"


def _silences(items: pl.DataFrame, watermark: Watermark, site: Site) -> Iterator[_Row]:
    for outage in watermark.outages:
        first, last = date_of(outage.first_day), date_of(outage.last_day)
        if date_of(watermark.today(site.zone)) - last <= timedelta(days=7):
            yield SILENT, None, outage.warehouse, f"No orders from {first} to {last}; counted as usual demand"
    stale = pl.col("unread_hours").is_null() | (pl.col("unread_hours") > _UNREAD_HOURS)
    read = items.filter("ever_read").group_by("warehouse").agg(stale.sum(), pl.len()).sort("warehouse")
    for warehouse, count, total in read.iter_rows():
        if watermark.orders and watermark.balances and watermark.orders - watermark.balances > 2 * DAY:
            yield SILENT, None, warehouse, f"No stock readings after {date_of(day_of(watermark.balances, site.zone))}"
        elif count:
            yield SILENT, None, warehouse, f"No stock reading for over a day, for {count:,} of {total:,} items"


def _worst(items: pl.DataFrame, wanted: pl.Expr, *, by: pl.Expr) -> Iterator[dict[str, Any]]:
    return items.filter(wanted).sort(-by, "warehouse", "sku").iter_rows(named=True)


def _amount(row: dict[str, Any], column: str) -> str:
    return f"{row[column]:,.{0 if row[column] >= 10 else 1}f} {row['unit'] or ''}".strip()
