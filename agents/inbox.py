"""The records of one partition that wait their turn: each once, in order, and none left out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from coldcast.reading.records import Messages

if TYPE_CHECKING:
    from faust.types import TP


@dataclass(frozen=True)
class Batch:
    """All committed records from offset `start` up to `end`. Transactions and compaction leave gaps, or no record."""

    partition: "TP"
    start: int
    end: int
    records: Messages


class Inbox:
    def __init__(self, position: int) -> None:
        self.position = position  # of the next record to come
        self.waiting = False  # the position has moved since the last `take`
        self._records = Messages()

    @property
    def size(self) -> int:
        return self._records.size

    def put(self, batch: Batch) -> bool:
        """Returns false if a batch before this one went missing, as can happen in a rebalance."""
        if batch.start > self.position:
            return False
        if batch.end > self.position:
            self._records.extend(batch.records.between(self.position, batch.end))
            self.position, self.waiting = batch.end, True
        return True

    def take(self) -> tuple[Messages, int]:
        """The records, and the offset after them."""
        records, self._records, self.waiting = self._records, Messages(), False
        return records, self.position
