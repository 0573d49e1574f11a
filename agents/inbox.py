"""The records of one partition that wait their turn: each once, in order, and none left out."""

from collections.abc import Sequence
from operator import attrgetter
from time import monotonic

from coldcast.agents.driver import Batch
from coldcast.reading.messages import Message


def size_of(records: Sequence[Message]) -> int:
    return sum(map(len, filter(None, map(attrgetter("value"), records))))


class Inbox:
    def __init__(self, position: int) -> None:
        self.position = position  # of the next record to come
        self.size = 0  # in bytes
        self.since: float | None = None  # when the oldest waiting batch came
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
            self.position, self.since = batch.end, self.since or monotonic()
        return True

    def take(self) -> tuple[Sequence[Message], int]:
        """The records, and the offset after them."""
        records, self._records, self.size, self.since = self._records, [], 0, None
        return records, self.position
