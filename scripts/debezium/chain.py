"""PostgreSQL, Debezium, Kafka Connect, a schema registry and a worker on loopback, held to a SQL sum by week.

    python -m scripts.debezium.chain            checks every way of sending the changes
    python -m scripts.debezium.chain --record   also rewrites tests/reading/debezium.json.gz with their messages

Needs what scripts/services needs, and PostgreSQL's programs in the folder that `pg_config --bindir` names.
"""

import base64
import gzip
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import polars as pl

from coldcast.domain.settings import Servers, Site
from coldcast.transport import kafka
from tests.live.harness import Installation, Services, until

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
JARS = ROOT / f".services/debezium-{hashlib.sha256((HERE / 'pom.xml').read_bytes()).hexdigest()[:8]}"
RECORDING = ROOT / "tests/reading/debezium.json.gz"
JAVA = ["java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
SITE = Site("Asia/Shanghai")

TABLES = """
create table sales (
    line_no bigint primary key, sold_at timestamp, warehouse text, sku text, quantity numeric(10, 3), status text
);
alter table sales replica identity full;
create table signals (id text primary key, type text, data text);
create publication dbz_publication for all tables;
insert into sales
select n, timestamp '2026-03-01 20:00' + n * interval '17 hours', (array['north', 'south'])[n % 2 + 1],
    (array['A', 'B', 'C'])[n % 3 + 1], 10 + n * 0.125, 'paid'
from generate_series(1, 18) n;
"""
BEFORE_SNAPSHOT = """
insert into sales values (30, '2026-03-08 23:30', 'north', 'A', 10, 'paid');
update sales set quantity = 2 where line_no = 1;
delete from sales where line_no = 2;
insert into signals values ('1', 'execute-snapshot', '{"data-collections": ["public.sales"]}');
"""
AFTER_SNAPSHOT = """
update sales set quantity = 4 where line_no = 30;
begin;
update sales set quantity = 30 where line_no = 3;
update sales set quantity = 20 where line_no = 3;
update sales set quantity = 1.5 where line_no = 3;
commit;
delete from sales where line_no = 4;
insert into sales values (4, '2026-03-10 09:00', 'north', 'B', 7, 'paid');
update sales set status = 'cancelled' where line_no in (5, 6);
update sales set status = 'paid' where line_no = 6;
update sales set sold_at = sold_at - interval '7 days' where line_no = 17;
update sales set line_no = 40 where line_no = 7;
update sales set sku = 'A' where line_no = 8;
delete from sales where line_no = 9;
insert into sales values (99, '2026-03-15 12:00', 'south', 'C', 1, 'paid');
"""
TOTALS = """
select warehouse, sku, date_trunc('week', sold_at)::date, sum(quantity) from sales
where status <> 'cancelled' group by 1, 2, 3 order by 1, 2, 3
"""

_JSON = dict.fromkeys(("key.converter", "value.converter"), "org.apache.kafka.connect.json.JsonConverter")
_BARE = _JSON | {f"{name}.schemas.enable": "false" for name in _JSON}
_FLAT = {"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState"}
_REWRITE = {"transforms.flat.delete.tombstone.handling.mode": "rewrite"}
_AVRO = {
    f"{side}.converter{name}": value
    for side in ("key", "value")
    for name, value in {
        "": "io.apicurio.registry.utils.converter.AvroConverter",
        ".apicurio.registry.url": "{registry}/apis/registry/v2",
        ".apicurio.registry.auto-register": "true",
        ".apicurio.registry.as-confluent": "true",
        ".apicurio.registry.use-id": "contentId",
        ".apicurio.registry.headers.enabled": "false",
    }.items()
}
FEEDS = {
    "envelope": {},
    "bare": _BARE | {"decimal.handling.mode": "string"},
    "routed": {
        "transforms": "route",
        "transforms.route.type": "io.debezium.transforms.ByLogicalTableRouter",
        "transforms.route.topic.regex": "(.*)public.sales",
        "transforms.route.topic.replacement": "$1wms.orders",
    },
    "flat": _FLAT,
    "flat_bare": _FLAT | _BARE | {"decimal.handling.mode": "double"},
    "flat_rewritten": _FLAT | _REWRITE | {"transforms.flat.add.fields": "op,lsn,source.ts_ms"},
    "avro": _AVRO,
}


def topic(feed: str) -> str:
    return f"{feed}.wms.orders" if feed == "routed" else f"{feed}.public.sales"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Chain:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._port = stack, free_port()
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.services = stack.enter_context(Services(self.home / "services"))
        self.registry = f"http://127.0.0.1:{free_port()}"

    def start_postgres(self) -> None:
        programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        data, user = self.home / "postgres", "nobody" if os.getuid() == 0 else None  # it refuses to run as root
        data.mkdir()
        if user:
            self.home.chmod(0o711)
            shutil.chown(data, user)
        initdb = [programs / "initdb", "-A", "trust", "-U", "postgres", data]
        subprocess.run(initdb, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL)
        settings = f"-h 127.0.0.1 -p {self._port} -k {data} -c wal_level=logical -c max_wal_senders=20".split()
        self._start("postgres", programs / "postgres", "-D", data, *settings, user=user)
        until(lambda: "ready to accept" in self.log("postgres"), what="PostgreSQL")

    def start_registry(self) -> None:
        with tarfile.open(next(JARS.glob("*.tar.gz"))) as packed:
            packed.extractall(self.home / "registry", filter="data")
        place = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.registry.rpartition(':')[2]}"]
        self._start("registry", *JAVA, *place, "-jar", next(self.home.glob("registry/*runner.jar")))
        until(lambda: "Listening on" in self.log("registry"), what="the registry")

    def start_connect(self) -> None:
        worker = _JSON | {
            "bootstrap.servers": self.services.kafka,
            "listeners": f"http://127.0.0.1:{free_port()}",
            "offset.storage.file.filename": self.home / "offsets",
        }
        shared = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self._port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "signal.data.collection": "public.signals",
            "schema.name.adjustment.mode": "avro",
            "topic.creation.default.partitions": 2,
            "topic.creation.default.replication.factor": 1,
        }
        files = {"worker": worker}
        for name, own in FEEDS.items():
            files[name] = shared | dict.fromkeys(("name", "slot.name", "topic.prefix"), name) | own
        for name, properties in files.items():
            text = "".join(f"{key}={value}\n" for key, value in properties.items())
            (self.home / f"{name}.properties").write_text(text.replace("{registry}", self.registry))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        self._start("connect", *JAVA, "-cp", f"{JARS}/*", main, *(f"{name}.properties" for name in files))

    def sql(self, text: str) -> list[list[str]]:
        command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", str(self._port), "-U", "postgres"]
        return [line.split("|") for line in subprocess.check_output(command, input=text, text=True).splitlines()]

    def records(self, feed: str) -> list:
        with kafka.admin(servers := Servers(self.services.kafka)) as admin:
            return list(kafka.read(servers, topic(feed))) if topic(feed) in admin.list_topics() else []

    def wait_for(self, rows: int) -> None:
        """Until every feed has sent so many rows. Tombstones and deletes come on top."""
        for feed in FEEDS:
            until(lambda: sum(bool(each.value) for each in self.records(feed)) >= rows, what=f"{feed}'s changes")  # noqa: B023

    def log(self, name: str) -> str:
        return (self.home / f"{name}.log").read_text()

    def _start(self, name: str, *command: object, user: str | None = None) -> None:
        with (self.home / f"{name}.log").open("w") as log:
            server = subprocess.Popen(list(map(str, command)), cwd=self.home, user=user, stdout=log, stderr=log)
        self._stack.callback(server.wait)
        self._stack.callback(server.terminate)
        self._stack.push(lambda failure, *_: failure and print(self.log(name)[-3000:], file=sys.stderr))


def record(chain: Chain, totals: list) -> None:
    def text(data: bytes | None) -> str | None:
        return data and base64.b64encode(data).decode()

    feeds, schemas = {}, {}
    for feed in FEEDS:
        feeds[feed] = []
        for each in sorted(chain.records(feed), key=lambda each: (each.partition, each.offset)):
            place = {name: getattr(each, name) for name in ("partition", "offset", "timestamp")}
            headers = [(name, text(value)) for name, value in each.headers]
            feeds[feed].append(place | {"key": text(each.key), "value": text(each.value), "headers": headers})
            for number in {int.from_bytes(data[1:5]) for data in (each.key, each.value) if data and not data[0]}:
                with urlopen(f"{chain.registry}/apis/ccompat/v6/schemas/ids/{number}") as answer:
                    schemas[number] = json.load(answer)
    whole = {"totals": totals, "schemas": schemas, "feeds": feeds}
    RECORDING.write_bytes(gzip.compress(json.dumps(whole).encode(), mtime=0))


def live_totals(chain: Chain, feed: str) -> tuple[list, int]:
    """What a worker that reads the connector's own topic publishes, and how many messages it rejects."""
    with Installation(chain.services, chain.home, SITE, topic=(f"orders={topic(feed)}",)) as live:
        live.environment["COLDCAST_TOPIC"] = f"orders={topic(feed)}"
        if feed == "avro":  # a registry that fails must stop the worker, and cost no message
            stopped = live.start("worker", "--schema-registry", f"{chain.registry}/elsewhere")
            assert stopped.wait(120)
            assert "--schema-registry" in stopped.output()
        live.worker("--schema-registry", f"{chain.registry}/apis/ccompat/v6")
        live.settle()
        weeks = live.table("weeks").filter(pl.col("sold") != 0)
        rows = weeks.select("warehouse", "sku", pl.col("week").cast(pl.String), "sold").rows()
        return sorted(map(list, rows)), len(live.messages("rejected"))


def main() -> None:
    if not JARS.exists():
        fetch = ["mvn", "-q", "-B", "-f", HERE / "pom.xml", "dependency:copy-dependencies"]
        subprocess.run([*fetch, f"-DoutputDirectory={JARS}.partial"], check=True)
        JARS.with_suffix(".partial").rename(JARS)
    with ExitStack() as stack:
        chain = Chain(stack)
        chain.start_postgres()
        chain.sql(TABLES)
        chain.start_registry()
        chain.start_connect()
        chain.wait_for(18)
        chain.sql(BEFORE_SNAPSHOT)
        chain.wait_for(18 + 2 + 18)
        chain.sql(AFTER_SNAPSHOT)
        chain.wait_for(18 + 2 + 18 + 12)
        totals = [[*codes, float(total)] for *codes, total in chain.sql(TOTALS)]
        if "--record" in sys.argv:
            record(chain, totals)
        wrong = []
        for feed in FEEDS:
            found, rejected = live_totals(chain, feed)
            print(f"{feed}: {'equal to' if found == totals else 'NOT'} the {len(totals)} sums; {rejected} rejected")
            wrong += [feed] * (found != totals or rejected > 0)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
