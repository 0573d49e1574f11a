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

from coldcast.domain.events import KEPT_AS, SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind, Type
from coldcast.domain.settings import Site


def _plain_type(kind: Kind, name: str) -> Any:
    dtype = SCHEMAS[kind].get(name, pl.String)
    return float if dtype.is_float() else int if dtype.is_integer() else bool if dtype == pl.Boolean else str


@cache
def message_type(kind: Kind) -> type[msgspec.Struct]:
    """One canonical object. Times and dates are ISO 8601 text."""
    fields: list[Any] = [
        (name, _plain_type(kind, name)) if field.required else (name, _plain_type(kind, name) | None, None)
        for name, field in INPUTS[kind].public.items()
    ]
    return msgspec.defstruct(kind.title().removesuffix("s"), fields, kw_only=True, forbid_unknown_fields=True, gc=False)


def fast_decode(kind: Kind, texts: Sequence[bytes | str], rows: Sequence[int]) -> tuple[pl.DataFrame, list[int]]:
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
            columns.append(pl.Series(name, values, _plain_type(kind, name), strict=False))
    return pl.DataFrame(columns), others


@cache
def _decoder(kind: Kind) -> msgspec.json.Decoder[Any]:
    one: Any = message_type(kind)
    return msgspec.json.Decoder(one | GenericAlias(list, one))


def encode(kind: Kind, events: pl.DataFrame, site: Site) -> pl.Series:
    """One JSON object per row, which decodes to the same event."""
    columns = {}
    for name, field in INPUTS[kind].public.items():
        status = KEPT_AS.get(field.type)
        columns[name] = pl.when(status).then(pl.lit(status)) if status else pl.col(name)
        if field.type is Type.TIME:
            local = pl.col(name).dt.convert_time_zone(site.time_zone)
            columns[name] = local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
            if "timed" in events:
                columns[name] = pl.when("timed").then(columns[name]).otherwise(local.dt.to_string("%Y-%m-%d"))
    used = [each for each in events.select(**columns) if each.name in INPUTS[kind].required or each.count()]
    return pl.DataFrame(used).to_struct("json").struct.json_encode()
