"""Changes to how aiokafka reads and writes records. They hold for the whole process."""

from functools import partial
from typing import Any

from aiokafka.codec import lz4_encode
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy


def skip_copies() -> None:
    """The parser's own records have all that we read, and copying them is half the cost of consuming."""
    fetcher.PartitionRecords._consumer_record = lambda self, partition, record: record


def compress_quickly() -> None:
    """Its lz4 is set to level 9, with no option. That took a tenth of a worker's time on a backlog."""
    default_records.lz4_encode = partial(lz4_encode, level=0)


def be_lenient(lenient: bool) -> None:
    """The quick parser cannot get past a header whose name is not UTF-8. The lenient one can, but is slow."""
    fetcher.MemoryRecords = _LenientRecords if lenient else MemoryRecords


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
