"""What needs a planner's attention, worst first within each kind, and what could not be assessed."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.time import DAY, date_of, day_of
from coldcast.domain.watermark import Watermark

RUN_OUT, SPOIL, OVERDUE, CHANGED, SILENT, FAULTY = KINDS = (
    *("Will run out", "Will spoil", "Purchase overdue"),
    *("Changed sharply", "Feed silent", "Plan not applied"),
)
BUY = "buy"  # beside the KINDS, what may not have been assessed
_SCHEMA = pl.Schema(
    {"kind": pl.String, "item": pl.UInt32, "warehouse": pl.String, "text": pl.String, "cause": pl.String}
)
_UNREAD_HOURS = 24
_SMALL = 5  # units a week; a smaller change is no news, however large a share it is
_DORMANT_DAYS = 14  # with no sale

_Row = tuple[str, int | None, str, str, str | None]
_stale = pl.col("unread_hours").is_null() | (pl.col("unread_hours") > _UNREAD_HOURS)
_old_stock = (pl.col("source") == "imputed") & (pl.col("stock_time") - pl.col("read_at") > timedelta(days=2))
_recent = (pl.col("date") - pl.col("last_order") <= timedelta(days=_DORMANT_DAYS)).fill_null(False)
_planned = pl.col("coming_cause").str.contains("promotion|adjustment") | pl.col("replaces").is_not_null()
_wanted = _recent | (pl.col("booked") > 0) | _planned


def exceptions(
    items: pl.DataFrame, faults: Mapping[Kind, pl.DataFrame], watermark: Watermark, site: Site
) -> pl.DataFrame:
    """`item` is a row of `items`, or null for a whole warehouse. `text` ends with the `cause`, where one is known."""
    found = pl.DataFrame(
        [*_stock(items), *_changes(items), *_outages(items, watermark, site), *_faults(faults)], _SCHEMA, orient="row"
    )
    return found.with_columns(text=pl.concat_str("text", "cause", separator=": ", ignore_nulls=True))


def unassessed(items: pl.DataFrame) -> pl.DataFrame:
    """The `count` of items for each `kind` and `reason`. An item has one reason in a kind."""
    first_note = pl.col("note").str.split("; ").list.first()
    no_stock = pl.when(pl.col("on_hand").is_null()).then(first_note)
    reasons = {
        BUY: pl.when(pl.col("buy").is_null()).then(first_note),
        RUN_OUT: pl.when(pl.col("run_out_chance").is_null()).then(first_note),
        SPOIL: no_stock.when(_old_stock)
        .then(pl.lit("the stock was last read over two days ago"))
        .when(pl.col("expiring").is_null())
        .then(pl.lit("no shelf life or expiry date")),
        OVERDUE: pl.when(pl.col("on_order").is_null()).then(pl.lit("no purchases given")),
        CHANGED: pl.when(pl.col("usual").is_null()).then(pl.lit("too few weeks of orders to know what is usual")),
    }
    found = items.select(**reasons).unpivot(variable_name="kind", value_name="reason").drop_nulls()
    return found.group_by("kind", "reason", maintain_order=True).len("count")


def _stock(items: pl.DataFrame) -> Iterator[_Row]:
    for row in _worst(items, (pl.col("run_out_chance") >= 0.5) & _wanted, by=pl.col("shortfall")):
        chance = f"{min(row['run_out_chance'], 0.99):.0%} likely"
        text = f"About {_amount(row, 'shortfall')} short before a new order could arrive ({chance})"
        booked = f"{_amount(row, 'booked')} are booked" if row["booked"] else None
        cause = "a purchase is late" if row["overdue"] else booked or row["lead_time_cause"]
        yield RUN_OUT, row["item"], row["warehouse"], text, cause
    spoiling = (pl.col("expiring") > pl.col("on_hand").clip(0) / 10) & ~_old_stock
    for row in _worst(
        items.with_columns(held=pl.sum_horizontal("on_hand", "unusable"), lowered=pl.col("mean") < pl.col("usual")),
        spoiling,
        by=pl.col("expiring"),
    ):
        text = f"About {_amount(row, 'expiring')} of {_amount(row, 'held')} will expire unsold"
        yield SPOIL, row["item"], row["warehouse"], text, row["coming_cause"] if row["lowered"] else None
    for row in _worst(items, pl.col("overdue") > 0, by=pl.col("overdue")):
        text = f"{_amount(row, 'overdue')} not received, due since {row['due_since']}"
        yield OVERDUE, row["item"], row["warehouse"], text, None


def _changes(items: pl.DataFrame) -> Iterator[_Row]:
    usual = pl.col("usual")
    past, coming = (pl.col("last") - usual).abs(), (pl.col("middle") - usual).abs()
    least = pl.max_horizontal(usual / 2, _SMALL)
    jumped = (past > least) & (past > 3 * pl.col("scatter"))
    will_jump = (coming > least) & ~usual.is_between("low", "high") & (coming > 2 * pl.col("scatter"))
    changed = (jumped | will_jump) & _wanted
    for row in _worst(items.with_columns(jumped=jumped), changed, by=pl.max_horizontal(past, coming)):
        now = f"{_amount(row, 'last')} last week" if row["jumped"] else f"{_amount(row, 'mean')} expected this week"
        cause = row["last_cause" if row["jumped"] else "coming_cause"]
        yield CHANGED, row["item"], row["warehouse"], f"{now}, usually {_amount(row, 'usual')}", cause


def _outages(items: pl.DataFrame, watermark: Watermark, site: Site) -> Iterator[_Row]:
    for outage in watermark.past_outages(site.zone):
        first, last = date_of(outage.first_day), date_of(outage.last_day)
        if date_of(watermark.today(site.zone)) - last <= timedelta(days=7):
            yield SILENT, None, outage.warehouse, f"No orders from {first} to {last}; counted as usual demand", None
    read = items.filter("ever_read").group_by("warehouse").agg(_stale.sum(), pl.len()).sort("warehouse")
    for warehouse, count, total in read.iter_rows():
        if watermark.orders and watermark.balances and watermark.orders - watermark.balances > 2 * DAY:
            text = f"No stock readings after {date_of(day_of(watermark.balances, site.zone))}"
            yield SILENT, None, warehouse, text, None
        elif count:
            yield SILENT, None, warehouse, f"No stock reading for over a day, for {count:,} of {total:,} items", None


def _faults(faults: Mapping[Kind, pl.DataFrame]) -> Iterator[_Row]:
    for kind, rows in faults.items():
        for row in rows.sort(pl.all()).iter_rows(named=True):
            named = " ".join(str(row[name]) for name in ("id", "sku", "category", "start") if row.get(name))
            yield FAULTY, None, row["warehouse"] or "", f"In the {kind}, {named}", row["fault"]


def _worst(items: pl.DataFrame, wanted: pl.Expr, *, by: pl.Expr) -> Iterator[dict[str, Any]]:
    return items.filter(wanted).sort(-by, "warehouse", "sku").iter_rows(named=True)


def _amount(row: dict[str, Any], column: str) -> str:
    return f"{row[column]:,.{0 if row[column] >= 10 else 1}f} {row['unit'] or ''}".strip()
