"""Writes to Kafka, and returns only once the broker has it all."""

import asyncio
from collections.abc import Iterable, Mapping
from time import time

from aiokafka import AIOKafkaProducer

from coldcast.transport import log
from coldcast.transport.topics import Own, Topics

Pairs = Iterable[tuple[bytes | None, bytes]]


class Sender:
    def __init__(self, producer: AIOKafkaProducer, topics: Topics) -> None:
        self._producer, self._topics = producer, topics

    async def send(self, own: Own, shard: int, messages: Pairs) -> None:
        """A key belongs to one shard, so going by shard keeps each key in one partition."""
        topic = self._topics.own[own]
        await send_all(self._producer, topic.name, shard % topic.partitions, messages)

    async def append(self, records: Mapping[int, Iterable[log.LogRecord]]) -> None:
        """Add records to the logs of shards."""
        encoded = {shard: [(None, log.encode(record)) for record in each] for shard, each in records.items()}
        await asyncio.gather(*(self.send(Own.SHARDS, shard, messages) for shard, messages in encoded.items()))


async def send_all(producer: AIOKafkaProducer, topic: str, partition: int, messages: Pairs) -> None:
    """Filling batches ourselves costs far less than a `send` for each message."""
    batches, now = [producer.create_batch()], int(1000 * time())
    for key, value in messages:
        if not batches[-1].append(timestamp=now, key=key, value=value):
            batches.append(producer.create_batch())
            batches[-1].append(timestamp=now, key=key, value=value)
    for batch in batches:
        if batch.record_count():
            await (await producer.send_batch(batch, topic, partition=partition))
