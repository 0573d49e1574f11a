"""Each output, declared once: as a message, from which its table's columns, its topic and its docs are derived.

A message is keyed, and the highest `version` of a key is the truth. A field that is added needs a default, so that
older messages still decode.
"""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal, get_args, get_origin

import msgspec
import polars as pl

from coldcast.domain.events import INSTANT

Date = date  # for a message with a field of that name
SCHEMA = 1
KEY = ("warehouse", "sku")  # of a series
QUANTILES = [f"q{level}" for level in range(10, 100, 10)]
_DTYPES = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean, date: pl.Date, datetime: INSTANT}


class Message(msgspec.Struct, frozen=True, kw_only=True):
    schema: int
    version: int


class Deciles(msgspec.Struct, frozen=True, kw_only=True):
    """As keywords, these follow the fields of a subclass that are not."""

    mean: float
    q10: float
    q20: float
    q30: float
    q40: float
    q50: float
    q60: float
    q70: float
    q80: float
    q90: float


class _Weekly(Deciles, frozen=True):
    horizon: int
    week: date


class Horizon(_Weekly, frozen=True, kw_only=True):
    """The demand of one coming week: its mean, its deciles, and the model's mean before any adjustment."""

    baseline: float | None = None


class Forecast(Message, frozen=True):
    """All horizons of one series. `origin` is the Monday of the last complete week."""

    warehouse: str
    sku: str
    origin: date
    model: str
    horizons: list[Horizon]


class Day(Deciles, frozen=True):
    """The demand of one coming day: its mean and its deciles."""

    horizon: int
    day: date


class Days(Message, frozen=True):
    """The 28 coming days of one series. `origin` is the last complete day."""

    warehouse: str
    sku: str
    origin: date
    model: str
    horizons: list[Day]


class Week(Message, frozen=True):
    """One week of one series. `demand` is `sold` plus the estimated loss."""

    warehouse: str
    sku: str
    week: date
    sold: float
    returned: float
    demand: float
    smoothed: float | None
    complete: bool


class Balance(msgspec.Struct, frozen=True):
    """`live` is the estimate made as the hour closed, and `low` to `high` its 90% interval."""

    warehouse: str
    quantity: float
    source: Literal["measured", "imputed"]
    live: float | None
    low: float | None
    high: float | None


class Balances(Message, frozen=True):
    """All warehouses of one SKU in one hour."""

    sku: str
    time: datetime
    warehouses: list[Balance]


class Outlook(Message, frozen=True):
    """What one series has, needs and should buy. `day1` is the demand on `date`; `note` explains any nulls."""

    warehouse: str
    sku: str
    date: date
    stock_time: datetime | None
    on_hand: float | None
    source: Literal["measured", "imputed"] | None
    days_of_cover: float | None
    run_out_chance: float | None
    shortfall: float | None
    expiring: float | None
    buy: float | None
    lead_time_days: float | None
    shelf_life_days: float | None
    case_size: float | None
    service_level: float | None
    note: str | None
    day1: float | None
    day2: float | None
    day3: float | None
    day4: float | None
    day5: float | None
    day6: float | None
    day7: float | None
    day8: float | None
    day9: float | None
    day10: float | None
    day11: float | None
    day12: float | None
    day13: float | None
    day14: float | None
    on_order: float | None = None
    booked: float | None = None
    arrives: Date | None = None
    run_out_date: Date | None = None
    top_up_to: float | None = None
    supplier: str | None = None
    next_arrives: Date | None = None
    cover_demand: float | None = None
    safety_stock: float | None = None
    expected_waste: float | None = None
    arriving: float | None = None
    overdue: float | None = None
    unusable: float | None = None
    read_at: datetime | None = None
    transfer_in: float | None = None
    transfer_out: float | None = None


class Move(msgspec.Struct, frozen=True):
    source: str = msgspec.field(name="from")
    to: str
    quantity: float
    arrives: date
    waste_saved: float


class Transfers(Message, frozen=True):
    """All that should move of one SKU. An empty list withdraws what was suggested before."""

    sku: str
    moves: list[Move]


class Rejected(Message, frozen=True):
    """An event that was not counted. `source` is its topic and partition, and `row` its offset."""

    source: str
    row: int
    reason: str
    content: str | None


@dataclass(frozen=True)
class Output:
    message: type[Message]
    key: tuple[str, ...]  # the fields whose values, as a JSON array, are the message's key
    compacted: bool = True
    leading: tuple[str, ...] = ()  # the table's first columns, where their order is not the message's

    @cached_property
    def schema(self) -> pl.Schema:
        """Of the table. A message that holds a list stands for a row for each of its members."""
        columns = _columns(self.message)
        return pl.Schema({name: columns[name] for name in (*self.leading, *columns)})


def _columns(struct: Any) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for field in msgspec.structs.fields(struct):
        if get_origin(field.type) is list:
            columns |= _columns(get_args(field.type)[0])
        elif field.name not in Message.__struct_fields__:
            own = get_args(field.type)[0] if type(None) in get_args(field.type) else field.type
            columns[field.encode_name] = pl.Enum(get_args(own)) if get_origin(own) is Literal else _DTYPES[own]
    return columns


# By the name of the file, the topic and the API's field.
OUTPUTS = {
    "forecasts": Output(Forecast, KEY, leading=(*KEY, "origin", "horizon", "week", "mean", *QUANTILES, "model")),
    "days": Output(Days, KEY, leading=(*KEY, "origin", "horizon", "day", "mean", *QUANTILES, "model")),
    "outlook": Output(Outlook, KEY),
    "transfers": Output(Transfers, ("sku",)),
    "weeks": Output(Week, (*KEY, "week")),
    "balances": Output(Balances, ("sku", "time"), compacted=False, leading=("time", *KEY)),
    "rejected": Output(Rejected, ("source", "row"), compacted=False),
}
