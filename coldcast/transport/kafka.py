"""Connections to Kafka, and its faults as sentences."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers

MAX_RECORD_BYTES = 8_000_000  # of the shard log and the models; managed brokers allow 8 MiB
MAX_MESSAGE_BYTES = 1_000_000  # of all other topics; a broker's default is a little more
Partition = tuple[str, int]
_CONNECT_MS = 8_000


def connection(servers: Servers) -> dict[str, Any]:
    """Arguments that kafka-python and aiokafka both take."""
    sasl = bool(servers.kafka_user)
    tls = servers.kafka_tls or servers.kafka_ca or servers.kafka_certificate or (sasl and not servers.kafka_insecure)
    arguments: dict[str, Any] = {
        "bootstrap_servers": servers.kafka.rstrip(",").split(","),
        "client_id": "coldcast",
        "security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT"),
    }
    if tls:
        arguments["ssl_context"] = context = ssl.create_default_context(cafile=servers.kafka_ca)
        if servers.kafka_certificate:
            context.load_cert_chain(servers.kafka_certificate)
    if sasl:
        arguments["sasl_mechanism"] = servers.kafka_mechanism.value
        arguments["sasl_plain_username"], arguments["sasl_plain_password"] = servers.kafka_user, servers.kafka_password
    return arguments


@contextmanager
def _client(kind: Any, servers: Servers, connect_ms: int = _CONNECT_MS, **options: Any) -> Iterator[Any]:
    try:
        with closing(kind(**connection(servers), bootstrap_timeout_ms=connect_ms, **options)) as client:
            yield client
    except (KafkaConnectionError, KafkaTimeoutError):
        hint = "check --kafka and the TLS and SASL settings"
        raise ColdcastError(f"Kafka does not answer at {servers.kafka}; {hint}.") from None
    except KafkaError as error:
        raise ColdcastError(f"Kafka at {servers.kafka} refused: {str(error).rstrip('.')}.") from None


def admin(servers: Servers, connect_ms: int = _CONNECT_MS) -> Any:
    return _client(KafkaAdminClient, servers, connect_ms)


def producer(servers: Servers) -> Any:
    options = {"max_request_size": MAX_RECORD_BYTES, "allow_auto_create_topics": False}
    return _client(KafkaProducer, servers, compression_type="lz4", **options)


def _consumer(servers: Servers) -> Any:
    options: dict[str, Any] = {
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "fetch_max_wait_ms": 100,
    }
    return _client(KafkaConsumer, servers, auto_offset_reset="earliest", enable_auto_commit=False, **options)


def read_from(servers: Servers, partition: Partition, offset: int) -> Iterator[Any]:
    """The committed records that a partition now holds from an offset on."""
    with _consumer(servers) as consumer:
        consumer.assign([own := TopicPartition(*partition)])
        start, end = consumer.beginning_offsets([own])[own], consumer.end_offsets([own])[own]
        consumer.seek(own, max(offset, start))
        while consumer.position(own) < end:
            yield from _poll(consumer)


def offsets(admin: Any, partitions: Iterable[Partition], *, latest: bool) -> dict[Partition, int]:
    """The end of each, or its start."""
    spec = OffsetSpec.LATEST if latest else OffsetSpec.EARLIEST
    found = admin.list_partition_offsets({TopicPartition(*each): spec for each in partitions})
    return {partition: at.offset for partition, at in found.items()}


def read(
    servers: Servers, topic: str, *, follow: bool = False, from_end: bool = False, mark_present: bool = False
) -> Iterator[Any]:
    """A topic's committed records: those there now, then None if `mark_present`, then with `follow` all that come."""
    with _consumer(servers) as consumer:
        if topic not in consumer.topics():
            raise ColdcastError(f"Kafka at {servers.kafka} has no topic {topic}.")
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        if from_end:
            for partition, end in ends.items():
                consumer.seek(partition, end)
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            yield from _poll(consumer)
        if mark_present:
            yield None
        while follow:
            yield from _poll(consumer)


def _poll(consumer: Any) -> Iterator[Any]:
    return chain.from_iterable(consumer.poll(timeout_ms=200, max_records=5_000).values())
