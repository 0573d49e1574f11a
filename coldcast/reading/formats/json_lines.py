"""Polars reads a block of JSON Lines on all cores, but it is lenient. So it gets only blocks of one exact shape."""

import re
from collections.abc import Collection, Mapping

import polars as pl

_WHOLE = r"-?(?:0|[1-9][0-9]{0,14})"
_VALUES = {
    str: r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cefA-CEF][0-9a-fA-F]{3})*"',  # with no surrogates
    float: _WHOLE + r"(?:\.[0-9]{1,20})?",
    int: _WHOLE,
    bool: "true|false",
}
_ANY = "|".join(_VALUES.values())
_MOST_KEYS = 50  # bounds the size of the pattern


def uniform(data: bytes, types: Mapping[str, type | None], required: Collection[str]) -> pl.DataFrame | None:
    """The columns that have a type, if every line is a flat object with just these keys, in this order."""
    if len(types) > _MOST_KEYS or not all(re.fullmatch(r"\w+", key, re.ASCII) for key in types):
        return None
    members = (
        f'"{key}": ?(?:{_VALUES[plain] if plain else _ANY}{"" if key in required else "|null"})'
        for key, plain in types.items()
    )
    fits = pl.col("line").str.contains(r"^\{" + ", ?".join(members) + r"\}$")
    if not pl.scan_lines(data).select(fits.all()).collect().item():
        return None
    return pl.read_ndjson(data, schema=pl.Schema({key: plain for key, plain in types.items() if plain}))
