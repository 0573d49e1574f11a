"""What a worker needs of Kafka, checked before it starts, so that it neither hangs nor loses data later."""

import logging
from typing import Any

from kafka.admin import ConfigResource

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.topics import CONFIGS, Own, Topics

logger = logging.getLogger(__name__)
_READ_BACK = (Own.SHARDS, Own.SNAPSHOTS, Own.MODELS, Own.ORDER_DAYS, Own.SETTINGS)


def check(servers: Servers, topics: Topics) -> None:
    with kafka.admin(servers) as admin:
        _check_topic_rights(admin, topics)
        _check_configs(admin, topics)
    log, snapshots = topics.own[Own.SHARDS], topics.own[Own.SNAPSHOTS]
    if snapshots.partitions < log.partitions:
        raise ColdcastError(f"{snapshots.name} needs {log.partitions} partitions, as many as {log.name} has.")


def _check_topic_rights(admin: Any, topics: Topics) -> None:
    needed = {topic.name: {"READ"} for topic in topics.inputs.values()}
    needed |= {topic.name: {"WRITE", "READ"} if own in _READ_BACK else {"WRITE"} for own, topic in topics.own.items()}
    for topic in admin.describe_topics(list(needed)):
        granted = topic.get("authorized_operations")  # not every broker tells
        if granted and (lacking := needed[topic["name"]].difference(granted)):
            raise ColdcastError(
                f"This user lacks a right in Kafka; grant it {min(lacking).title()} on {topic['name']}."
            )


def _check_configs(admin: Any, topics: Topics) -> None:
    resources = [ConfigResource("TOPIC", topic.name) for topic in topics.own.values()]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    if unknown := [topic.name for topic in topics.own.values() if not found.get(topic.name)]:
        logger.warning("Cannot check the settings of %s; grant DescribeConfigs on it.", ", ".join(unknown))
    for own, topic in topics.own.items():
        has = {name: config["value"] for name, config in found.get(topic.name, {}).items()}
        for name, wanted in CONFIGS[own].items():
            if name in has and not _serves(name, has[name], wanted):
                fault = f"{topic.name} has {name}={has[name]}"
                if own in _READ_BACK or name == "max.message.bytes":
                    raise ColdcastError(f"{fault}, which would lose data; set it to {wanted}.")
                logger.warning("%s, so a new subscriber may miss rows; set it to %s.", fault, wanted)


def _serves(name: str, has: str, wanted: str) -> bool:
    return int(has) >= int(wanted) if name == "max.message.bytes" else has == wanted
