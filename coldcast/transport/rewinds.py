"""Tells whether Kafka has gone back in time, as it does when its volume is restored from a backup.

The topics then keep their ids, and hand out offsets again that we have read before.
"""

from collections.abc import Iterator
from typing import Any, Self
from zlib import crc32

import msgspec

from coldcast.domain.settings import Servers
from coldcast.transport import kafka


class Fingerprint(msgspec.Struct, frozen=True, array_like=True):
    """Of the last record that was read from a partition."""

    offset: int
    timestamp: int
    checksum: int

    @classmethod
    def of(cls, record: Any) -> Self:
        return cls(record.offset, record.timestamp, crc32(record.value or b""))


def resume_after_rewind(
    servers: Servers, partition: kafka.Partition, *, offset: int, last: Fingerprint | None, committed: int, end: int
) -> int | None:
    """None if the partition still holds what we read up to `offset`. Else the offset of its first new record.

    `committed` is how far Kafka itself remembers that we read. What lies after that and was written no later than
    `last` came with the backup, and we have had it.
    """

    def records(start: int) -> Iterator[Any]:
        return kafka.read_from(servers, partition, start)

    if offset <= end:
        if last is None or offset <= committed:
            return None
        found = next(records(last.offset), None)
        if found is None or found.offset != last.offset or Fingerprint.of(found) == last:
            return None  # retention or compaction may have taken it
    if last is None:
        return min(committed, end)
    new = (each.offset for each in records(committed) if each.timestamp > last.timestamp)
    return next(new, end if end < offset else committed)
