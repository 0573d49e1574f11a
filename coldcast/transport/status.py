"""How the live service stands, as Kafka and Redis tell it. It asks no worker."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from time import time

import msgspec
from kafka.errors import CoordinatorNotAvailableError

from coldcast.domain.time import DAY, SECOND, date_of
from coldcast.domain.watermark import Watermark
from coldcast.transport import kafka
from coldcast.transport.checkpoints import Header
from coldcast.transport.progress import SourceProgress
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
    alerts: list[str]


def status(store: Store) -> Status:
    inputs, log, rejected = store.topics.inputs.values(), store.topics.own[Own.SHARDS], store.topics.own[Own.REJECTED]
    # The checkpoints are read before the ends, so that what happens in between shows as lag.
    progress, headers = store.progress.read(), [store.checkpoints(shard).header() for shard in store.shards]
    partitions = [(each.name, n) for each in (*inputs, log, rejected) for n in range(each.partitions)]
    workers = 0
    with kafka.admin(store.servers) as admin:
        starts, ends = (kafka.offsets(admin, partitions, latest=latest) for latest in (False, True))
        with suppress(CoordinatorNotAvailableError):  # as on a broker that no group has used
            workers = len(admin.describe_groups([group(store.servers)])[group(store.servers)]["members"])
    input_lag = dict.fromkeys((topic.name for topic in inputs), 0)
    for (topic, number), source in store.topics.sources().items():
        routed = progress[source.id].offset if source.id in progress else starts[topic, number]
        input_lag[topic] += ends[topic, number] - routed
    manifest = store.registry.manifest()
    return Status(
        workers=workers,
        model=manifest.live,
        pinned=manifest.pinned,
        input_lag=input_lag,
        rejected=sum(ends[each] - starts[each] for each in partitions if each[0] == rejected.name),
        shards=[
            ShardStatus(ends[log.name, number] - header.offset, header.model, header.watermark)
            if header
            else ShardStatus(ends[log.name, number] - starts[log.name, number], None, Watermark())
            for number, header in enumerate(headers)
        ],
        alerts=[*_rewinds(input_lag), *_outages(headers[0]), *_skews(progress.values())],
    )


def _rewinds(input_lag: dict[str, int]) -> Iterator[str]:
    for topic in (topic for topic, lag in input_lag.items() if lag < 0):
        yield f"{topic} holds less than was read from it, as after a restore; start the workers again."


def _outages(header: Header | None) -> Iterator[str]:
    for outage in header.watermark.past_outages(header.site.zone) if header else ():
        span = f"{date_of(outage.first_day)} to {date_of(outage.last_day)}"
        yield f"no orders from {outage.warehouse}, {span}; those days count as its usual demand."


def _skews(progress: Iterable[SourceProgress]) -> list[str]:
    recent = [(each.skew, each.kind) for each in progress if each.skew and each.skew.seen > time() * SECOND - DAY]
    worst = {(skew.warehouse, kind): skew for skew, kind in sorted(recent, key=lambda each: each[0].ahead)}
    return [skew.told(kind) for (_, kind), skew in worst.items()]
