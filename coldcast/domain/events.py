"""Checked events. A batch is a polars frame of one kind, with exactly the columns of its schema.

Two rows of a plan lack its required fields. One that has only an `id` and is `cancelled` withdraws every row with that
id, as a tombstone does. A purchase that has nothing says that purchases are given, so that none means none on its way.
A line with no SKU is a change feed's tombstone, and cancels the earlier lines with its `id`.
"""

import polars as pl

from coldcast.domain.inputs import INPUTS, Input, Shape, Type
from coldcast.domain.inputs import PRICE_TYPES as PRICE_TYPES
from coldcast.domain.inputs import Kind as Kind

INSTANT = pl.Datetime("us", "UTC")
_DTYPES: dict[Type, pl.DataType | type[pl.DataType]] = {
    Type.TIME: INSTANT,
    Type.DATE: pl.Date,
    Type.INTEGER: pl.Int64,
    Type.PRICE_TYPE: pl.Enum(PRICE_TYPES),
    **dict.fromkeys((Type.TIMED, Type.FLAG, Type.STATUS, Type.BLOCKED), pl.Boolean),
    **dict.fromkeys((Type.CODE, Type.ID, Type.TEXT, Type.UNIT, Type.WEEKDAYS), pl.String),
    **dict.fromkeys((Type.QUANTITY, Type.NUMBER, Type.DAYS, Type.SHARE, Type.DEGREES), pl.Float64),
}
KEPT_AS = {Type.STATUS: "cancelled", Type.BLOCKED: "blocked"}  # what is kept of a status
# A file and its row number, or a topic's partition and the message's offset.
_ORIGIN = {"source": pl.String, "row": pl.Int64}


def _schema(spec: Input) -> pl.Schema:
    """An optional field may be null, unless it has a default."""
    kept = (field for field in spec.fields if not field.reader_only)
    columns = {KEPT_AS.get(each.type, each.name): _DTYPES[each.type] for each in kept} | _ORIGIN
    if spec.shape is Shape.READINGS:  # they come by the ten million, and categories halve their memory
        columns |= {name: pl.Categorical() for name, dtype in columns.items() if dtype == pl.String}
    return pl.Schema(columns)


SCHEMAS = {kind: _schema(INPUTS[kind]) for kind in Kind}
# `content` is the row as a JSON object, holding only the fields that we read, so nothing personal.
REJECTED = pl.Schema({**_ORIGIN, "reason": pl.String, "content": pl.String})

Events = dict[Kind, pl.DataFrame]
