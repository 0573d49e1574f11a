"""Checked events. A batch is a polars frame of one kind, with exactly the columns of its schema."""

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
    **dict.fromkeys((Type.TIMED, Type.STATUS), pl.Boolean),
    **dict.fromkeys((Type.CODE, Type.ID, Type.TEXT), pl.String),
    **dict.fromkeys((Type.QUANTITY, Type.NUMBER, Type.DAYS, Type.SHARE, Type.DEGREES), pl.Float64),
}
# A file and its row number, or a topic's partition and the message's offset.
_ORIGIN = {"source": pl.String, "row": pl.Int64}


def _schema(spec: Input) -> pl.Schema:
    """A status is kept as `cancelled`. An optional field may be null, unless it is a boolean or has a default."""
    kept = (field for field in spec.fields if not field.reader_only)
    columns = {"cancelled" if each.type is Type.STATUS else each.name: _DTYPES[each.type] for each in kept} | _ORIGIN
    if spec.shape is Shape.READINGS:  # they come by the ten million, and categories halve their memory
        columns |= {name: pl.Categorical() for name, dtype in columns.items() if dtype == pl.String}
    return pl.Schema(columns)


SCHEMAS = {kind: _schema(INPUTS[kind]) for kind in Kind}
# `content` is the row as a JSON object, holding only the fields that we read, so nothing personal.
REJECTED = pl.Schema({**_ORIGIN, "reason": pl.String, "content": pl.String})

Events = dict[Kind, pl.DataFrame]
