"""What the tests of reading share."""

import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.reading.messages import Decoder
from coldcast.reading.options import Reading
from coldcast.reading.rules.plans import IS_MARKER

NOW = datetime(2026, 12, 1, tzinfo=UTC)
SITE = Site("Asia/Shanghai")
EXAMPLES = Path(__file__).parents[2] / "examples" / "data"
HEADER = "time,warehouse,sku,quantity\n"


def local(events, zone=SITE.time_zone):
    return events.with_columns(pl.col("time").dt.convert_time_zone(zone).dt.to_string("%Y-%m-%d %H:%M"))


def less_marker(events):
    return events.remove(IS_MARKER) if "received" in events else events


def lines(inputs, *fields, kind=Kind.ORDERS):
    """The events as tuples, with local times to the minute; or as values, for one field."""
    events = inputs.events[kind] if isinstance(inputs.events, dict) else inputs.events
    events = less_marker(events)
    chosen = (local(events) if "time" in events else events).select(fields or ("time", "warehouse", "sku", "quantity"))
    return chosen.to_series().to_list() if len(fields) == 1 else chosen.rows()


def record(value, *, key=None, headers=()):
    if not isinstance(value, bytes | None):
        value = json.dumps(value).encode()
    return SimpleNamespace(value=value, key=key and json.dumps(key).encode(), headers=headers, timestamp=0)


def decode(*messages, kind=Kind.ORDERS, site=SITE, first_offset=0, schemas=None, **settings):
    records = [each if isinstance(each, SimpleNamespace) else record(each) for each in messages]
    for offset, each in enumerate(records, first_offset):
        each.offset = offset
    return Decoder(kind, site, Reading(**settings), schemas).decode(records, source="topic:0", now=NOW)
