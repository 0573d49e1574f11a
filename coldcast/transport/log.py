"""The records of a shard's log. Whatever changes a shard is one of these, so reading the log again repeats it."""

import msgspec

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.watermark import Watermark

SCHEMA = 1


class _Record(msgspec.Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA


class EventBatch(_Record, frozen=True, tag="Envelope"):
    """This shard's share of the events in a stretch of one input partition."""

    kind: Kind
    source: str  # the topic and partition, as people name them
    source_id: str  # the same by the topic's id
    end: int  # the offset after the stretch
    events: bytes  # a frame with no `source` column; `row` is each event's offset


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
_ENVELOPE = encode({"type": "Envelope"})[1:]


def is_event_batch(data: bytes | None) -> bool:
    """Without decoding it: the tag comes first, after the byte that counts the fields."""
    return data is not None and data.startswith(_ENVELOPE, 1)


def decode(data: bytes | None) -> LogRecord:
    try:
        record: LogRecord = _decode(data or b"")
        if record.schema <= SCHEMA:
            return record
    except (msgspec.MsgspecError, TypeError):
        pass
    raise ColdcastError("The shard log holds a record that this coldcast cannot read; upgrade every worker.")
