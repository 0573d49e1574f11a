"""The records of one partition that wait their turn: each once, in order, and none left out."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from coldcast.reading.messages import Message

if TYPE_CHECKING:
    from faust.types import TP

# Few enough to stay in the processor's cache, and to leave their memory to the next.
_RECORDS_AT_ONCE, _BYTES_AT_ONCE = 2_000, 2**17


class Packed(NamedTuple):
    """Records as Kafka sent them. They become objects only in the thread that uses them, and only while it does."""

    size: int  # in bytes
    unpack: Callable[[], Sequence[Message]]


@dataclass(frozen=True)
class Batch:
    """All committed records from offset `start` up to `end`, and maybe some before it.

    Transactions and compaction leave gaps, or no record.
    """

    partition: "TP"
    start: int
    end: int
    records: Sequence[Packed]


class Inbox:
    def __init__(self, position: int) -> None:
        self.position = position  # of the next record to come
        self.size = 0  # in bytes
        self.waiting = False  # the position has moved since the last `take`
        self._records: list[tuple[Packed, int]] = []  # each with the first offset that is wanted of it

    def put(self, batch: Batch) -> bool:
        """Returns false if a batch before this one went missing, as can happen in a rebalance."""
        if batch.start > self.position:
            return False
        if batch.end > self.position:
            self._records += ((each, self.position) for each in batch.records)
            self.size += sum(each.size for each in batch.records)
            self.position, self.waiting = batch.end, True
        return True

    def take(self) -> tuple[Iterator[Sequence[Message]], int]:
        """The records, some at a time, and the offset after them."""
        records, self._records, self.size, self.waiting = self._records, [], 0, False
        return _unpacked(records), self.position


def _unpacked(parts: Iterable[tuple[Packed, int]]) -> Iterator[Sequence[Message]]:
    records: list[Message] = []
    size = 0
    for part, start in parts:
        own = part.unpack()
        records += own[bisect_left(own, start, key=attrgetter("offset")) :]
        size += part.size
        if len(records) >= _RECORDS_AT_ONCE or (records and size >= _BYTES_AT_ONCE):
            yield records
            records, size = [], 0
    if records:
        yield records
