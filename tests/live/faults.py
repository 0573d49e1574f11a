"""Streams a simulated history through the live service while things go wrong."""

import random
import signal
import socket
import time
from collections import Counter
from datetime import timedelta

import msgspec
import polars as pl
from msgspec.structs import replace

from coldcast.domain.inputs import INPUTS, TIMED, Kind
from coldcast.domain.watermark import Watermark
from coldcast.models.registry import STARTER
from coldcast.reading.rules.plans import IS_MARKER
from coldcast.transport import kafka
from coldcast.transport.canonical import encode
from coldcast.transport.progress import END
from coldcast.transport.status import status
from coldcast.transport.topics import input_topic
from tests.live.harness import until
from tests.live.tuned import tuned_model

GARBAGE = [b"\xff\xfe{", b"", b"[" * 100_000, b'"' + b"x" * 2**21 + b'"']


class Faults:
    """Each public method is one fault, and checks that it hit. It strikes just after a part of the stream was sent."""

    def __init__(self, live, services, seed):
        self._live, self._services, self._random = live, services, random.Random(seed)
        self._workers = [live.start("worker") for _ in range(2)]
        self._outdated = []  # workers that read a topic which is no more
        self.garbage, self.struck = 0, Counter()

    def strike(self, name):
        if self._outdated:
            self.restart_outdated()
            self.ready()
        time.sleep(self._random.random())
        self.struck[name] += 1
        getattr(self, name)()

    def ready(self):
        """No worker may end of its own accord."""
        for worker in self._workers:
            worker.wait_for("Claimed shards")
            assert worker.poll() is None, worker.output()

    def restart_outdated(self):
        """They had the next part of the stream to misread, and must have ended in place of that."""
        for worker in self._outdated:
            assert worker.wait(60) == 1
            assert "start the worker again" in worker.logged("")[-1]["message"]
            self._join()
        self._outdated = []

    def remake_topic(self):
        """What a deleted topic held unread is gone, so this waits until it has been routed."""
        until(lambda: not any(status(self._live.store).input_lag.values()), what="routing")
        self._live.remake(self._random.choice([Kind.ORDERS, Kind.BALANCES]))
        self._outdated, self._workers = self._workers, []

    def kill(self):
        worker = self._pop()
        worker.kill()
        self._join()
        assert worker.wait(60) == -signal.SIGKILL

    def leave_and_join(self):
        worker = self._pop()
        worker.terminate()
        self._join()
        assert worker.wait(60) == 0

    def freeze(self):
        frozen, other = self._random.sample(self._workers, 2)
        until(lambda: status(self._live.store).workers == 2, what="a group of two")
        frozen.send_signal(signal.SIGSTOP)
        everything = list(self._live.store.shards)
        claims = len(other.logged("Claimed shards"))
        until(lambda: any(each["shards"] == everything for each in other.logged("Claimed")[claims:]), what="a takeover")
        time.sleep(2 * self._random.random())
        frozen.send_signal(signal.SIGCONT)

    def restart_broker(self):
        self._services("kill", "kafka")
        host, port = self._services.kafka.split(":")

        def refuses():
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port)))

        until(refuses, 30, "the broker's end")  # its threads can hold the port for a moment longer
        self._services("start", "kafka")

    def restart_redis(self):
        before = self._live.store.redis.info()["run_id"]
        self._services("kill", "redis")
        time.sleep(1)
        self._services("start", "redis")
        assert self._live.store.redis.info()["run_id"] != before

    def wipe_redis(self):
        until(lambda: all(shard.model for shard in status(self._live.store).shards), what="checkpoints to lose")
        self._live.store.redis.flushall()

    def swap_in_rebalance(self):
        registry, leaving = self._live.store.registry, self._pop()
        leaving.terminate()
        if (manifest := registry.manifest()).live == STARTER:
            assert registry.promote(tuned_model(), over=manifest)
        else:
            registry.choose(STARTER, pinned=False)
        self._join()
        assert leaving.wait(60) == 0

    def bad_messages(self):
        self._live.send([(Kind.ORDERS, value) for value in GARBAGE], compression="gzip")
        self.garbage += len(GARBAGE)

    def _pop(self):
        return self._workers.pop(self._random.randrange(len(self._workers)))

    def _join(self):
        self._workers.append(self._live.start("worker"))


KINDS = [
    name for name in vars(Faults) if not name.startswith("_") and name not in ("strike", "ready", "restart_outdated")
]


def run(live, services, events, faults, seed):
    """Returns the `Faults`, once the workers have saved all of the stream."""
    tuned_model()
    trouble = Faults(live, services, seed)
    for fault, part in zip(faults, _parts(events, len(faults)), strict=True):
        trouble.ready()
        live.send(messages(part, live.site))
        trouble.strike(fault)
    end = Watermark.at_end(events, live.site.zone, weekly=False)
    with kafka.producer(live.servers) as producer:
        marker = [(END, msgspec.json.encode(end))]
        producer.send(input_topic(live.servers, Kind.ORDERS), b"[]", headers=marker).get()
    trouble.restart_outdated()
    trouble.ready()
    name = live.store.registry.manifest().live
    live.settle(lambda shard: replace(shard.watermark, outages=()) == end and shard.model == name, seconds=600)
    trouble.ready()
    return trouble


def _parts(events, count):
    """In order of time. Each part's flows come first and run a little ahead, so that nothing is late."""
    first, last = events[Kind.BALANCES].select(a=pl.col("time").min(), b=pl.col("time").max()).row(0)
    waiting = dict(events)
    for number in range(1, count + 1):
        cut, part = first + (last - first) * number / count, {}
        for kind, rows in waiting.items():
            ahead = timedelta(hours=0 if kind is Kind.BALANCES else 1)
            due = pl.col("time") <= cut + ahead if kind in TIMED and number < count else pl.lit(True)
            part[kind], waiting[kind] = rows.filter(due), rows.filter(~due)
        yield {kind: rows for kind, rows in part.items() if rows.height}


def messages(events, site):
    """One for each event. Compacted topics want a key."""
    for kind, rows in events.items():
        if kind is Kind.PURCHASES:
            yield kind, []
            rows = rows.remove(IS_MARKER)
        for line in encode(kind, rows, site).cast(pl.Binary):
            yield (kind, line, {"key": line}) if INPUTS[kind].compacted else (kind, line)
