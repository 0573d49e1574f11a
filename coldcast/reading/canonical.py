"""Events as the JSON that needs no settings to be read back."""

from functools import cache
from typing import Any

import msgspec
import polars as pl

from coldcast.domain.events import KEPT_AS, SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind, Type
from coldcast.domain.settings import Site


def plain_type(kind: Kind, name: str) -> Any:
    dtype = SCHEMAS[kind].get(name, pl.String)
    return float if dtype.is_float() else int if dtype.is_integer() else bool if dtype == pl.Boolean else str


@cache
def message_type(kind: Kind) -> type[msgspec.Struct]:
    """One canonical object. Times and dates are ISO 8601 text."""
    fields: list[Any] = [
        (name, plain_type(kind, name)) if field.required else (name, plain_type(kind, name) | None, None)
        for name, field in INPUTS[kind].public.items()
    ]
    return msgspec.defstruct(kind.title().removesuffix("s"), fields, kw_only=True, forbid_unknown_fields=True, gc=False)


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
