"""All that an installation keeps in Redis, behind one door."""

from time import sleep

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers
from coldcast.engine.engine import Engine
from coldcast.engine.view import View
from coldcast.models.registry import Registry
from coldcast.transport import kafka
from coldcast.transport.checkpoints import Checkpoint, Checkpoints
from coldcast.transport.heartbeats import Heartbeats
from coldcast.transport.order_days import OrderDays
from coldcast.transport.progress import ProgressStore
from coldcast.transport.redis import connect, key
from coldcast.transport.snapshots import Snapshots
from coldcast.transport.topics import Own, describe_topics

_AGREEMENT_TRIES = 20


class _TopicArchive:
    def __init__(self, servers: Servers, topic: str) -> None:
        self._servers, self._topic = servers, topic

    def put(self, name: str, data: bytes) -> None:
        with kafka.producer(self._servers) as producer:
            producer.send(self._topic, data, name.encode()).get()

    def latest(self) -> dict[str, bytes]:
        return {record.key.decode(): record.value for record in kafka.read(self._servers, self._topic)}


class Store:
    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        self.redis = connect(servers)
        self.topics = describe_topics(servers)
        self.shards = range(self.topics.own[Own.SHARDS].partitions)
        self.progress, self.order_days = ProgressStore(self.redis, servers), OrderDays(self.redis, servers)
        self.heartbeats = Heartbeats(self.redis, servers)
        archive = _TopicArchive(servers, self.topics.own[Own.MODELS].name)
        self.registry = Registry(self.redis, key(servers, "models"), archive)

    def checkpoints(self, shard: int) -> Checkpoints:
        return Checkpoints(self.redis, self.servers, shard)

    def snapshots(self, shard: int) -> Snapshots:
        return Snapshots(self.servers, shard)

    def latest(self, checkpoints: Checkpoints, *, log_start: int, log_end: int) -> tuple[Checkpoint | None, bool]:
        """What the shard's log goes on from, and whether that is a snapshot because Redis has nothing as late."""
        checkpoint = checkpoints.load()
        if checkpoint and checkpoint.header.log != self.topics.own[Own.SHARDS].id:
            raise ColdcastError(
                "Redis holds the state of another Kafka's topics; use that Kafka, another Redis, or another --prefix."
            )
        usable = checkpoint.header.offset >= log_start if checkpoint else not log_end
        snapshot = None if usable else self.snapshots(checkpoints.shard).latest()
        return snapshot or checkpoint, snapshot is not None

    def views(self) -> list[View]:
        """A private copy of every shard as last saved, all at the same complete week."""
        for _ in range(_AGREEMENT_TRIES):
            saved = [self.checkpoints(shard).load() for shard in self.shards]
            if not any(saved):
                raise ColdcastError("No worker has saved anything yet; start `coldcast worker` first.")
            views = [Engine(each.header.site, each.saved).view() for each in saved if each]
            if len(views) == len(saved) and len({view.complete_weeks for view in views}) == 1:
                return views
            sleep(1)
        raise ColdcastError("The shards are not at the same week; see `coldcast status`, and try again.")
