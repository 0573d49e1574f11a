"""plan.xlsx: the orders by supplier, the parts of every quantity, the exceptions and the state of the data."""

from collections.abc import Sequence
from datetime import datetime, time
from functools import partial
from io import BytesIO
from typing import Any

import polars as pl
import xlsxwriter

from coldcast.domain.outputs import KEY
from coldcast.domain.time import date_of, monday_of
from coldcast.rollup.exceptions import BUY
from coldcast.rollup.read_model import LAST_WEEKS, ReadModel

PLAN = "plan.xlsx"
_LISTED = 50  # exceptions of each kind
_TEXT, _WHOLE, _AMOUNT, _EXACT, _SHARE = "@", "#,##0", "#,##0.0", "General", "0%"
_MONEY, _DATE = "#,##0.00", "ddd yyyy-mm-dd"
_TITLE = {"bold": True, "text_wrap": True, "valign": "top", "bg_color": "#E3EEF0", "bottom": 1}
_TITLE_ROW = 1
_Columns = dict[str, tuple[str, int, str]]  # for each column of a frame: its title, width and number format
_ITEM: _Columns = {"warehouse": ("Warehouse", 13, _TEXT), "sku": ("SKU", 17, _TEXT), "name": ("Name", 30, _TEXT)}
_COMING = {"mean": "Mean", "low": "80% range from", "middle": "Median", "high": "80% range to"}
_ORDER: _Columns = {
    "supplier": ("Supplier", 22, _TEXT),
    "warehouse": _ITEM["warehouse"],
    "arrives": ("Arrives", 15, _DATE),
}
_SUPPLIERS: _Columns = {
    **_ORDER,
    "lines": ("Lines", 8, _WHOLE),
    "cases": ("Cases", 8, _WHOLE),
    "value": ("Value", 12, _MONEY),
    "min_order_value": ("Supplier's minimum", 12, _MONEY),
    "gap": ("Short of the minimum", 12, _MONEY),
}
_PARTS: _Columns = {
    "next_arrives": ("Delivery after this one", 15, _DATE),
    "cover_demand": ("Demand until then", 10, _AMOUNT),
    "safety_stock": ("+ Safety stock", 10, _AMOUNT),
    "expected_waste": ("+ Expected waste", 10, _AMOUNT),
    "on_hand": ("- Usable stock", 10, _AMOUNT),
    "arriving": ("- On order, in time", 10, _AMOUNT),
    "transfer_out": ("+ Sent to other warehouses", 12, _AMOUNT),
    "shortfall": ("- Lost before it arrives", 11, _AMOUNT),
    "needed": ("= Needed", 10, _AMOUNT),
    "case_size": ("Case size", 8, _EXACT),
    "min_quantity": ("Minimum", 10, _EXACT),
}
_LINES: _Columns = {
    **_ORDER,
    **_ITEM,
    "buy": ("Quantity", 10, _EXACT),
    "unit": ("Unit", 8, _TEXT),
    "cases": _SUPPLIERS["cases"],
    "value": _SUPPLIERS["value"],
    **_PARTS,
    "note": ("Note", 50, _TEXT),
}
_TRANSFERS: _Columns = {
    "sku": _ITEM["sku"],
    **{name: (name.title(), 13, _TEXT) for name in ("from", "to")},
    "quantity": _LINES["buy"],
    "arrives": _ORDER["arrives"],
    "waste_saved": ("Waste saved", 10, _AMOUNT),
}
_TOTALS: _Columns = {
    "warehouse": _ITEM["warehouse"],
    "category": ("Category", 17, _TEXT),
    "week": ("Week of", 12, "yyyy-mm-dd"),
    **{
        name: (title, 12, _WHOLE)
        for name, title in {"mean": "Mean", "q10": _COMING["low"], "q90": _COMING["high"]}.items()
    },
    "value": _SUPPLIERS["value"],
}
_DATA: _Columns = {
    "warehouse": _ITEM["warehouse"],
    "items": ("Items", 10, _WHOLE),
    "forecast": ("With a forecast", 10, _WHOLE),
    "planned": ("With a quantity to buy", 12, _WHOLE),
    "last_order": ("Last order", 12, "yyyy-mm-dd"),
    "last_reading": ("Last stock reading", 18, "yyyy-mm-dd hh:mm"),
    "filled": ("Hours filled, last 14 days", 13, "0.0%"),
    "lost": ("Demand lost, last 4 weeks", 13, "0.0%"),
    "silent_days": ("Days the order feed was down", 15, _WHOLE),
}


def workbook(plan: ReadModel, notice: str = "") -> bytes:
    """`notice` leads every sheet."""
    items, file = plan.items, BytesIO()
    needed = pl.col("top_up_to") - pl.col("on_hand").clip(0) - pl.col("arriving") - pl.col("shortfall")
    needed += pl.col("transfer_out").fill_null(0)
    lines = plan.buying.select("item", "cases", "value").join(items, on="item", maintain_order="left")
    missing = "".join(
        f" No quantity for {count:,}: {reason}." for _, reason, count in plan.unassessed.filter(kind=BUY).iter_rows()
    )
    exceptions = plan.exceptions.filter(pl.int_range(pl.len()).over("kind") < _LISTED)
    exceptions = exceptions.join(items.select("item", "sku", "name"), on="item", how="left", maintain_order="left")
    local = pl.col("last_reading").dt.convert_time_zone(plan.site.time_zone).dt.replace_time_zone(None)
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        # Dated by the data, so that the same input gives the same file.
        book.set_properties({"title": "Buying plan", "created": datetime.combine(plan.today, time())})
        sheet = partial(_sheet, book, notice)
        lead = f"To order on {plan.today}. Each quantity is what is needed, rounded up to cases and to the minimum."
        sheet("Orders", lines.with_columns(needed=needed), _LINES, lead + missing)
        sheet("Suppliers", plan.suppliers, _SUPPLIERS, f"One order for each supplier, warehouse and delivery.{missing}")
        sheet(
            "Buying list",
            items.sort(-pl.col("buy").sign(), *KEY, nulls_last=True).with_columns(
                cases=(pl.col("buy") / pl.col("case_size")).round()
            ),
            _buying_columns(plan),
            f"Every item on {plan.today}. Buy already allows for what is on order.",
        )
        sheet(
            "Exceptions",
            exceptions,
            {"kind": ("Exception", 17, _TEXT), **_ITEM, "text": ("Detail", 70, _TEXT)},
            f"{plan.exceptions.height:,} in all. Of each kind, up to {_LISTED} are listed, the worst first.",
        )
        if plan.transfers.height:
            sheet(
                "Transfers",
                plan.transfers,
                _TRANSFERS,
                "Stock that would spoil where it is. The orders allow for these.",
            )
        sheet(
            "Totals",
            plan.totals,
            _TOTALS,
            "Demand by week, with its value at selling prices. An empty name means all.",
        )
        about = f"Time zone {plan.site.time_zone}; {plan.model.name if plan.model else 'no forecasts'}."
        sheet("Data", plan.warehouses.with_columns(local), _DATA, about, plan.notes)
    return file.getvalue()


def _buying_columns(plan: ReadModel) -> _Columns:
    coming = plan.weeks.stop
    mondays = [date_of(monday_of(week)) for week in range(coming - len(LAST_WEEKS), coming + 1)]
    return {
        **_ITEM,
        "unit": ("Unit", 8, _TEXT),
        "buy": ("Buy", 9, _EXACT),
        "cases": ("Cases", 8, _WHOLE),
        "on_hand": ("On hand", 10, _AMOUNT),
        "source": ("Stock is", 10, _TEXT),
        "on_order": ("On order", 10, _AMOUNT),
        "top_up_to": ("Top up to", 10, _AMOUNT),
        "days_of_cover": ("Days of cover", 9, _AMOUNT),
        "run_out_chance": ("Chance of running out", 12, _SHARE),
        "expiring": ("Likely to expire", 10, _AMOUNT),
        **{name: (f"{title}, week of {mondays[-1]}", 17, _AMOUNT) for name, title in _COMING.items()},
        **{name: (f"Demand, week of {monday}", 16, _AMOUNT) for name, monday in zip(LAST_WEEKS, mondays, strict=False)},
        "note": ("Note", 50, _TEXT),
    }


def _sheet(
    book: Any, notice: str, name: str, frame: pl.DataFrame, columns: _Columns, lead: str, notes: Sequence[str] = ()
) -> None:
    """The lead and the titles stay in view. Notes can be many, so they go below the table."""
    sheet = book.add_worksheet(name)
    sheet.write_string(0, 0, f"{notice} {lead}".strip(), book.add_format({"bold": bool(notice)}))
    for row, line in enumerate(notes, _TITLE_ROW + frame.height + 2):
        sheet.write_string(row, 0, line)
    for place, (column, (title, width, number_format)) in enumerate(columns.items()):
        placing = {"align": "left" if number_format == _TEXT else "right", "indent": 1}
        style = book.add_format({"num_format": number_format, "bold": column == "buy", **placing})
        sheet.set_column(place, place, width + 1, style)
        sheet.write_string(_TITLE_ROW, place, title, book.add_format(_TITLE | placing))
        # Each cell is written as its column's type, so no text can become a formula or a link.
        values = frame[column]
        write = sheet.write_number if values.dtype.is_numeric() else sheet.write_string
        write = sheet.write_datetime if values.dtype.is_temporal() else write
        for row, value in enumerate(values, _TITLE_ROW + 1):
            if value is not None:
                write(row, place, value, style)
    sheet.set_row(_TITLE_ROW, 48)
    sheet.freeze_panes(_TITLE_ROW + 1, 0)
    sheet.autofilter(_TITLE_ROW, 0, _TITLE_ROW + frame.height, len(columns) - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(_TITLE_ROW)
