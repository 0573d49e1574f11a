"""Changes to how aiokafka reads and writes records. They hold for the whole process."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from struct import Struct
from typing import Any, Self

from aiokafka.codec import lz4_encode
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

from coldcast.agents.inbox import Packed
from coldcast.reading.messages import Message

_MANY = 20  # records of a batch; fewer are quicker one by one
_PREFIX = Struct(">qi")  # of a batch: its first offset, and the length of the rest


def read_whole_batches() -> None:
    """aiokafka hands on each record through three calls and a copy, which cost four times what parsing it does."""
    fetcher.PartitionRecords._consumer_record = lambda self, partition, record: record
    be_lenient(False)


def packed(fetched: Iterable[Any]) -> list[Packed]:
    """What a fetch gave for one partition."""
    parts: list[Packed] = []
    for sort, run in groupby(fetched, type):
        if sort is _WholeBatch:
            parts += (Packed(len(each.data), partial(_unpack, each.data)) for each in run)
        else:
            records = list(run)
            parts.append(Packed(sum(len(each.value or b"") for each in records), records.copy))
    return parts


def compress_quickly() -> None:
    """Its lz4 is set to level 9, with no option. That took a tenth of a worker's time on a backlog."""
    default_records.lz4_encode = partial(lz4_encode, level=0)


def be_lenient(lenient: bool) -> None:
    """The quick parser cannot get past a header whose name is not UTF-8. The lenient one can, but is slow."""
    fetcher.MemoryRecords = _LenientRecords if lenient else _WholeBatches


def _unpack(batch: bytes) -> list[Message]:
    try:
        return list(DefaultRecordBatch(batch))
    except UnicodeDecodeError:
        return list(_LenientBatch(batch))


class _WholeBatch:
    """Passes for a batch of one record, so that aiokafka still checks it, and drops it if it was aborted."""

    def __init__(self, batch: Any, data: bytes) -> None:
        self._batch, self.data, self.offset = batch, data, batch.next_offset - 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Self]:
        yield self


class _WholeBatches:
    def __init__(self, data: bytes) -> None:
        self._records, self._data, self._at = MemoryRecords(data), data, 0
        self.has_next, self.size_in_bytes = self._records.has_next, self._records.size_in_bytes

    def next_batch(self) -> Any:
        batch, start = self._records.next_batch(), self._at
        self._at += _PREFIX.size + _PREFIX.unpack_from(self._data, start)[1]
        many = isinstance(batch, DefaultRecordBatch) and batch.next_offset - batch.base_offset >= _MANY
        return _WholeBatch(batch, self._data[start : self._at]) if many else batch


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
