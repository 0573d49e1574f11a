"""The rows inside a JSON value: a plain object, an array, a CloudEvent or a Debezium change."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.reading.layout import Layout
from coldcast.reading.limits import MAX_CODE_LENGTH, MAX_NESTING
from coldcast.reading.profile import DATES

Fields = dict[str, Any]
Row = tuple[Layout, Fields]
LayOut = Callable[[tuple[str, ...]], Layout]

_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"
_UNREADABLE = (msgspec.MsgspecError, ValueError, OverflowError)
_LOCAL_TIMES = {"Date": 86_400e6, "Timestamp": 1e3, "MicroTimestamp": 1, "NanoTimestamp": 1e-3}  # in microseconds
_CLOCKS = {"Time": 1e3, "MicroTime": 1, "NanoTime": 1e-3}


def parse(data: bytes) -> Any:
    try:
        value = msgspec.json.decode(data)
    except RecursionError:
        raise ColdcastError(_TOO_DEEP) from None
    except _UNREADABLE:
        # Python's json module writes a missing number as NaN.
        if (mended := re.sub(rb"(?<=[:,\[]) ?(NaN|-?Infinity)(?= ?[,}\]])", b"null", data)) != data:
            return parse(mended)
        raise ColdcastError("it is not valid JSON") from None
    if data.count(b"{") + data.count(b"[") <= MAX_NESTING:
        return value
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (level := [each for each in level if isinstance(each, (dict, list))]):
            return value
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    raise ColdcastError(_TOO_DEEP)


def rows(value: Any, lay_out: LayOut, *, key: bytes | None = None, event: Fields | None = None) -> Iterator[Row | str]:
    """Each row by its fields, or the reason why it has none. `event` has the attributes of a CloudEvent around it."""
    for place, item in enumerate(value if isinstance(value, list) else [value]):
        try:
            if not isinstance(item, dict):
                yield "it is not a JSON object"
            elif "specversion" in item:
                yield from rows(_data(item), lay_out, key=key, event=item)
            elif _is_change(item) or _is_change(item.get("payload")):
                yield from _change(item, lay_out, key)
            else:
                yield _plain(item, lay_out, event, place if isinstance(value, list) else None)
        except ColdcastError as error:
            yield str(error)


def _fields(item: Fields, lay_out: LayOut) -> Row:
    layout = lay_out(tuple(item))
    return layout, {field: item[layout.names[place]] for field, place in layout.columns.items()}


def _plain(item: Fields, lay_out: LayOut, event: Fields | None, place: int | None) -> Row:
    if not event:
        return _fields(item, lay_out)
    try:
        layout, fields = _fields(item, lay_out)
    except ColdcastError:
        if "time" not in event:
            raise
        layout, fields = _fields({"time": event["time"]} | item, lay_out)
    if fields.get("id") in (None, "") and event.get("id") not in (None, ""):
        fields["id"] = _short(msgspec.json.encode([event.get("source"), event["id"], place or 0]).decode())
    return layout, fields


def _data(event: Fields) -> Any:
    if isinstance(packed := event.get("data_base64"), str):
        with suppress(ValueError):
            return parse(base64.b64decode(packed))
    data = event.get("data")
    return parse(data.encode()) if isinstance(data, str) else data


def _is_change(item: Any) -> bool:
    return isinstance(item, dict) and "op" in item and ("after" in item or "before" in item or "source" in item)


def _change(item: Fields, lay_out: LayOut, key: bytes | None) -> Iterator[Row]:
    change = item if _is_change(item) else item["payload"]
    if change["op"] not in ("c", "r", "u", "d"):
        raise ColdcastError("the Debezium operation is none of c, r, u and d")
    deleted = change["op"] == "d"

    def side(name: str) -> Row:
        if not isinstance(change.get(name), dict):
            raise ColdcastError(f"the Debezium change has no row under {name!r}")
        try:
            layout, fields = _fields(change[name], lay_out)
            types = _types(item.get("schema"), name)
            names = {field: layout.names[place] for field, place in layout.columns.items()}
            fields = {field: _logical(field, value, types.get(names[field])) for field, value in fields.items()}
            fields |= {"id": identity(fields.get("id"), key), "revision": _position(change)}
        except (*_UNREADABLE, ArithmeticError, AttributeError, LookupError, TypeError):
            raise ColdcastError("the Debezium change does not fit its schema") from None
        return layout, fields

    before = change.get("before")
    if deleted and not (isinstance(before, dict) and len(before) > 2 and side("before")[1].get("sku", "?")):
        raise ColdcastError("the Debezium delete lacks the old row; set the table's REPLICA IDENTITY to FULL")
    layout, fields = side("before" if deleted else "after")
    if fields["id"] is None and change["op"] in ("u", "d"):
        raise ColdcastError("the Debezium change has neither a key nor an id, so its row is unknown")
    yield layout, fields | ({"cancelled": True, "deleted": True} if deleted else {})
    if change["op"] == "u":
        # A cancellation would be for good, and the row may yet move back, so its old self is revised to nothing.
        with suppress(ColdcastError):
            layout, old = side("before")
            if old.get("sku") and any(old.get(field) != fields.get(field) for field in ("warehouse", "sku")):
                yield layout, old | {"quantity": 0, "plus": None, "retracted": True}


def _types(schema: Any, side: str) -> dict[str, Fields]:
    sides = schema.get("fields", []) if schema else []
    return {each["field"]: each for part in sides if part.get("field") == side for each in part["fields"]}


def _logical(field: str, value: Any, schema: Fields | None) -> Any:
    """Undo Kafka Connect's encodings. A time with no zone is local, though it is counted as if it were UTC."""
    name = (schema or {}).get("name", "").rpartition(".")[2]
    if name == "Decimal" and schema and isinstance(value, str):
        value = {"value": value, "scale": schema["parameters"]["scale"]}
    if isinstance(value, dict) and value.keys() == {"value", "scale"}:
        unscaled = int.from_bytes(base64.b64decode(value["value"], validate=True), signed=True)
        return float(Decimal(unscaled).scaleb(-int(value["scale"]))) if int(value["scale"]) else unscaled
    if not schema and field == "quantity" and isinstance(value, str) and re.search(r"[A-Za-z=/]", value):
        raise ColdcastError("the quantity is a decimal of unknown scale; send the schema, or decimals as strings")
    if type(value) is not int or field not in DATES:
        return value
    if name in _CLOCKS:
        return (datetime.min + timedelta(microseconds=value * _CLOCKS[name])).time().isoformat()
    if not name:
        digits = len(str(value))
        name = "Date" if digits <= 5 else {13: "Timestamp", 16: "MicroTimestamp", 19: "NanoTimestamp"}.get(digits, "")
    if name not in _LOCAL_TIMES:
        return value
    local = datetime(1970, 1, 1) + timedelta(microseconds=value * _LOCAL_TIMES[name])
    return (local.date() if name == "Date" else local).isoformat()


def identity(own: Any, key: bytes | None) -> Any:
    """The table's key. The row's own id stands in if there is none, or if the topic is keyed by something else."""
    try:
        parts = parse(key or b"")
    except ColdcastError:
        return own if own is not None or not key else _short(key.decode(errors="replace"))
    if isinstance(parts, dict) and parts.keys() == {"schema", "payload"}:
        parts = parts["payload"]
    values = list(parts.values()) if isinstance(parts, dict) else [parts]
    if parts is None or (own is not None and own not in values):
        return own
    return _short("/".join(map(str, values)))


def _position(change: Fields) -> int | None:
    """Where the change stands in the database's log, as one number that only grows."""
    source = change.get("source") or {}
    if source.get("file") and source.get("pos") is not None:
        return int(source["file"].rpartition(".")[2]) << 44 | source["pos"] << 12 | min(source.get("row") or 0, 4095)  # type: ignore[no-any-return]
    found = (source.get("lsn"), source.get("scn"), source.get("ts_us"), change.get("ts_us"))
    millisecond = source.get("ts_ms") or change.get("ts_ms")
    return next((int(each) for each in found if each is not None), millisecond and int(millisecond) * 1000)


def _short(text: str) -> str:
    return text if len(text) <= MAX_CODE_LENGTH else hashlib.sha256(text.encode()).hexdigest()
