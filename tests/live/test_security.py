"""SASL over TLS to Kafka and a password over TLS to Redis, for users with just the rights that the docs name."""

import socket
import subprocess
from datetime import date, timedelta

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from coldcast.domain.events import Kind
from coldcast.simulator.settings import NANNING
from coldcast.transport import kafka
from tests.live.harness import Installation, until
from tests.live.tuned import tuned_model

PASSWORD = "pw-7f3a9c"
BROKER = """\
listeners=SASL_SSL://127.0.0.1:{{kafka}},CONTROLLER://127.0.0.1:{{controller}}
inter.broker.listener.name=SASL_SSL
listener.security.protocol.map=SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
sasl.mechanism.inter.broker.protocol=PLAIN
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
username="tester" password="{password}" user_tester="{password}" user_coldcast="{password}";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:tester;User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location={folder}/both.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/certificate.pem
"""


@pytest.fixture
def secured(start_services, tmp_path):
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*certify.split(), "-keyout", "key.pem", "-out", "certificate.pem"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    certificate = tmp_path / "certificate.pem"
    (tmp_path / "both.pem").write_text((tmp_path / "key.pem").read_text() + certificate.read_text())
    (tmp_path / "kafka.extra").write_text(BROKER.format(password=PASSWORD, folder=tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tls = f"--port 0 --tls-port {port} --tls-cert-file certificate.pem --tls-key-file key.pem --tls-auth-clients no"
    command = ["redis-server", "--bind", "127.0.0.1", "--requirepass", PASSWORD, "--logfile", "redis.log", *tls.split()]
    command += f"--user coldcast on >{PASSWORD} ~*coldcast:* resetchannels +@all -@dangerous".split()
    services = start_services(SERVICES_KAFKA_EXTRA=str(tmp_path / "kafka.extra"))
    redis, log = subprocess.Popen(command, cwd=tmp_path), tmp_path / "redis.log"
    try:
        until(lambda: log.exists() and "Ready to accept" in log.read_text(), what="Redis")
        url = f"rediss://coldcast:{PASSWORD}@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        login = {"kafka_ca": certificate, "kafka_user": "tester", "kafka_password": PASSWORD}
        with Installation(services, tmp_path, NANNING, redis=url, **login) as live:
            yield live
    finally:
        redis.kill()
        redis.wait()
        services("down")


def grant(live, resource, name, *operations):
    pattern = ResourcePattern(resource, live.servers.prefix + name, ACLResourcePatternType.PREFIXED)
    acls = [ACL("User:coldcast", "*", ACLOperation[each], ACLPermissionType.ALLOW, pattern) for each in operations]
    with kafka.admin(live.servers) as admin:
        assert not admin.create_acls(acls)["failed"]


def test_the_service_runs_on_secured_servers_names_a_missing_right_and_shows_no_secret(secured):
    user = ("--kafka-user", "coldcast")
    grant(secured, ResourceType.TOPIC, "wms.", "READ")
    grant(secured, ResourceType.TOPIC, "coldcast.", "READ", "DESCRIBE_CONFIGS")
    assert "grant it Write on" in secured.run("worker", *user, succeeds=False)
    grant(secured, ResourceType.TOPIC, "coldcast.", "WRITE")
    assert "grant it Read on that group" in secured.run("worker", *user, succeeds=False)
    grant(secured, ResourceType.GROUP, "coldcast", "READ")
    for topic in ("coldcast.shards", "coldcast.snapshots"):
        grant(secured, ResourceType.TOPIC, topic, "DELETE")

    worker, registry = secured.worker(*user, "--snapshot-hours", 0), secured.store.registry
    worker.wait_for("Made a snapshot")
    assert registry.promote(tuned_model(), over=registry.manifest())
    secured.send([(Kind.ORDERS, {"time": str(date.today() - timedelta(1)), "sku": "A", "quantity": 4})])
    secured.settle(lambda shard: shard.model == tuned_model().name)
    assert secured.table("weeks")["sold"].to_list() == [4]
    refusals = [
        secured.run("status", "--kafka-password", f"{PASSWORD}-not", succeeds=False),
        secured.run("status", "--redis", secured.servers.redis.replace(PASSWORD, f"{PASSWORD}-not"), succeeds=False),
    ]
    assert [len(text.splitlines()) for text in refusals] == [1, 1]
    assert "SASL" in refusals[0] or "Authentication" in refusals[0]
    assert "Redis" in refusals[1]
    assert PASSWORD not in "".join([worker.output(), secured.run("worker", "--help"), *refusals])
