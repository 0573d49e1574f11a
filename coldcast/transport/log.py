"""The records of a shard's log. Whatever changes a shard is one of these, so reading the log again repeats it."""

from collections.abc import Callable
from functools import partial

import msgspec
import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import SCHEMAS
from coldcast.domain.formats import migrate
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.watermark import Watermark
from coldcast.state.schema import conform

# Each takes a kind's frame of events to the next schema. An optional field that is added needs none.
_MIGRATIONS: tuple[Callable[[Kind, pl.DataFrame], pl.DataFrame], ...] = ()
SCHEMA = len(_MIGRATIONS) + 1


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA


class EventBatch(_Record, frozen=True, tag="Envelope"):
    """This shard's share of the events in a stretch of one input partition."""

    kind: Kind
    source: str  # the topic and partition, as people name them
    source_id: str  # the same by the topic's id
    end: int  # the offset after the stretch
    events: bytes  # a frame with no `source` column; `row` is each event's offset

    def frame(self) -> pl.DataFrame:
        """The events as this coldcast declares them, whichever wrote them."""
        schema, name = SCHEMAS[self.kind], f"batch of {self.kind}"
        steps = [partial(step, self.kind) for step in _MIGRATIONS]
        events = migrate(name, pl.read_ipc_stream(self.events), self.schema, steps)
        events = events.insert_column(events.width - 1, pl.lit(self.source, schema["source"]).alias("source"))
        return conform(name, events, schema.to_frame(), schema.keys() - INPUTS[self.kind].required)


class Advance(_Record, frozen=True, tag="Advance"):
    watermark: Watermark = msgspec.field(name="clock")


class SetModel(_Record, frozen=True, tag="Swap"):
    model: str


class Republish(_Record, frozen=True, tag="Repeat"):
    """Publish again what a worker may have overwritten with older versions after it lost the shard."""

    from_week: int | None = None


LogRecord = EventBatch | Advance | SetModel | Republish
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogRecord).decode
_EVENT_BATCH = encode({"type": "Envelope"})[1:]


def is_event_batch(data: bytes | None) -> bool:
    """Without decoding it: the tag comes first, after the byte that counts the fields."""
    return data is not None and data.startswith(_EVENT_BATCH, 1)


def decode(data: bytes | None) -> LogRecord:
    try:
        record: LogRecord = _decode(data or b"")
        if record.schema <= SCHEMA:
            return record
    except (msgspec.MsgspecError, TypeError):
        pass
    raise ColdcastError("The shard log holds a record that this coldcast cannot read; upgrade every worker.")
