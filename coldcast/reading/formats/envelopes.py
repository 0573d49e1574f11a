"""The rows inside a JSON value: a plain object, an array, a CloudEvent, Kafka Connect's wrapper or a change."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.reading.formats.connect import Fields, Types, logical, parse, types_of, unwrapped
from coldcast.reading.layout import Layout
from coldcast.reading.limits import MAX_CODE_LENGTH

NO_LAYOUT = Layout("plain", (), {})
MARKS = {"specversion", "op", "payload", "__op", "__deleted"}  # by which an object is more than a row
_TABLE = "__dbz__physicalTableIdentifier"  # which Debezium's topic router adds to the key
_LINE_KEY = re.compile(r"(?i)(uu)?id|pk|.*(line|entry|row).*")  # unlike a customer's or an order's number
_CLOCKS = {"ts_ns": 1, "ts_us": 10**3, "ts_ms": 10**6}

Row = tuple[Layout, Fields]
LayOut = Callable[[tuple[str, ...]], Layout]


@dataclass(frozen=True)
class Origin:
    """What is known of a value beside itself."""

    offset: int
    timestamp_ms: int = 0
    key: Any = None
    event: Fields | None = None  # the attributes of a CloudEvent around it
    types: Types | None = None  # from its schema
    debezium: bool = False

    @property
    def names_one_row(self) -> bool:
        """Whether no other row has its key. Tables that the router has merged may share keys."""
        return self.key is not None and not (isinstance(self.key, dict) and _TABLE in self.key)

    def revision(self, change: Fields) -> int:
        """When the connector saw a change, in nanoseconds. A log's positions lack snapshots, and start anew."""
        stamps = ((change[name], unit) for name, unit in _CLOCKS.items() if change.get(name))
        stamp, unit = next(stamps, (self.timestamp_ms, _CLOCKS["ts_ms"]))
        return int(stamp) * unit + self.offset % unit


def rows(value: Any, lay_out: LayOut, origin: Origin) -> Iterator[Row | str]:
    """Each row by its fields, or the reason why it has none."""
    for place, item in enumerate(value if isinstance(value, list) else [value]):
        try:
            if value is None and origin.key is not None:
                yield NO_LAYOUT, {"tombstone": identity(None, origin.key)}
            elif not isinstance(item, dict):
                yield "it is not a JSON object"
            elif "specversion" in item:
                yield from rows(_data(item), lay_out, replace(origin, event=item))
            elif (payload := unwrapped(item)) is not item:
                yield from rows(payload, lay_out, replace(origin, types=types_of(item.get("schema"))))
            elif "op" in item and item.keys() & {"after", "before", "source"}:
                yield from _change(item, lay_out, origin)
            elif (origin.debezium and isinstance(origin.key, dict | None)) or item.keys() & {"__op", "__deleted"}:
                yield from _change(_unflattened(item, origin), lay_out, origin)
            else:
                yield _plain(item, lay_out, origin, place)
        except ColdcastError as error:
            yield str(error)
        except (ValueError, ArithmeticError, AttributeError, LookupError, TypeError):
            yield "the message does not fit its schema"


def identity(own: Any, key: Any) -> Any:
    """The table's key. The row's own id stands in if there is none, or if the topic is keyed by something else."""
    values = [part for name, part in key.items() if name != _TABLE] if isinstance(key, dict) else [key]
    return own if key is None or (own is not None and own not in values) else _short("/".join(map(str, values)))


def _fields(item: Fields, lay_out: LayOut, types: Types | None, *, changed: bool = False) -> Row:
    layout = lay_out(tuple(item))
    names = {field: layout.names[place] for field, place in layout.columns.items()}
    if types is None and not changed:
        return layout, {field: item[name] for field, name in names.items()}
    return layout, {field: logical(field, item[name], types, name, local=changed) for field, name in names.items()}


def _plain(item: Fields, lay_out: LayOut, origin: Origin, place: int) -> Row:
    event, key = origin.event or {}, origin.key
    try:
        layout, fields = _fields(item, lay_out, origin.types)
    except ColdcastError:
        if "time" not in event:
            raise
        layout, fields = _fields({"time": event["time"]} | item, lay_out, origin.types)
    parts = {name: part for name, part in key.items() if name != _TABLE} if isinstance(key, dict) else {}
    of_a_line = any(_LINE_KEY.fullmatch(name) or name == layout.heading("id") for name in parts)
    if of_a_line and all(item.get(name) == part for name, part in parts.items()):
        fields = {"revision": origin.revision({})} | fields | {"id": identity(fields.get("id"), key)}
    if fields.get("id") in (None, "") and event.get("id") not in (None, ""):
        fields["id"] = _short(msgspec.json.encode([event.get("source"), event["id"], place]).decode())
    return layout, fields


def _data(event: Fields) -> Any:
    if isinstance(packed := event.get("data_base64"), str):
        with suppress(ValueError):
            return parse(base64.b64decode(packed))
    data = event.get("data")
    return parse(data.encode()) if isinstance(data, str) else data


def _unflattened(item: Fields, origin: Origin) -> Fields:
    """A row from ExtractNewRecordState, which may have lost its operation."""
    row = {name: value for name, value in item.items() if not name.startswith("__")}
    if str(item.get("__deleted")).lower() == "true" or item.get("__op") == "d":
        return {"op": "d", "before": row}
    return {"op": item.get("__op") or ("c" if origin.key is None else "u"), "after": row}


def _change(change: Fields, lay_out: LayOut, origin: Origin) -> Iterator[Row]:
    """Where the old row is not given, whatever has its key is withdrawn, under whichever item it stands."""
    if (op := change["op"]) not in ("c", "r", "u", "d"):
        raise ColdcastError("the Debezium operation is none of c, r, u and d")

    def side(name: str) -> Row:
        if not isinstance(change.get(name), dict):
            raise ColdcastError(f"the Debezium change has no row under {name!r}")
        layout, fields = _fields(change[name], lay_out, origin.types, changed=True)
        return layout, fields | {"id": identity(fields.get("id"), origin.key), "revision": origin.revision(change)}

    old: Fields = {}
    with suppress(ColdcastError):
        old_layout, old = side("before") if op in ("u", "d") else (NO_LAYOUT, {})
    layout, new = (NO_LAYOUT, {}) if op == "d" else side("after")
    name = new.get("id", old.get("id", identity(None, origin.key)))
    if op in ("u", "d") and name is None and (new or old.get("sku")):
        raise ColdcastError("the Debezium change has neither a key nor an id, so its row is unknown")
    if old.get("sku") and any(old.get(field) != new.get(field) for field in ("warehouse", "sku")):
        yield old_layout, old | {"cancelled": True, "deleted": op == "d", "moved": op == "u"}
    elif op == "d" or (op == "u" and not old.get("sku") and origin.names_one_row):
        yield NO_LAYOUT, {"tombstone": name, "deleted": op == "d", "moved": op == "u"}
    if new:
        yield layout, new


def _short(text: str) -> str:
    return text if len(text) <= MAX_CODE_LENGTH else hashlib.sha256(text.encode()).hexdigest()
