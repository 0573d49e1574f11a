"""Record batches as the worker's consumer hands them on."""

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from crc32c import crc32c

from coldcast.agents import parsing
from coldcast.agents.inbox import Batch, Inbox


def record_batch(offsets, *, producer=-1, header="name"):
    builder = DefaultRecordBatchBuilder(2, 0, producer >= 0, producer, 0, 0, 2**20)
    for offset in offsets:
        builder.append(offset - offsets.start, 0, None, b"%d" % offset, [("name", b"")])
    data = builder.build().replace(b"name", header.encode("latin-1"))
    data[:8], data[17:21] = offsets.start.to_bytes(8), crc32c(data[21:]).to_bytes(4)
    return bytes(data)


def test_large_batches_are_read_from_the_wanted_offset_whatever_their_headers_and_not_if_aborted(monkeypatch):
    monkeypatch.setattr(PartitionRecords, "_consumer_record", lambda self, partition, record: record)
    batches = [record_batch(range(50)), record_batch(range(50, 52)), record_batch(range(52, 90), producer=7)]
    data = b"".join([*batches, record_batch(range(90, 130), header="café"), record_batch(range(130, 170))[:-9]])
    fetched = PartitionRecords(None, parsing._WholeBatches(data), [(7, 52)], 30, None, None, True, READ_COMMITTED)
    inbox, records = Inbox(30), parsing.packed(list(fetched))
    assert inbox.put(Batch(None, 30, fetched.next_fetch_offset, records))
    parts, end = inbox.take()
    assert ([int(record.value) for part in parts for record in part], end) == ([*range(30, 52), *range(90, 130)], 130)
