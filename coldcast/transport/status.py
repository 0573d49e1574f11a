"""How the live service stands, as Kafka and Redis tell it. It asks no worker."""

from contextlib import suppress

import msgspec
from kafka import TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import CoordinatorNotAvailableError

from coldcast.domain.watermark import Watermark
from coldcast.transport import kafka
from coldcast.transport.store import Store
from coldcast.transport.topics import Own, group


class ShardStatus(msgspec.Struct):
    lag: int  # records of its log that are not yet in its checkpoint
    model: str | None
    watermark: Watermark = msgspec.field(name="clock")


class Status(msgspec.Struct):
    workers: int
    model: str
    pinned: bool
    input_lag: dict[str, int]  # messages not yet routed, by topic
    rejected: int  # messages that the topic holds
    shards: list[ShardStatus]


def status(store: Store) -> Status:
    inputs, log, rejected = store.topics.inputs.values(), store.topics.own[Own.SHARDS], store.topics.own[Own.REJECTED]
    # The checkpoints are read before the ends, so that what happens in between shows as lag.
    marks, headers = store.marks.read(), [store.checkpoints(shard).header() for shard in store.shards]
    partitions = [TopicPartition(each.name, n) for each in (*inputs, log, rejected) for n in range(each.partitions)]
    workers = 0
    with kafka.admin(store.servers) as admin:
        starts, ends = (
            {tp: at.offset for tp, at in admin.list_partition_offsets(dict.fromkeys(partitions, spec)).items()}
            for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
        )
        with suppress(CoordinatorNotAvailableError):  # as on a broker that no group has used
            workers = len(admin.describe_groups([group(store.servers)])[group(store.servers)]["members"])
    input_lag = dict.fromkeys((topic.name for topic in inputs), 0)
    for (topic, number), source in store.topics.sources().items():
        routed = marks[source.id].offset if source.id in marks else starts[topic, number]
        input_lag[topic] += ends[topic, number] - routed
    manifest = store.registry.manifest()
    return Status(
        workers=workers,
        model=manifest.live,
        pinned=manifest.pinned,
        input_lag=input_lag,
        rejected=sum(ends[each] - starts[each] for each in partitions if each.topic == rejected.name),
        shards=[
            ShardStatus(ends[log.name, number] - header.offset, header.model, header.watermark)
            if header
            else ShardStatus(ends[log.name, number], None, Watermark())
            for number, header in enumerate(headers)
        ],
    )
