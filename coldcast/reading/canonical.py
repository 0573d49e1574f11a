"""Events as the JSON that needs no settings to be read back."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.events import SCHEMAS, Kind
from coldcast.domain.settings import Site
from coldcast.reading.profile import REQUIRED


@cache
def message_type(kind: Kind) -> type[msgspec.Struct]:
    """One canonical object. Times and dates are ISO 8601 text."""
    fields: list[Any] = []
    for name, dtype in SCHEMAS[kind].items():
        if name not in ("timed", "source", "row"):
            plain = float if dtype.is_float() else int if dtype.is_integer() else str
            name = "status" if name == "cancelled" else name
            fields.append((name, plain) if name in REQUIRED[kind] else (name, plain | None, None))
    return msgspec.defstruct(kind.title().removesuffix("s"), fields, kw_only=True, forbid_unknown_fields=True, gc=False)


def sift(kind: Kind, texts: Sequence[bytes | str], rows: Sequence[int]) -> tuple[pl.DataFrame, list[int]]:
    """The cells of the texts that are canonical objects or arrays of them, and the places of the other texts."""
    decode = _decoder(kind).decode
    found: list[Any] = []
    others, rest = [], iter(texts)
    while len(found) < len(texts):
        try:
            found.extend(map(decode, rest))  # keeps what came before a fault, and `rest` goes on after it
        except (msgspec.MsgspecError, ValueError):
            others.append(len(found))
            found.append([])
    found_rows = rows
    if list in set(map(type, found)):
        arrays = [each if type(each) is list else [each] for each in found]
        found, found_rows = list(chain.from_iterable(arrays)), np.repeat(rows, list(map(len, arrays))).tolist()
    columns = [pl.Series("row", found_rows, pl.Int64)]
    for name in message_type(kind).__struct_fields__ if found else ():
        values = list(map(attrgetter(name), found))
        if values[0] is not None or values.count(None) < len(values):
            dtype = SCHEMAS[kind].get(name, pl.String)
            columns.append(pl.Series(name, values, dtype if dtype.is_numeric() else pl.String, strict=False))
    return pl.DataFrame(columns), others


@cache
def _decoder(kind: Kind) -> msgspec.json.Decoder[Any]:
    one: Any = message_type(kind)
    return msgspec.json.Decoder(one | GenericAlias(list, one))


def encode(kind: Kind, events: pl.DataFrame, site: Site) -> pl.Series:
    """One JSON object per row, which decodes to the same event."""
    columns = {name: pl.col(name) for name in message_type(kind).__struct_fields__}
    if "time" in columns:
        local = pl.col("time").dt.convert_time_zone(site.time_zone)
        columns["time"] = local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
    if "status" in columns:
        columns["time"] = pl.when("timed").then(columns["time"]).otherwise(local.dt.to_string("%Y-%m-%d"))
        columns["status"] = pl.when("cancelled").then(pl.lit("cancelled"))
    fields = events.select(**columns)
    used = [column for column in fields if column.name in REQUIRED[kind] or column.null_count() < len(column)]
    return pl.DataFrame(used).to_struct("json").struct.json_encode()
