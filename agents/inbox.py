"""The records of one partition that wait their turn: each once, in order, and none left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

from coldcast.reading.messages import Message

if TYPE_CHECKING:
    from faust.types import TP


@dataclass(frozen=True)
class Batch:
    """All committed records from offset `start` up to `end`. Transactions and compaction leave gaps, or no record."""

    partition: "TP"
    start: int
    end: int
    records: Sequence[Message]


def size_of(records: Sequence[Message]) -> int:
    return sum(map(len, filter(None, map(attrgetter("value"), records))))


class Inbox:
    def __init__(self, position: int) -> None:
        self.position = position  # of the next record to come
        self.size = 0  # in bytes
        self.waiting = False  # the position has moved since the last `take`
        self._records: list[Message] = []

    def put(self, batch: Batch) -> bool:
        """Returns false if a batch before this one went missing, as can happen in a rebalance."""
        if batch.start > self.position:
            return False
        if batch.end > self.position:
            records = batch.records
            if batch.start < self.position:
                records = [record for record in records if record.offset >= self.position]
            self._records += records
            self.size += size_of(records)
            self.position, self.waiting = batch.end, True
        return True

    def take(self) -> tuple[Sequence[Message], int]:
        """The records, and the offset after them."""
        records, self._records, self.size, self.waiting = self._records, [], 0, False
        return records, self.position
