"""Copies of the shards' checkpoints in Kafka, so that a lost Redis costs one copy and the log after it."""

from collections import defaultdict
from collections.abc import Iterator
from uuid import uuid4

import msgspec
from kafka import TopicPartition

from coldcast.domain.formats import decode
from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.checkpoints import Checkpoint, Header
from coldcast.transport.topics import Own, own_topic

_CHUNK_BYTES = 900_000  # under what a broker takes by default


class _Chunk(msgspec.Struct, array_like=True):
    snapshot: str
    part: str | None  # None for the header, which comes last
    data: bytes


class Snapshots:
    """Of one shard."""

    def __init__(self, servers: Servers, shard: int) -> None:
        self._servers = servers
        self._own, self._log = (TopicPartition(own_topic(servers, own), shard) for own in (Own.SNAPSHOTS, Own.SHARDS))

    def write(self, checkpoint: Checkpoint) -> int:
        """Returns the offset at which it starts. Until its header is there, it does not count."""
        name, (topic, shard) = uuid4().hex, self._own

        def chunks() -> Iterator[_Chunk]:
            for part, data in checkpoint.saved.items():
                yield from (
                    _Chunk(name, part, data[at : at + _CHUNK_BYTES]) for at in range(0, len(data), _CHUNK_BYTES)
                )

        with kafka.producer(self._servers) as producer:
            sent = [producer.send(topic, msgspec.msgpack.encode(each), partition=shard) for each in chunks()]
            offsets: list[int] = [each.get().offset for each in sent]
            header = _Chunk(name, None, msgspec.json.encode(checkpoint.header))
            producer.send(topic, msgspec.msgpack.encode(header), partition=shard).get()
        return offsets[0]

    def drop_before(self, start: int, log_offset: int) -> None:
        """The snapshots before the one at `start`, and the log that it covers."""
        with kafka.admin(self._servers) as admin:
            admin.delete_records({self._own: start, self._log: log_offset})

    def latest(self) -> Checkpoint | None:
        """By version, since a worker that has lost the shard may have written last."""
        best: Checkpoint | None = None
        begun: dict[str, dict[str, list[bytes]]] = defaultdict(lambda: defaultdict(list))
        for record in kafka.read_from(self._servers, self._own, 0):
            chunk = msgspec.msgpack.decode(record.value, type=_Chunk)
            if chunk.part is not None:
                begun[chunk.snapshot][chunk.part].append(chunk.data)
                continue
            header, parts = decode(chunk.data, Header), begun.pop(chunk.snapshot, {})
            if best is None or header.version >= best.header.version:
                best = Checkpoint(header, {name: b"".join(pieces) for name, pieces in parts.items()})
        return best
