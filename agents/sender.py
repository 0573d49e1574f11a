"""Writes to Kafka, and returns only once the broker has it all."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from time import time

import polars as pl
from aiokafka import AIOKafkaProducer

from coldcast.agents import metrics
from coldcast.transport import log
from coldcast.transport.encoding import encode
from coldcast.transport.kafka import MAX_MESSAGE_BYTES
from coldcast.transport.topics import Own, Topics

logger = logging.getLogger(__name__)
Pairs = Iterable[tuple[bytes | None, bytes | None]]
Messages = Sequence[tuple[bytes, bytes | None]]
_MAX_VALUE_BYTES = MAX_MESSAGE_BYTES - 10_000  # leaves room for the key and the batch's header


class Sender:
    def __init__(self, producer: AIOKafkaProducer, topics: Topics) -> None:
        self._producer, self._topics = producer, topics

    async def send(self, own: Own, shard: int, messages: Pairs) -> None:
        """A key belongs to one shard, so going by shard keeps each key in one partition."""
        topic = self._topics.own[own]
        await send_all(self._producer, topic.name, shard % topic.partitions, messages)

    async def publish(self, own: Own, shard: int, messages: Messages) -> None:
        """One that no broker would take is left out, since it would end the worker again at every start."""
        if large := [key for key, value in messages if value and len(value) > _MAX_VALUE_BYTES]:
            where = {"topic": self._topics.own[own].name, "key": large[0].decode(), "count": len(large)}
            logger.error("Left out a message that is too large for Kafka.", extra=where)
            messages = [pair for pair in messages if len(pair[1] or b"") <= _MAX_VALUE_BYTES]
        await self.send(own, shard, messages)

    async def reject(self, rows: pl.DataFrame) -> None:
        await self.publish(Own.REJECTED, 0, await asyncio.to_thread(encode, Own.REJECTED, rows, version=pl.col("row")))
        metrics.REJECTED.inc(rows.height)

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
