"""The topics of one installation: their names, how they are created, and what they have been agreed to mean."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
from kafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code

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
    SNAPSHOTS = "snapshots"
    MODELS = "models"
    ORDER_DAYS = "order-days"
    SETTINGS = "settings"


class MissingTopic(ColdcastError):
    pass


_COMPACTED = {"cleanup.policy": "compact"}
_USUAL = {"max.message.bytes": str(kafka.MAX_MESSAGE_BYTES)}
_LARGE = {"max.message.bytes": str(kafka.MAX_RECORD_BYTES)}
_UNLIMITED = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# What each must have. A larger message size serves too.
CONFIGS = {
    **{Own(name): _USUAL | (_COMPACTED if output.compacted else {}) for name, output in OUTPUTS.items()},
    Own.SHARDS: _UNLIMITED | _LARGE,
    Own.SNAPSHOTS: _UNLIMITED | _USUAL,
    Own.MODELS: _COMPACTED | _LARGE,
    Own.ORDER_DAYS: _COMPACTED,
    Own.SETTINGS: _UNLIMITED,
}
_SINGLE = (Own.MODELS, Own.ORDER_DAYS, Own.SETTINGS)
# Every installation has these. After an upgrade, the first worker or `publish` adds those that it lacks.
_ALWAYS = (*_SINGLE, Own.SHARDS, Own.REJECTED)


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
    """Create those that are missing, with as many partitions as there are shards. Existing ones stay as they are."""
    wanted = {input_topic(servers, kind): _COMPACTED if INPUTS[kind].compacted else {} for kind in Kind}
    wanted |= {own_topic(servers, own): CONFIGS[own] for own in Own}
    single = {own_topic(servers, own) for own in _SINGLE}
    with kafka.admin(servers) as admin:
        found = look_up(admin, list(wanted))
        log = found.get(own_topic(servers, Own.SHARDS))
        shards = log.partitions if log else servers.partitions
        missing = {
            name: {"num_partitions": 1 if name in single else shards, "configs": wanted[name]}
            for name in wanted.keys() - found
        }
        for topic in admin.create_topics(missing, raise_errors=False)["topics"] if missing else ():
            if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
                raise for_code(topic["error_code"])(f"cannot create {topic['name']}: {topic['error_message']}")
        admin.wait_for_topics(list(wanted), timeout_ms=60_000)
    return describe_topics(servers)


def describe_topics(servers: Servers) -> Topics:
    """Creates none, since whoever creates them fixes the number of shards for good."""
    inputs, own = {kind: input_topic(servers, kind) for kind in Kind}, {own: own_topic(servers, own) for own in Own}
    with kafka.admin(servers) as admin:
        found = look_up(admin, [*inputs.values(), *own.values()])
    if missing := {own[each] for each in _ALWAYS}.difference(found):
        raise MissingTopic(f"Kafka at {servers.kafka} has no topic {min(missing)}; start `coldcast worker` first.")
    return Topics(
        {kind: found[name] for kind, name in inputs.items() if name in found},
        {key: found[name] for key, name in own.items() if name in found},
    )


def look_up(admin: Any, names: list[str]) -> dict[str, Topic]:
    """Those that exist."""
    found = {}
    for each in admin.describe_topics(names):
        if each["error_code"] == TopicAuthorizationFailedError.errno:
            raise ColdcastError(f"This user lacks a right in Kafka; grant it Describe on {each['name']}.")
        if each["partitions"]:
            if not each.get("topic_id"):
                raise ColdcastError(
                    "This broker gives its topics no ids, which coldcast needs; use Kafka 2.8 or newer."
                )
            found[each["name"]] = Topic(each["name"], str(each["topic_id"]), len(each["partitions"]))
    return found


class _Agreed(msgspec.Struct):
    time_zone: str
    shards: int
    log: str
    format: int = FORMAT


def agreed_time_zone(servers: Servers) -> str | None:
    """None before the first start."""
    name = own_topic(servers, Own.SETTINGS)
    with kafka.admin(servers) as admin:
        exists = look_up(admin, [name])
    first = next(kafka.read(servers, name), None) if exists else None
    return first and decode(first.value, _Agreed).time_zone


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
