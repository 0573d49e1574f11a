"""The types of the JSON that needs no settings to be read."""

from typing import Any

import msgspec
import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind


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
