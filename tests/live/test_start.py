"""What a worker or `publish` refuses before it does any harm."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from coldcast.domain.errors import ColdcastError
from coldcast.simulator.settings import NANNING
from coldcast.transport import kafka, preflight
from coldcast.transport.topics import Own, look_up
from tests.live.harness import Installation, until

ORDER = "time,sku,quantity\n2026-03-03,A,1\n"


def configure(live, own, **configs):
    named = {name.replace("_", "."): str(value) for name, value in configs.items()}
    with kafka.admin(live.servers) as admin:
        topic = live.store.topics.own[own].name
        admin.alter_configs([ConfigResource("TOPIC", topic, named)])

        def shown():
            found = admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
            return named.items() <= {name: config["value"] for name, config in found.items()}.items()

        until(shown)


def test_the_first_start_needs_a_time_zone_and_later_ones_take_it(services, tmp_path):
    with Installation(services, tmp_path, NANNING, create=False) as live:
        del live.environment["COLDCAST_TIME_ZONE"]
        assert "give --time-zone" in live.run("worker", succeeds=False)
        assert "give --time-zone" in live.publish(ORDER, succeeds=False)
        with kafka.admin(live.servers) as admin:
            assert not [topic for topic in admin.list_topics() if topic.startswith(live.servers.prefix)]
        live.publish(ORDER, "--time-zone", "Europe/Berlin")
        assert "in time zone Europe/Berlin" in live.publish(ORDER)


def test_a_shard_log_that_kafka_would_delete_stops_the_start(live):
    configure(live, Own.SHARDS, retention_ms=604_800_000)
    assert "shards has retention.ms=604800000, which would lose data; set it to -1" in live.run(
        "worker", succeeds=False
    )


@pytest.mark.parametrize(
    ("own", "config", "refused"),
    [
        (Own.SNAPSHOTS, {"cleanup_policy": "compact"}, "cleanup.policy=compact"),
        (Own.MODELS, {"cleanup_policy": "delete"}, "cleanup.policy=delete"),
        (Own.SHARDS, {"max_message_bytes": 1_048_588}, "max.message.bytes=1048588"),
        (Own.SHARDS, {"max_message_bytes": 8 * 2**20}, None),
    ],
)
def test_topics_made_beforehand_are_checked(services, tmp_path, own, config, refused):
    with Installation(services, tmp_path, NANNING, partitions=1) as live:
        configure(live, own, **config)
        try:
            preflight.check(live.servers, live.store.topics)
            said = None
        except ColdcastError as error:
            said = str(error)
        assert refused in said if refused else said is None


def test_a_broker_that_gives_no_topic_ids_is_named(live):
    """A client that speaks as Kafka 2.7 did gets the answer that such a broker gives."""
    old = KafkaAdminClient(**kafka.connection(live.servers), api_version=(2, 7))
    with closing(old) as admin, pytest.raises(ColdcastError, match=r"Kafka 2\.8 or newer"):
        look_up(admin, [live.store.topics.own[Own.SHARDS].name])
