"""Events as the JSON that needs no settings to be read back."""

from typing import Any

import msgspec
import polars as pl

from coldcast.domain.events import KEPT_AS, SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind, Type
from coldcast.domain.settings import Site


def plain_type(kind: Kind, name: str) -> Any:
    dtype = SCHEMAS[kind].get(name, pl.String)
    return float if dtype.is_float() else int if dtype.is_integer() else bool if dtype == pl.Boolean else str


def message_type(kind: Kind, keys: tuple[str, ...] = ()) -> type[msgspec.Struct]:
    """One canonical object, or one with just these keys. Times and dates are ISO 8601 text."""
    spec = INPUTS[kind]
    unread = {f"unread{place}": key for place, key in enumerate(keys) if key not in spec.public}
    fields: list[Any] = [(name, msgspec.Raw, None) for name in unread]
    for name in (name for name in spec.public if name in keys or not keys):
        plain = plain_type(kind, name)
        fields.append((name, plain) if name in spec.required else (name, plain | None, None))
    name = kind.title().removesuffix("s")
    return msgspec.defstruct(name, fields, rename=unread, kw_only=True, forbid_unknown_fields=True, gc=False)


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
