"""The topics of one installation: their names, how they are created, and what they have been agreed to mean."""

from dataclasses import dataclass
from enum import StrEnum

import msgspec
from kafka.errors import TopicAlreadyExistsError, for_code

from coldcast.domain.errors import ColdcastError
from coldcast.domain.formats import FORMAT, decode
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.settings import Servers
from coldcast.transport import kafka


class Own(StrEnum):
    """The topics that coldcast writes: one for each of OUTPUTS, and its own."""

    FORECASTS = "forecasts"
    DAYS = "days"
    WEEKS = "weeks"
    BALANCES = "balances"
    OUTLOOK = "outlook"
    TRANSFERS = "transfers"
    REJECTED = "rejected"
    SHARDS = "shards"
    MODELS = "models"
    ORDER_DAYS = "order-days"
    SETTINGS = "settings"


class MissingTopic(ColdcastError):
    pass


_COMPACTED = {"cleanup.policy": "compact"}
_LARGE = {"max.message.bytes": str(kafka.MAX_RECORD_BYTES)}
_UNLIMITED = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_OWN_CONFIGS = {
    **{Own(name): _COMPACTED for name, output in OUTPUTS.items() if output.compacted},
    Own.SHARDS: _UNLIMITED | _LARGE,
    Own.MODELS: _COMPACTED | _LARGE,
    Own.ORDER_DAYS: _COMPACTED,
    Own.SETTINGS: _UNLIMITED,
}


def input_topic(servers: Servers, kind: Kind) -> str:
    return dict(pair.split("=") for pair in servers.topic).get(kind, f"{servers.prefix}wms.{kind}")


def own_topic(servers: Servers, own: Own) -> str:
    return f"{servers.prefix}coldcast.{own}"


def group(servers: Servers) -> str:
    return f"{servers.prefix}coldcast"


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # differs once a topic is deleted and made again, when its offsets start over
    partitions: int


@dataclass(frozen=True)
class Source:
    """One partition of an input topic."""

    kind: Kind
    name: str  # the topic and partition, as people name them
    id: str  # the same by the topic's id


@dataclass(frozen=True)
class Topics:
    inputs: dict[Kind, Topic]
    own: dict[Own, Topic]

    def sources(self) -> dict[tuple[str, int], Source]:
        """By topic and partition."""
        return {
            (topic.name, number): Source(kind, f"{topic.name}/{number}", f"{topic.id}/{number}")
            for kind, topic in self.inputs.items()
            for number in range(topic.partitions)
        }


def ensure_topics(servers: Servers) -> Topics:
    """Create those that are missing. Existing ones stay as they are."""
    wanted = {input_topic(servers, kind): _COMPACTED if INPUTS[kind].compacted else {} for kind in Kind}
    wanted |= {own_topic(servers, own): _OWN_CONFIGS.get(own, {}) for own in Own}
    single = {own_topic(servers, own) for own in (Own.MODELS, Own.ORDER_DAYS, Own.SETTINGS)}
    with kafka.admin(servers) as admin:
        missing = {
            name: {"num_partitions": 1 if name in single else servers.partitions, "configs": wanted[name]}
            for name in wanted.keys() - admin.list_topics()
        }
        for topic in admin.create_topics(missing, raise_errors=False)["topics"] if missing else ():
            if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
                raise for_code(topic["error_code"])(f"cannot create {topic['name']}: {topic['error_message']}")
        admin.wait_for_topics(list(wanted), timeout_ms=60_000)
    return describe_topics(servers)


def describe_topics(servers: Servers) -> Topics:
    """Creates none, since whoever creates them fixes the number of shards for good."""
    inputs, own = {kind: input_topic(servers, kind) for kind in Kind}, {own: own_topic(servers, own) for own in Own}
    names = [*inputs.values(), *own.values()]
    with kafka.admin(servers) as admin:
        if missing := set(names).difference(admin.list_topics()):
            raise MissingTopic(f"Kafka at {servers.kafka} has no topic {min(missing)}; start `coldcast worker` first.")
        found = {
            each["name"]: Topic(each["name"], str(each["topic_id"]), len(each["partitions"]))
            for each in admin.describe_topics(names)
        }
    return Topics({kind: found[name] for kind, name in inputs.items()}, {key: found[name] for key, name in own.items()})


class _Agreed(msgspec.Struct):
    time_zone: str
    shards: int
    log: str
    format: int = FORMAT


def agree(servers: Servers, topics: Topics, time_zone: str) -> None:
    """Whoever comes first records what may never change, and everyone after is held to it."""
    log, name = topics.own[Own.SHARDS], topics.own[Own.SETTINGS].name
    ours = _Agreed(time_zone, log.partitions, log.id)
    while not (records := list(kafka.read(servers, name))):
        with kafka.producer(servers) as producer:
            producer.send(name, msgspec.json.encode(ours)).get()
    first = decode(records[0].value, _Agreed)
    anew = "start anew under another --prefix and publish the history again"
    if first.time_zone != time_zone:
        raise ColdcastError(
            f"These topics keep time in {first.time_zone}, not {time_zone}; give --time-zone {first.time_zone}, "
            f"or {anew}."
        )
    if first != ours:
        raise ColdcastError(f"{log.name} was made again or given more partitions, so its events are astray; {anew}.")
