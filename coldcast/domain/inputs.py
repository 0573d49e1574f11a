"""The one declaration of each input. Its schema, option, argument, topic, message and docs are derived from here.

`coldcast --help` imports this module, so it loads no library.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from math import inf

DEFAULT_WAREHOUSE = "main"
PRICE_TYPES = ("normal", "promotion", "discount")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
CASE = "case"  # the unit that a product's case size converts
MAX_QUANTITY = 1e9
MAX_LEAD_DAYS = 84


class Kind(StrEnum):
    """In the order in which a replay applies them. The value names the option, the argument and the topic."""

    WAREHOUSES = "warehouses"
    PRODUCTS = "products"
    SUPPLIERS = "suppliers"
    PROMOTIONS = "promotions"
    CLOSURES = "closures"
    ADJUSTMENTS = "adjustments"
    PURCHASES = "purchases"
    ORDERS = "orders"
    RECEIPTS = "receipts"
    BALANCES = "balances"


class Shape(Enum):
    LINES = auto()  # they add up; of those with one key, one version counts
    READINGS = auto()  # each measures a stock at one time
    KEYED = auto()  # a later row replaces the one with its key, and withdraws it if it has a cancelled status


Type = Enum(
    "Type",
    "TIME TIMED DATE WEEKDAYS CODE ID TEXT UNIT QUANTITY NUMBER DAYS SHARE DEGREES INTEGER "
    "FLAG PRICE_TYPE STATUS BLOCKED",
)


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
    without_id: tuple[str, ...] = ()  # of a plan: the fields that stand in for an `id` that it lacks
    merged: bool = False  # a blank erases nothing of the row that it replaces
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
    def counted(self) -> bool:
        """Whether its quantities may come in a unit of their own."""
        return any(field.type is Type.UNIT for field in self.public.values())

    @cached_property
    def required(self) -> list[str]:
        return [field.name for field in self.fields if field.required]


_POSITIVE, _NOT_NEGATIVE = (1e-9, MAX_QUANTITY), (0, MAX_QUANTITY)
_SKU = Field("sku", Type.CODE, required=True)
_WAREHOUSE = Field("warehouse", Type.CODE, "none means all")
_STATUS = (Field("status", Type.STATUS), Field("cancelled", Type.TEXT, reader_only=True))
_ID = Field("id", Type.ID, "a later row with it replaces this one")
_KNOWN = Field("time", Type.TIME, "when it became known")
_SPAN = (
    Field("start", Type.DATE, required=True),
    Field("end", Type.DATE, "inclusive", required=True, not_before="start"),
)
_UNIT = Field("unit", Type.UNIT, "cases are converted by the case size")
_LEAD_TIME = (
    Field("lead_time_days", Type.DAYS, limits=_NOT_NEGATIVE),
    Field("lead_time_unit", Type.TEXT, reader_only=True),
)
_STOCK = (
    Field("time", Type.TIME, required=True),
    Field("date", Type.DATE, reader_only=True),
    Field("year", Type.TEXT, "beside a week's number, or a month and a day", reader_only=True),
    Field("month", Type.TEXT, reader_only=True),
    Field("warehouse", Type.CODE, default=DEFAULT_WAREHOUSE),
    _SKU,
    Field("item", Type.TEXT, "its name, which stands in where SKUs are not kept", reader_only=True),
    Field("quantity", Type.QUANTITY, required=True),
)
_LINE = (
    *_STOCK,
    Field("timed", Type.TIMED, "false if the line had only a date; `time` is then the start of that local day"),
    Field("plus", Type.QUANTITY, "a second column of quantities", reader_only=True),
    Field("minus", Type.QUANTITY, "the part of the quantity that was cancelled", reader_only=True),
    Field("id", Type.ID),
    Field("revision", Type.INTEGER),
    Field("order", Type.TEXT, "the order or invoice that the line is part of", reader_only=True),
    Field("kind", Type.TEXT, "of movement", reader_only=True),
    *_STATUS,
    Field("stage", Type.TEXT, "a second status, such as the payment's", reader_only=True),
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
            Field("unit", Type.UNIT, reader_only=True),
            Field("due", Type.DATE, "the day on which it counts; read only under this name"),
        ),
    ),
    Kind.BALANCES: Input(
        "stock counts or hourly balances",
        Shape.READINGS,
        key=("warehouse", "sku", "location", "time"),
        fields=(
            *_STOCK,
            Field("location", Type.CODE, "a bin"),
            Field("lot", Type.CODE),
            Field("expires", Type.DATE),
            Field("status", Type.BLOCKED, "`blocked` stock cannot be sold"),
            _STATUS[1],
            _UNIT,
            Field("full_count", Type.FLAG, "true if bins that are not listed at this time are empty"),
        ),
        max_years=10,
    ),
    Kind.RECEIPTS: Input(
        "goods received",
        Shape.LINES,
        key=("warehouse", "sku", "id"),
        fields=(*_LINE, Field("expires", Type.DATE), _UNIT, Field("purchase", Type.ID, "the id of the one it fills")),
    ),
    Kind.PURCHASES: Input(
        "open purchases",
        Shape.KEYED,
        key=("warehouse", "sku", "id"),
        without_id=("due", "quantity", "supplier", "expires"),
        fields=(
            _ID,
            Field("order", Type.ID, "the number of a purchase order, which several rows may share", reader_only=True),
            Field("warehouse", Type.CODE, default=DEFAULT_WAREHOUSE),
            _SKU,
            Field("quantity", Type.QUANTITY, required=True, limits=_NOT_NEGATIVE),
            Field("due", Type.DATE, required=True),
            Field("outstanding", Type.QUANTITY, "what has not been received", reader_only=True),
            Field("kind", Type.TEXT, "of document", reader_only=True),
            Field("received", Type.NUMBER, "so far", limits=_NOT_NEGATIVE),
            Field("expires", Type.DATE),
            Field("supplier", Type.CODE),
            _UNIT,
            Field("revision", Type.INTEGER),
            *_STATUS,
        ),
    ),
    Kind.PROMOTIONS: Input(
        "past and planned promotions",
        Shape.KEYED,
        key=("warehouse", "sku", "id"),
        without_id=("start", "end", "discount"),
        fields=(
            _WAREHOUSE,
            _SKU,
            *_SPAN,
            Field("discount", Type.SHARE, "0.2, 20, 20% or 8折", limits=(0, 1)),
            _ID,
            _KNOWN,
            *_STATUS,
        ),
    ),
    Kind.CLOSURES: Input(
        "days on which a warehouse is shut or an item is off sale",
        Shape.KEYED,
        key=("warehouse", "sku", "id"),
        without_id=("start", "end"),
        fields=(_ID, _WAREHOUSE, Field("sku", Type.CODE, "none shuts the warehouse"), *_SPAN, *_STATUS),
    ),
    Kind.ADJUSTMENTS: Input(
        "planners' changes to the forecast",
        Shape.KEYED,
        key=("warehouse", "sku", "category", "id"),
        without_id=("start", "end"),
        fields=(
            _ID,
            _WAREHOUSE,
            Field("sku", Type.CODE),
            Field("category", Type.CODE),
            _SPAN[0],
            Field("end", Type.DATE, "inclusive; none means until withdrawn", not_before="start"),
            Field("factor", Type.NUMBER, limits=(0, 1000)),
            Field("quantity", Type.NUMBER, "the total over its days", limits=_NOT_NEGATIVE),
            Field("reason", Type.TEXT),
            _KNOWN,
            *_STATUS,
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
        key=("warehouse", "sku"),
        fields=(
            _SKU,
            Field("name", Type.TEXT),
            Field("unit", Type.TEXT),
            Field("shelf_life_days", Type.DAYS, limits=_POSITIVE),
            Field("shelf_life_unit", Type.TEXT, reader_only=True),
            *_LEAD_TIME,
            Field("case_size", Type.NUMBER, limits=_POSITIVE),
            _WAREHOUSE,
            Field("supplier", Type.CODE),
            Field("category", Type.CODE),
            Field("unit_cost", Type.NUMBER, limits=_NOT_NEGATIVE),
            Field("unit_price", Type.NUMBER, limits=_NOT_NEGATIVE),
            Field("min_quantity", Type.NUMBER, limits=_NOT_NEGATIVE),
            Field("min_remaining_days", Type.DAYS, "of life that customers want", limits=_NOT_NEGATIVE),
            Field("service_level", Type.SHARE, limits=(0.5, 0.999)),
            Field("replaces", Type.CODE, "the SKU whose history and stock it takes over"),
            Field("first_day", Type.DATE),
            Field("last_day", Type.DATE),
        ),
        merged=True,
        compacted=True,
    ),
    Kind.SUPPLIERS: Input(
        "suppliers' terms",
        Shape.KEYED,
        key=("warehouse", "supplier"),
        fields=(
            Field("supplier", Type.CODE, required=True),
            _WAREHOUSE,
            Field("delivery_days", Type.WEEKDAYS, "such as `Mon Thu`"),
            *_LEAD_TIME,
            Field("min_order_value", Type.NUMBER, limits=_NOT_NEGATIVE),
        ),
        merged=True,
        compacted=True,
    ),
}
TIMED = tuple(kind for kind in Kind if INPUTS[kind].shape is not Shape.KEYED)
