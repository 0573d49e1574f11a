"""Everything that reaches into Faust and aiokafka, which is why both are pinned.

Faust spends over 100 microseconds on a message, and acknowledges one even when its agent fails. So here a
Faust message is all that one fetch brought for one partition, and offsets are ours to keep, not Faust's.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import faust
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, OffsetAndMetadata, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.app import base as app_base
from faust.transport.drivers import aiokafka as base
from faust.types import TP

from coldcast.agents import parsing
from coldcast.agents.exit import fail
from coldcast.agents.inbox import Batch
from coldcast.agents.settings import WorkerSettings
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers
from coldcast.transport.kafka import MAX_RECORD_BYTES, connection
from coldcast.transport.topics import Own, group, own_topic

_FETCH_BYTES = 2**20
_MAX_FETCH_WAIT_MS = 500  # an event waits so long twice: in its input topic and in the shard log
_POLL_MS = 1000


class Committed(NamedTuple):
    offset: int
    note: str = ""


class _Thread(base.AIOKafkaConsumerThread):
    app: "App"
    _sought: Any = None  # the assignment that `_starts` belongs to
    _starts: dict[TP, int]

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        parsing.read_whole_batches()
        streaming = self.app.settings.streaming
        session_ms = int(1000 * streaming.session_seconds)
        return AIOKafkaConsumer(
            **connection(self.app.settings.servers),
            group_id=group(self.app.settings.servers),
            enable_auto_commit=False,
            auto_offset_reset="none",  # any other choice skips deleted events in silence
            isolation_level="read_committed",
            fetch_min_bytes=_FETCH_BYTES,  # waiting for a batch costs less than handling its records one by one
            fetch_max_wait_ms=min(int(1000 * streaming.checkpoint_seconds / 4), _MAX_FETCH_WAIT_MS),
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 3, 1000),
            rebalance_timeout_ms=max(session_ms, 30_000),
            max_poll_interval_ms=2**31 - 1,  # the watchdog judges that
            request_timeout_ms=session_ms + 40_000,
            metadata_max_age_ms=30_000,
        )

    async def on_start(self) -> None:
        await super().on_start()
        self.add_future(self._watch_joining())

    async def _watch_joining(self) -> None:
        """aiokafka keeps the group's errors for the next fetch, and Faust makes none until it has partitions."""
        while not self._assignment():
            self._ensure_consumer()._coordinator.check_errors()
            await asyncio.sleep(0.2)

    async def crash(self, reason: BaseException) -> None:
        """Faust would first close this thread's loop, and a call into that would fail before the reason was told."""
        if isinstance(reason, GroupAuthorizationFailedError):
            name = group(self.app.settings.servers)
            fail(ColdcastError(f"Kafka does not let this user join the group {name}; grant it Read on that group."))
        fail(reason)

    async def _fetch_records(
        self, consumer: Any, active_partitions: Any, timeout: Any = 1, max_records: Any = 0
    ) -> Any:
        try:
            fetched = await consumer.getmany(timeout_ms=_POLL_MS)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError) as error:
            if self._assignment() is self._sought:
                fail(await self._lost(consumer, error))
            fetched = {}
        except UnicodeDecodeError:
            parsing.be_lenient(True)
            if self._assignment() is self._sought:
                await self.seek_all(self._starts)
            return {}
        if fetched:
            parsing.be_lenient(False)
        assignment = self._assignment()
        if assignment is not self._sought or not assignment.active:
            return {}  # the seek that follows a rebalance brings these again
        batches = {}
        for partition, start in self._starts.items():
            if (end := assignment.state_value(partition).position) > start:
                batches[partition] = Batch(partition, start, end, parsing.packed(fetched.get(partition, ())))
                self._starts[partition] = end
        return batches

    async def seek_all(self, offsets: Mapping[TP, int]) -> None:
        consumer, self._sought = self._ensure_consumer(), self._assignment()
        self._starts = {partition: offset for partition, offset in offsets.items() if partition in self.assignment()}
        for partition, offset in self._starts.items():
            consumer.seek(TopicPartition(*partition), offset)
        if len(self._starts) < len(self.assignment()):
            self._sought = None  # the claims are not all made, and their own seek will follow

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's warnings of a slow stream mean nothing without acknowledgements."""

    def _assignment(self) -> Any:
        subscription = self._ensure_consumer()._subscription.subscription
        return subscription and subscription.assignment

    async def _lost(self, consumer: Any, error: KafkaError) -> ColdcastError:
        [(where, offset), *_] = error.args[0].items()
        topic, partition = where
        if offset > (await consumer.end_offsets([where]))[where]:
            return ColdcastError(f"{topic} was made again or restored; start the worker again to take that up.")
        remedy = "send the missing events again if you can, then start once with --skip-lost-events"
        if topic == own_topic(self.app.settings.servers, Own.SHARDS):
            remedy = "restore Redis from a backup, or start anew under another --prefix and publish the history again"
        return ColdcastError(f"Kafka no longer holds offset {offset} of {topic}/{partition}; {remedy}.")


class Consumer(base.Consumer):
    app: "App"
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> Any:
        # With a constant offset, Faust takes no batch for one that it has seen.
        return faust.types.tuples.ConsumerMessage(
            *tp, 0, 0.0, 0, None, None, record, None, 0, 0, tp, generation_id=self.app.consumer_generation_id
        )

    def highwater(self, tp: TP) -> int:
        return 0  # Faust asks only for its monitor, and would fail on a partition that has just moved

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds up the fetcher anyway, and a partition that Faust pauses may never resume."""

    async def seek_to_committed(self) -> Mapping[TP, int]:
        await self._thread.call_thread(self._thread.seek_all, self.app.positions())
        return {}

    async def end_offsets(self, partitions: Iterable[TP]) -> dict[TP, int]:
        return dict(await self._ask("end_offsets", [TopicPartition(*each) for each in partitions]))

    async def start_offsets(self, partitions: Iterable[TP]) -> dict[TP, int]:
        return dict(await self._ask("beginning_offsets", [TopicPartition(*each) for each in partitions]))

    async def committed_with_notes(self, partitions: Iterable[TP]) -> dict[TP, Committed]:
        fetch = self._thread._ensure_consumer()._coordinator.fetch_committed_offsets
        committed = await self._thread.call_thread(fetch, [TopicPartition(*each) for each in partitions])
        return {partition: Committed(each.offset, each.metadata or "") for partition, each in committed.items()}

    async def commit_with_notes(self, offsets: Mapping[TP, Committed]) -> bool:
        """Returns whether it worked. Redis has the offsets too, and what is read twice counts once."""
        with suppress(KafkaError):
            await self._ask("commit", {TopicPartition(*tp): OffsetAndMetadata(*each) for tp, each in offsets.items()})
            return True
        return False

    async def rejoin(self) -> None:
        """Start a rebalance, after which every worker claims its partitions again."""
        await self._thread.call_thread(self._thread._ensure_consumer()._coordinator.request_rejoin)

    async def leave(self) -> None:
        """Tell the group, so that our partitions move now and not when the session times out."""
        await self._thread.call_thread(self._thread._ensure_consumer()._coordinator._maybe_leave_group)

    async def _ask(self, method: str, argument: object) -> Any:
        async def ask() -> Any:
            # Errors travel back as values, since Faust's thread takes an exception for its own crash.
            [answer] = await asyncio.gather(
                getattr(self._thread._ensure_consumer(), method)(argument), return_exceptions=True
            )
            return answer

        answer = await self._thread.call_thread(ask)
        if isinstance(answer, BaseException):
            raise answer
        return answer


class _Transport(base.Transport):
    Consumer = Consumer


class _WholeBatches:
    def iterate(self, batches: Mapping[TP, Batch]) -> Iterator[tuple[TP, Batch]]:
        return iter(batches.items())


class _Undecoded(faust.Schema):  # type: ignore[type-arg]
    def loads_key(self, app: Any, message: Any, **options: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **options: Any) -> Any:
        return message.value


class App(faust.App):
    """`positions` says where to read each assigned partition from."""

    consumer: Consumer

    class BootStrategy(app_base.BootStrategy):
        enable_kafka_producer = False  # ours is idempotent, and sends whole batches

    def __init__(self, settings: WorkerSettings, positions: Callable[[], Mapping[TP, int]]) -> None:
        self.settings, self.positions = settings, positions
        super().__init__(
            group(settings.servers),
            ConsumerScheduler=_WholeBatches,
            stream_buffer_maxsize=8,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )

    def batches(self, *topics: str) -> Any:
        return self.topic(*topics, schema=_Undecoded(), acks=False)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep."""


def new_producer(servers: Servers) -> AIOKafkaProducer:
    parsing.compress_quickly()
    return AIOKafkaProducer(
        **connection(servers),
        enable_idempotence=True,
        compression_type="lz4",
        max_batch_size=_FETCH_BYTES // 2,
        max_request_size=MAX_RECORD_BYTES,
        request_timeout_ms=90_000,
    )
