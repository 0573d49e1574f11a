"""Rows of an output table into keyed JSON messages, a whole frame at a time."""

from typing import get_args, get_origin

import msgspec
import polars as pl

from coldcast.domain.outputs import OUTPUTS, SCHEMA


def encode(
    table: str, rows: pl.DataFrame, *, version: int | pl.Expr, time_zone: str = "UTC"
) -> list[tuple[bytes, bytes]]:
    """Pairs of a key and a value. A list gathers the rows that share the other fields, but for a row of nulls."""
    fields = msgspec.structs.fields(OUTPUTS[table].message)
    frame = rows.lazy()
    for field in fields:
        if get_origin(field.type) is list and field.name not in rows:
            inner = get_args(field.type)[0].__struct_encode_fields__
            gathered = (
                pl.struct(inner).sort_by(inner[:2]).filter(pl.col(inner[0]).sort().is_not_null()).alias(field.name)
            )
            frame = frame.group_by(pl.exclude(inner), maintain_order=True).agg(gathered)
    local = pl.col(pl.Datetime).dt.convert_time_zone(time_zone).dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
    frame = frame.with_columns(local, schema=SCHEMA, version=version)
    pairs = frame.select(
        key=_key(table),
        value=pl.struct(field.name for field in fields).struct.json_encode(),
    )
    keys, values = pairs.cast(pl.Binary).collect()
    return list(zip(keys.to_list(), values.to_list(), strict=True))


def tombstones(table: str, keys: pl.DataFrame) -> list[tuple[bytes, None]]:
    return [(key, None) for key in keys.select(_key(table).cast(pl.Binary)).to_series()]


def _key(table: str) -> pl.Expr:
    return pl.concat_str(pl.lit("["), pl.concat_str(map(_json, OUTPUTS[table].key), separator=","), pl.lit("]"))


def _json(name: str) -> pl.Expr:
    """Polars spells JSON only for objects, so cut the value out of one."""
    return pl.struct(_=name).struct.json_encode().str.strip_prefix('{"_":').str.strip_suffix("}")
