"""Bytes into values: JSON, a schema registry's JSON and Avro, and the types of Kafka Connect."""

import base64
import io
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import fastavro
import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.reading.limits import MAX_NESTING
from coldcast.reading.profile import DATES

Fields = dict[str, Any]
Types = dict[str, Fields]  # the schemas of the columns that have a logical type
Schemas = Callable[[int], Any]  # the Avro schema of an id; raises ColdcastError if it has none

_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"
_TIMES = {"Date": 86_400e6, "Timestamp": 1e3, "MicroTimestamp": 1, "NanoTimestamp": 1e-3}  # in microseconds
_CLOCKS = {"Time": 1e3, "MicroTime": 1, "NanoTime": 1e-3}
_BY_DIGITS = {5: "Date", 13: "Timestamp", 16: "MicroTimestamp", 19: "NanoTimestamp"}


def parse(data: bytes) -> Any:
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise ColdcastError(_TOO_DEEP) from None
    except (msgspec.MsgspecError, ValueError, OverflowError):
        # Python's json module writes a missing number as NaN.
        if (mended := re.sub(rb"(?<=[:,\[]) ?(NaN|-?Infinity)(?= ?[,}\]])", b"null", data)) != data:
            return parse(mended)
        raise ColdcastError("it is not valid JSON") from None
    level = [value] if data.count(b"{") + data.count(b"[") > MAX_NESTING else []
    for _ in range(MAX_NESTING + 1):
        if not (level := [each for each in level if isinstance(each, (dict, list))]):
            return value
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    raise ColdcastError(_TOO_DEEP)


def unframed(data: bytes, schemas: Schemas | None) -> Any:
    """A registry's frame is a zero and a schema's id. Avro comes out as Connect's JSON with its schema would."""
    if len(data) < 6 or data[0]:
        return parse(data)
    with suppress(ColdcastError):
        if isinstance(value := parse(data[5:]), dict | list):
            return value
    if not schemas:
        raise ColdcastError("it is Avro, which needs --schema-registry, or Protobuf, which is not read")
    schema = schemas(int.from_bytes(data[1:5]))
    try:
        value = fastavro.schemaless_reader(io.BytesIO(data[5:]), schema)
    except Exception:  # fastavro raises whatever bad bytes lead it into
        raise ColdcastError("the Avro does not fit its schema") from None
    return {"schema": schema, "payload": msgspec.to_builtins(value, builtin_types=[Decimal])}


def unwrapped(value: Any) -> Any:
    wrapped = isinstance(value, dict) and "payload" in value and value.keys() <= {"schema", "payload"}
    return value["payload"] if wrapped else value


def types_of(schema: Any) -> Types | None:
    """From Connect's schema, where a column is a `field` with a `name`, or Avro's, where it has a `connect.name`."""
    found: Types = {}
    for column in schema.get("fields", ()) if isinstance(schema, dict) else ():
        forms = [column] if "field" in column else column["type"] if type(column["type"]) is list else [column["type"]]
        for form in (form for form in forms if isinstance(form, dict)):
            name = form.get("name" if form is column else "connect.name")
            if "fields" in form and column.get("field", column.get("name")) in ("before", "after"):
                found |= types_of(form) or {}
            elif name:
                found[column.get("field", column.get("name"))] = form | {"name": name.rpartition(".")[2]}
    return found if schema else None


def logical(field: str, value: Any, types: Types | None, column: str, *, local: bool) -> Any:
    """Undo Connect's encodings. A change's time with no zone is `local`, though it is counted as if it were UTC."""
    schema = (types or {}).get(column, {})
    name = schema.get("name", "")
    if name == "Decimal" and isinstance(value, str):
        value = {"value": value, "scale": schema["parameters"]["scale"]}
    if isinstance(value, dict) and value.keys() == {"value", "scale"}:
        unscaled = int.from_bytes(base64.b64decode(value["value"], validate=True), signed=True)
        value = Decimal(unscaled).scaleb(-int(value["scale"]))
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    if types is None and field == "quantity" and isinstance(value, str) and re.search(r"[A-Za-z=/]", value):
        raise ColdcastError("the quantity is a decimal of unknown scale; send the schema, or decimals as strings")
    if name == "Timestamp" and local and isinstance(value, str):
        return value.removesuffix("Z")
    if type(value) is not int or field not in DATES:
        return value
    if name in _CLOCKS:
        return (datetime.min + timedelta(microseconds=value * _CLOCKS[name])).time().isoformat()
    name = _BY_DIGITS.get(len(str(value)), "") if types is None else name
    if name not in _TIMES or (name == "Timestamp" and not local):
        return value
    wall = datetime(1970, 1, 1) + timedelta(microseconds=value * _TIMES[name])
    return (wall.date() if name == "Date" else wall).isoformat()
