"""Changes to how aiokafka reads and writes records. They hold for the whole process."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, Self

from aiokafka.codec import lz4_encode
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

from coldcast.reading.records import Messages

_MANY = 20  # records of a batch; fewer are quicker one by one


def read_by_column() -> None:
    """aiokafka hands on each record through three calls and a copy, which cost four times what parsing it does."""
    fetcher.PartitionRecords._consumer_record = lambda self, partition, record: record
    be_lenient(False)


def joined(fetched: Iterable[Any]) -> Messages:
    """What a fetch gave for one partition. It may begin before the offset that was asked for."""
    messages = Messages()
    for sort, run in groupby(fetched, type):
        for part in (each.messages for each in run) if sort is _WholeBatch else [Messages.of(run)]:
            messages.extend(part)
    return messages


def compress_quickly() -> None:
    """Its lz4 is set to level 9, with no option. That took a tenth of a worker's time on a backlog."""
    default_records.lz4_encode = partial(lz4_encode, level=0)


def be_lenient(lenient: bool) -> None:
    """The quick parser cannot get past a header whose name is not UTF-8. The lenient one can, but is slow."""
    fetcher.MemoryRecords = _LenientRecords if lenient else _WholeBatches


class _WholeBatch:
    """Passes for a batch of one record, so that aiokafka still checks it, and drops it if it was aborted."""

    def __init__(self, batch: Any) -> None:
        self._batch, self.offset, self.next_offset = batch, batch.next_offset - 1, batch.next_offset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Self]:
        self.messages = Messages.of(self._batch)
        del self._batch  # which holds its records decompressed
        yield self


class _WholeBatches:
    def __init__(self, data: bytes) -> None:
        self._records = MemoryRecords(data)
        self.has_next, self.size_in_bytes = self._records.has_next, self._records.size_in_bytes

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        many = isinstance(batch, DefaultRecordBatch) and batch.next_offset - batch.base_offset >= _MANY
        return _WholeBatch(batch) if many else batch


class _LenientBytes(bytearray):
    def __getitem__(self, at: Any) -> Any:
        item = super().__getitem__(at)
        return _LenientBytes(item) if isinstance(at, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _read_msg(self) -> Any:
        if not isinstance(self._buffer, _LenientBytes):
            self._buffer = _LenientBytes(self._buffer)
        return super()._read_msg()


class _LenientRecords(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> _LenientBatch:
        data = self._next_slice
        super().next_batch()
        return _LenientBatch(data)
