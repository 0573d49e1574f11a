"""The records of a shard's log. Whatever changes a shard is one of these, so reading the log again repeats it."""

import msgspec

from coldcast.domain.clock import Clock
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind

SCHEMA = 1


class _Record(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    schema: int = SCHEMA


class Envelope(_Record, frozen=True):
    """This shard's share of the events in a stretch of one input partition."""

    kind: Kind
    source: str  # the topic and partition, as people name them
    source_id: str  # the same by the topic's id
    end: int  # the offset after the stretch
    events: bytes  # a frame with no `source` column; `row` is each event's offset


class Advance(_Record, frozen=True):
    clock: Clock


class Swap(_Record, frozen=True):
    model: str


class Repeat(_Record, frozen=True):
    """Publish again what a worker may have overwritten with older versions after it lost the shard."""

    from_week: int | None = None


Record = Envelope | Advance | Swap | Repeat
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Record).decode
_ENVELOPE = encode({"type": "Envelope"})[1:]


def is_envelope(data: bytes | None) -> bool:
    """Without decoding it: the tag comes first, after the byte that counts the fields."""
    return data is not None and data.startswith(_ENVELOPE, 1)


def decode(data: bytes | None) -> Record:
    try:
        record: Record = _decode(data or b"")
        if record.schema <= SCHEMA:
            return record
    except (msgspec.MsgspecError, TypeError):
        pass
    raise ColdcastError("The shard log holds a record that this coldcast cannot read; upgrade every worker.")
