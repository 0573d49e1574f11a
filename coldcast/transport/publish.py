"""Sends history to the input topics."""

from collections.abc import Callable, Iterator, Mapping
from time import time
from uuid import uuid4

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.events import Events
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.replacement import Scope
from coldcast.domain.settings import Servers, Site
from coldcast.domain.watermark import Watermark
from coldcast.reading.rules.plans import IS_MARKER
from coldcast.transport import encoding, kafka
from coldcast.transport.canonical import encode
from coldcast.transport.log import Replacement
from coldcast.transport.order_days import Vacancies
from coldcast.transport.progress import BACKFILL, END, REPLACE, VACATE
from coldcast.transport.topics import Own, Topics

SLICE_ROWS = 100_000
_MESSAGE_BYTES = 200_000
_KEY_SEPARATOR = "\x1f"  # the unit separator, which no code holds


def publish(
    events: Events,
    rejected: pl.DataFrame,
    end: Watermark,
    replaced: Mapping[Kind, Scope],
    *,
    site: Site,
    servers: Servers,
    topics: Topics,
    on_slice: Callable[[], None],
) -> None:
    """Nothing is replaced and no watermark moves until its marker, so a publish that broke off can be run again.

    Messages with no key go to the first partition, so that they are read in the order of their files and publishes.
    """
    with kafka.producer(servers) as producer:
        for kind, frame in events.items():
            topic = topics.inputs[kind]
            name = f"{int(time())}-{uuid4().hex[:12]}" if kind in replaced else ""
            for rows in frame.iter_slices(SLICE_ROWS):
                sent = [
                    producer.send(topic.name, value, key, [(BACKFILL, name.encode())], None if key else 0)
                    for key, value in _messages(kind, rows, site)
                ]
                for each in sent:
                    each.get()
                on_slice()
            for partition in range(topic.partitions) if name else ():
                marker = msgspec.json.encode(Replacement(name, topic.partitions, replaced[kind]))
                headers = [(REPLACE, marker)]
                if kind is Kind.ORDERS and not partition:
                    headers.append((VACATE, msgspec.json.encode(Vacancies.of(replaced[kind], frame, site.zone))))
                producer.send(topic.name, b"[]", None, headers, partition).get()
        rejections = encoding.encode(Own.REJECTED, rejected, version=0)
        for each in [producer.send(topics.own[Own.REJECTED].name, value, key) for key, value in rejections]:
            each.get()
        if end != Watermark():
            producer.send(topics.inputs[Kind.ORDERS].name, b"[]", None, [(END, msgspec.json.encode(end))], 0).get()


def _messages(kind: Kind, rows: pl.DataFrame, site: Site) -> Iterator[tuple[bytes | None, bytes]]:
    if kind is Kind.PURCHASES:
        yield None, b"[]"
        if (rows := rows.remove(IS_MARKER)).is_empty():
            return
    objects = encode(kind, rows, site)
    if INPUTS[kind].compacted:
        keys = rows.select(pl.concat_str(INPUTS[kind].key, separator=_KEY_SEPARATOR, ignore_nulls=True)).to_series()
        yield from zip(keys.cast(pl.Binary), objects.cast(pl.Binary), strict=True)
        return
    message = (objects.str.len_bytes().cum_sum() // _MESSAGE_BYTES).to_numpy()
    starts = np.unique(message, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(objects)], strict=True):
        yield None, f"[{objects[start:stop].str.join(',').item()}]".encode()
