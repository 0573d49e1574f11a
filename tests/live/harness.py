"""Real Kafka, real Redis and real coldcast processes, for the live tests and the benchmarks."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import cached_property
from io import StringIO
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import msgspec
import polars as pl
from aiokafka import AIOKafkaProducer

from coldcast.cli.main import build
from coldcast.domain.errors import ColdcastError
from coldcast.domain.outputs import OUTPUTS
from coldcast.domain.settings import Servers, Tuning
from coldcast.offline.replay import replay
from coldcast.transport import kafka
from coldcast.transport.status import status
from coldcast.transport.store import Store
from coldcast.transport.topics import Own, ensure_topics, input_topic, own_topic
from tests.events import KEYS, assert_same

SCRIPT = Path(__file__).parents[2] / "scripts/services"
COLDCAST = [sys.executable, "-m", "coldcast"]  # takes the package in the working folder before an installed one


class MissingProgram(Exception):
    pass


class Services:
    def __init__(self, folder, **environment):
        self.folder, self._environment = Path(folder), os.environ | environment | {"SERVICES_DIR": str(folder)}

    def __enter__(self):
        exports = dict(line.removeprefix("export ").split("=") for line in self("up").splitlines())
        self.kafka, self.redis = exports["COLDCAST_KAFKA"], exports["COLDCAST_REDIS"]
        return self

    def __exit__(self, *error):
        self("down")

    def __call__(self, *words):
        done = subprocess.run([sys.executable, SCRIPT, *words], env=self._environment, capture_output=True, text=True)
        if done.returncode == 3:
            raise MissingProgram(done.stderr)
        assert not done.returncode, done.stderr
        return done.stdout


def until(condition, seconds=120, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come about in {seconds} s"
        time.sleep(0.2)
    return value


class Process(subprocess.Popen):
    def __init__(self, command, environment, log, folder=None):
        self._log = log
        with log.open("w") as file:
            super().__init__(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file)

    def output(self):
        return self._log.read_text()

    def logged(self, message):
        """The entries that begin so. Every whole line must be JSON."""
        entries = map(json.loads, self.output().split("\n")[:-1])
        return [entry for entry in entries if entry["message"].startswith(message)]

    def wait_for(self, message):
        until(lambda: self.poll() is not None or self.logged(message), what=message)
        assert self.logged(message), self.output()
        return self.logged(message)[-1]


class Installation:
    """One set of topics and keys, under a prefix of its own, and the processes that work on it.

    While `release` is a folder that holds another version, commands run that one, and it creates the topics.
    """

    def __init__(self, services, folder, site, release=None, create=True, **servers):
        self.site, self.folder, self.release, self.processes = site, folder, release, []
        self.servers = Servers(
            **{"kafka": services.kafka, "redis": services.redis} | servers, prefix=f"{uuid4().hex[:8]}."
        )
        settings = asdict(self.servers) | {"time_zone": site.time_zone, "country": site.country}
        settings |= {"http": "127.0.0.1:0", "session_seconds": 6, "checkpoint_seconds": 0.5}
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("COLDCAST_", "POLARS_"))
        }
        self.environment |= {f"COLDCAST_{name.upper()}": str(value) for name, value in settings.items() if value}
        if create and not release:
            ensure_topics(self.servers)

    @cached_property
    def store(self):
        return Store(self.servers)

    def __enter__(self):
        return self

    def __exit__(self, failure, *error):
        for process in self.processes:
            process.kill()
            process.wait()
            if failure or "pytest" in sys.modules:
                print(process.output()[-3000:])

    def start(self, *words):
        log = self.folder / f"{self.servers.prefix}{len(self.processes)}.log"
        self.processes.append(Process([*COLDCAST, *map(str, words)], self.environment, log, self.release))
        return self.processes[-1]

    def worker(self, *options):
        worker = self.start("worker", *options)
        worker.wait_for("Claimed shards")
        return worker

    def run(self, *words, succeeds=True):
        command = [*COLDCAST, *map(str, words)]
        done = subprocess.run(command, cwd=self.release, env=self.environment, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout if succeeds else done.stderr

    def publish(self, orders=None, *options, succeeds=True, **others):
        """The command, in this process to save its start. Each input is a frame or the text of a CSV file."""
        words = ["publish", *map(str, options)]
        for kind, rows in ({"orders": orders} | others).items():
            if rows is not None:
                path = self.folder / f"{kind}.csv"
                path.write_bytes((rows if isinstance(rows, str) else rows.write_csv()).encode())
                words += [str(path)] if kind == "orders" else [f"--{kind}", str(path)]
        with patch.dict(os.environ, self.environment, clear=True), redirect_stdout(StringIO()) as printed:
            try:
                build()(words, standalone_mode=False)
            except ColdcastError as error:
                assert not succeeds, error  # noqa: PT017
                return str(error)
        assert succeeds, printed.getvalue()
        return printed.getvalue()

    def remake(self, kind):
        """Delete an input topic, and make it again."""
        topic = input_topic(self.servers, kind)
        with kafka.admin(self.servers) as admin:
            admin.delete_topics([topic])
            until(lambda: topic not in admin.list_topics())
        self.store.topics = ensure_topics(self.servers)

    def send(self, messages, *, compression=None, transaction=None):
        """Messages are a kind, a value and, if wanted, a `key` or `partition`. `transaction` is commit or abort."""

        async def produce():
            options = {"compression_type": compression, "transactional_id": transaction and uuid4().hex}
            options |= {"enable_idempotence": True, "max_request_size": 2**23, "max_batch_size": 2**18, "linger_ms": 5}
            async with AIOKafkaProducer(**kafka.connection(self.servers), **options) as producer:
                if transaction:
                    await producer.begin_transaction()
                sent = []
                for kind, value, *where in messages:
                    value = json.dumps(value).encode() if isinstance(value, dict | list) else value
                    sent.append(await producer.send(input_topic(self.servers, kind), value, **dict(*where)))
                await asyncio.gather(*sent)
                if transaction:
                    await getattr(producer, f"{transaction}_transaction")()

        asyncio.run(produce())

    def settle(self, condition=lambda shard: True, seconds=120):
        """Wait until all input is in the checkpoints, and every shard meets the condition."""

        def calm():
            assert any(each.poll() is None for each in self.processes), "no process is left to do it"
            now = status(self.store)
            return not any(now.input_lag.values()) and all(not each.lag and condition(each) for each in now.shards)

        until(calm, seconds, "settling")

    def messages(self, name):
        decode = msgspec.json.Decoder(OUTPUTS[name].message).decode
        return [
            (record.key, record.value and decode(record.value))
            for record in kafka.read(self.servers, own_topic(self.servers, Own(name)))
        ]

    def table(self, name):
        """The highest version of each key, as the rows of the file of that name."""
        truth, compacted = {}, {}
        for key, message in self.messages(name):
            compacted[key] = message
            if message is None:
                truth.pop(key, None)
                del compacted[key]
            elif key not in truth or message.version >= truth[key].version:
                truth[key] = message
        frames = [_rows(each.values()) for each in (truth, compacted)]
        if name in ("weeks", "forecasts") and truth:
            # What a new subscriber finds after compaction is the truth too. A rebuild may repeat it at a lower version.
            assert_same(name, *(frame.drop("version") for frame in frames))
        return frames[0].sort(KEYS[name]) if name in KEYS and truth else frames[0]

    def assert_as_replayed(self, events, model=None, weekly=False):
        balances = []
        result = replay(events, self.site, Tuning(trials=0), model=model, weekly=weekly, on_balances=balances.append)
        wanted = {"weeks": result.weeks, "forecasts": result.forecasts, "balances": pl.concat(balances)}
        wanted["outlook"] = result.engine.take_plan(result.model).outlook
        wanted["days"] = result.days
        for name, rows in wanted.items():
            if rows.height or name not in ("balances", "days"):
                assert_same(name, self.table(name).select(rows.columns), rows)


def _rows(messages):
    rows = []
    for message in messages:
        fields = msgspec.structs.asdict(message)
        inner = fields.pop("horizons", None) or fields.pop("warehouses", None)
        rows += [fields | msgspec.structs.asdict(each) for each in inner] if inner else [fields]
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return frame.with_columns(pl.col(pl.Datetime).dt.convert_time_zone("UTC"))
