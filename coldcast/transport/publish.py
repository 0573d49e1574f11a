"""Sends history to the input topics."""

from collections.abc import Callable, Iterator

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.settings import Servers, Site
from coldcast.domain.watermark import Watermark
from coldcast.reading.canonical import encode
from coldcast.reading.files import Inputs
from coldcast.reading.made_ids import with_ids
from coldcast.reading.rules.plans import IS_MARKER
from coldcast.transport import encoding, kafka
from coldcast.transport.progress import BACKFILL, END
from coldcast.transport.topics import Own, agree, ensure_topics

SLICE_ROWS = 100_000
_MESSAGE_BYTES = 200_000
_KEY_SEPARATOR = "\x1f"  # the unit separator, which no code holds


def publish(given: Inputs, site: Site, servers: Servers, *, on_slice: Callable[[], None]) -> None:
    """No watermark moves until the end marker, so nothing is late, and a publish that broke off can be run again."""
    topics = ensure_topics(servers)
    agree(servers, topics, site.time_zone)
    with kafka.producer(servers) as producer:
        for kind, frame in with_ids(given.events).items():
            topic = topics.inputs[kind].name
            for rows in frame.iter_slices(SLICE_ROWS):
                messages = _messages(kind, rows, site)
                for sent in [producer.send(topic, value, key, [(BACKFILL, b"")]) for key, value in messages]:
                    sent.get()
                on_slice()
        rejections = encoding.encode(Own.REJECTED, given.rejected, version=0)
        for sent in [producer.send(topics.own[Own.REJECTED].name, value, key) for key, value in rejections]:
            sent.get()
        end = msgspec.json.encode(Watermark.at_end(given.events, site.zone, weekly=given.weekly))
        producer.send(topics.inputs[Kind.ORDERS].name, b"[]", headers=[(END, end)]).get()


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
