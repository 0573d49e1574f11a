"""Checked events. A batch is a polars frame of one kind, with exactly the columns given here."""

from enum import StrEnum

import polars as pl


class Kind(StrEnum):
    """A kind of input. The value names its option, its simulated file and its topic."""

    WAREHOUSES = "warehouses"
    PRODUCTS = "products"
    PROMOTIONS = "promotions"
    ORDERS = "orders"
    RECEIPTS = "receipts"
    BALANCES = "balances"


DEFAULT_WAREHOUSE = "main"
PRICE_TYPES = ("normal", "promotion", "discount")
INSTANT = pl.Datetime("us", "UTC")

_Columns = dict[str, pl.DataType | type[pl.DataType]]

# A file and its row number, or a topic's partition and the message's offset.
_ORIGIN: _Columns = {"source": pl.String, "row": pl.Int64}
_STOCK: _Columns = {"time": INSTANT, "warehouse": pl.String, "sku": pl.String, "quantity": pl.Float64}
# `timed` is false for a line that had only a date; its `time` is then the start of that local day.
_LINE: _Columns = {**_STOCK, "timed": pl.Boolean, "id": pl.String, "revision": pl.Int64, "cancelled": pl.Boolean}

_FIELDS: dict[Kind, _Columns] = {
    Kind.WAREHOUSES: {"warehouse": pl.String, "latitude": pl.Float64, "longitude": pl.Float64},
    Kind.PRODUCTS: {
        "sku": pl.String,
        "name": pl.String,
        "unit": pl.String,
        "shelf_life_days": pl.Float64,
        "lead_time_days": pl.Float64,
        "case_size": pl.Float64,
    },
    # A null warehouse means all of them. `end` is inclusive, and `discount` is a share from 0 to 1.
    Kind.PROMOTIONS: {
        "warehouse": pl.String,
        "sku": pl.String,
        "start": pl.Date,
        "end": pl.Date,
        "discount": pl.Float64,
    },
    Kind.ORDERS: {**_LINE, "price_type": pl.Enum(PRICE_TYPES), "unit_price": pl.Float64},
    Kind.RECEIPTS: {**_LINE, "expires": pl.Date},
    Kind.BALANCES: {**_STOCK, "location": pl.String},
}

# Fields that are optional for users may be null, except `warehouse` of a timed kind, `timed` and `cancelled`.
SCHEMAS = {kind: pl.Schema({**fields, **_ORIGIN}) for kind, fields in _FIELDS.items()}
# Balances come by the ten million, and categories halve their memory.
SCHEMAS[Kind.BALANCES].update(dict.fromkeys(("warehouse", "sku", "location", "source"), pl.Categorical()))

# `content` is the row as a JSON object, holding only the fields that we read, so nothing personal.
REJECTED = pl.Schema({**_ORIGIN, "reason": pl.String, "content": pl.String})

Events = dict[Kind, pl.DataFrame]
