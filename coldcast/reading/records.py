"""Kafka messages by column, so that the steps between a fetch and its events take them whole."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Headers = Sequence[tuple[str, bytes]]


class Message(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass
class Messages:
    """Of one partition, in order."""

    offsets: list[int] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: dict[int, Headers] = field(default_factory=dict)  # by offset, of those that have any
    size: int = 0  # of the values, in bytes

    @classmethod
    def of(cls, records: Iterable[Message]) -> "Messages":
        """Any client's records serve. Give them while they are fresh in the processor's cache."""
        records = list(records)
        values = [each.value for each in records]
        return cls(
            [each.offset for each in records],
            [each.timestamp for each in records],
            [each.key for each in records],
            values,
            {each.offset: each.headers for each in records if each.headers},
            _size(values),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, place: int) -> Message:
        offset = self.offsets[place]
        return Message(
            offset, self.timestamps[place], self.keys[place], self.values[place], self.headers.get(offset, ())
        )

    def extend(self, later: "Messages") -> None:
        self.offsets += later.offsets
        self.timestamps += later.timestamps
        self.keys += later.keys
        self.values += later.values
        self.headers |= later.headers
        self.size += later.size

    def between(self, start: int, stop: int) -> "Messages":
        """By their offsets."""
        own = slice(bisect_left(self.offsets, start), bisect_left(self.offsets, stop))
        if own == slice(0, len(self)):
            return self
        headers = {offset: each for offset, each in self.headers.items() if start <= offset < stop}
        values = self.values[own]
        return Messages(self.offsets[own], self.timestamps[own], self.keys[own], values, headers, _size(values))


def _size(values: Iterable[bytes | None]) -> int:
    return sum(map(len, filter(None, values)))
