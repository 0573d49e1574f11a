"""Events as the JSON that needs no settings to be read back."""

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.events import SCHEMAS, Events, Kind
from coldcast.domain.settings import Site
from coldcast.reading.profile import REQUIRED
from coldcast.reading.text import open_bytes

SHEET_MARK = "#"  # between a workbook's path and its sheet, in `source`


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


def with_ids(events: Events) -> Events:
    """Lines with no id get one from their file's content and their row, so that publishing twice adds nothing."""
    return {kind: _with_ids(frame) if "id" in frame else frame for kind, frame in events.items()}


def _with_ids(lines: pl.DataFrame) -> pl.DataFrame:
    if not lines["id"].has_nulls():
        return lines
    source = pl.col("source").cast(pl.String)
    digests = {name: _source_digest(name) for name in lines.select(source.unique()).to_series()}
    made = pl.format("{}:{}", source.replace_strict(digests), "row")
    # A line of JSON may hold an array, whose events share its row.
    if not lines.select(pl.struct("source", "row").is_unique().all()).item():
        made = pl.format("{}:{}", made, pl.int_range(pl.len()).over("source", "row"))
    return lines.with_columns(pl.col("id").fill_null(made))


def _source_digest(source: str) -> str:
    path, sheet = source, ""
    while not Path(path).is_file() and SHEET_MARK in path:
        path = path.rpartition(SHEET_MARK)[0]
        sheet = source[len(path) :]
    return digest(Path(path)) + sheet


def digest(path: Path) -> str:
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
