"""The one declaration of each input. Its schema, option, argument, topic, message and docs are derived from here.

`coldcast --help` imports this module, so it loads no library.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from math import inf

DEFAULT_WAREHOUSE = "main"
PRICE_TYPES = ("normal", "promotion", "discount")
MAX_QUANTITY = 1e9


class Kind(StrEnum):
    """In the order in which a replay applies them. The value names the option, the argument and the topic."""

    WAREHOUSES = "warehouses"
    PRODUCTS = "products"
    PROMOTIONS = "promotions"
    ORDERS = "orders"
    RECEIPTS = "receipts"
    BALANCES = "balances"


class Shape(Enum):
    LINES = auto()  # they add up; of those with one key, one version counts
    READINGS = auto()  # each measures a stock at one time
    KEYED = auto()  # a later row replaces the one with its key, and deletes it if it has a cancelled status


Type = Enum("Type", "TIME TIMED DATE CODE ID TEXT QUANTITY NUMBER DAYS SHARE DEGREES INTEGER PRICE_TYPE STATUS")


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    meaning: str = ""  # for the docs, where the name does not say it
    required: bool = False
    reader_only: bool = False  # helps to read other fields, and is in no event or canonical message
    default: str | None = None
    limits: tuple[float, float] = (-inf, inf)  # of a number, inclusive
    not_before: str | None = None  # of a date: the field that it may not precede


@dataclass(frozen=True)
class Input:
    holds: str
    shape: Shape
    key: tuple[str, ...]  # a part that is not required may be null
    fields: tuple[Field, ...]
    compacted: bool = False  # its topic, whose messages must then have keys
    max_years: int = 30  # between the first and the last of a run's lines or readings

    @cached_property
    def columns(self) -> dict[str, Field]:
        """What the reader looks for."""
        return {field.name: field for field in self.fields if field.type is not Type.TIMED}

    @cached_property
    def public(self) -> dict[str, Field]:
        """The fields of a canonical message."""
        return {name: field for name, field in self.columns.items() if not field.reader_only}

    @cached_property
    def required(self) -> list[str]:
        return [field.name for field in self.fields if field.required]


_POSITIVE, _NOT_NEGATIVE = (1e-9, MAX_QUANTITY), (0, MAX_QUANTITY)
_SKU = Field("sku", Type.CODE, required=True)
_WAREHOUSE = Field("warehouse", Type.CODE, "none means all")
_STATUS = (Field("status", Type.STATUS), Field("cancelled", Type.TEXT, reader_only=True))
_STOCK = (
    Field("time", Type.TIME, required=True),
    Field("date", Type.DATE, reader_only=True),
    Field("warehouse", Type.CODE, default=DEFAULT_WAREHOUSE),
    _SKU,
    Field("quantity", Type.QUANTITY, required=True),
)
_LINE = (
    *_STOCK,
    Field("timed", Type.TIMED, "false if the line had only a date; `time` is then the start of that local day"),
    Field("plus", Type.QUANTITY, "a second column of quantities", reader_only=True),
    Field("unit", Type.TEXT, reader_only=True),
    Field("id", Type.ID),
    Field("revision", Type.INTEGER),
    Field("order", Type.TEXT, "the order or invoice that the line is part of", reader_only=True),
    Field("kind", Type.TEXT, "of movement", reader_only=True),
    *_STATUS,
    Field("counterpart", Type.TEXT, "the warehouse of a reversal", reader_only=True),
)

# In the order in which users meet them.
INPUTS = {
    Kind.ORDERS: Input(
        "order lines",
        Shape.LINES,
        key=("warehouse", "sku", "id"),
        fields=(
            *_LINE,
            Field("price_type", Type.PRICE_TYPE, ", ".join(PRICE_TYPES)),
            Field("unit_price", Type.NUMBER, limits=_NOT_NEGATIVE),
        ),
    ),
    Kind.BALANCES: Input(
        "hourly stock balances",
        Shape.READINGS,
        key=("warehouse", "sku", "location", "time"),
        fields=(
            *_STOCK,
            Field("location", Type.CODE, "a bin, which a column `lot` may divide"),
            Field("lot", Type.CODE, reader_only=True),
        ),
        max_years=10,
    ),
    Kind.RECEIPTS: Input(
        "goods received", Shape.LINES, key=("warehouse", "sku", "id"), fields=(*_LINE, Field("expires", Type.DATE))
    ),
    Kind.PROMOTIONS: Input(
        "past and planned promotions",
        Shape.KEYED,
        key=("warehouse", "sku", "start", "end", "discount"),
        fields=(
            _WAREHOUSE,
            _SKU,
            Field("start", Type.DATE, required=True),
            Field("end", Type.DATE, "inclusive", required=True, not_before="start"),
            Field("discount", Type.SHARE, "0.2, 20, 20% or 8折", limits=(0, 1)),
        ),
    ),
    Kind.WAREHOUSES: Input(
        "warehouses' coordinates",
        Shape.KEYED,
        key=("warehouse",),
        fields=(
            Field("warehouse", Type.CODE, required=True),
            Field("latitude", Type.DEGREES, required=True, limits=(-90, 90)),
            Field("longitude", Type.DEGREES, required=True, limits=(-180, 180)),
        ),
        compacted=True,
    ),
    Kind.PRODUCTS: Input(
        "products' names and terms",
        Shape.KEYED,
        key=("sku",),
        fields=(
            _SKU,
            Field("name", Type.TEXT),
            Field("unit", Type.TEXT),
            Field("shelf_life_days", Type.DAYS, "a bare `Shelf life` is in days", limits=_POSITIVE),
            Field("lead_time_days", Type.DAYS, "a bare `Lead time` is in days", limits=_NOT_NEGATIVE),
            Field("case_size", Type.NUMBER, limits=_POSITIVE),
        ),
        compacted=True,
    ),
}
TIMED = tuple(kind for kind in Kind if INPUTS[kind].shape is not Shape.KEYED)
