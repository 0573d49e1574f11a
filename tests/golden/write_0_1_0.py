"""Wrote the files in 0.1.0/ from made-up data. It runs on that release's code, not on today's, and needs redis-server:

    mkdir /tmp/old && git archive c4ba442 | tar -x -C /tmp/old
    PYTHONPATH=/tmp/old python tests/golden/write_0_1_0.py

The files stand for what users hold, so they never change. A later release gets a script and a folder of its own.
"""

import json
import lzma
import random
import subprocess
import tempfile
from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import msgspec
import polars as pl
from redis import ConnectionError, Redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from coldcast.agents.routing import Routed, Router
from coldcast.agents.settings import Settings
from coldcast.agents.shard import Shard
from coldcast.domain.clock import Clock, Silence, week_of
from coldcast.domain.events import Kind
from coldcast.domain.settings import Servers, Site, Streaming
from coldcast.models.registry import Registry
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading
from coldcast.transport import log
from coldcast.transport.checkpoints import Checkpoint, Checkpoints, Header
from coldcast.transport.encoding import encode
from coldcast.transport.marks import Mark, Marks
from coldcast.transport.order_days import OrderDays, members
from coldcast.transport.topics import Source, _Agreed
from tests.events import KEYS, latest
from tests.live.tuned import tuned_model

OUT = Path(__file__).parent / "0.1.0"
SITE = Site(time_zone="Asia/Shanghai", country="CN", event_dates=("05-20",))
BUYING, LOG_ID = Buying(), "golden-log"
START = datetime(2026, 3, 2, tzinfo=SITE.zone)  # a Monday; all hours below count from it
WEEK = 7 * 24
STOCK_FROM = 8 * WEEK  # over three weeks before the checkpoint, so that the ring of hours has wrapped
SAVED_AT, END = 11 * WEEK + 2 * 24 + 14, 12 * WEEK + 24 + 12  # a Wednesday at 14:00, and the Tuesday after
OUTAGE = range(72, 75)  # days on which the south's orders never arrive
FAMILIES = 22  # of parts: every one that the engine has


def time_of(hour):
    return START + timedelta(hours=hour)


def day_number(days):
    return (time_of(24 * days).date() - date(1970, 1, 1)).days


def made_up():
    """Triples of the hour at which a message is sent, its kind and its content."""
    dice = random.Random(0)
    yield 0, Kind.WAREHOUSES, {"warehouse": "north", "latitude": 22.9, "longitude": 108.3}
    yield 0, Kind.WAREHOUSES, {"warehouse": "south", "latitude": 22.7, "longitude": 108.4}
    terms = {"unit": "kg", "shelf_life_days": 6, "lead_time_days": 2, "case_size": 4}
    yield 0, Kind.PRODUCTS, {"sku": "durian", "name": "榴莲"} | terms
    yield 0, Kind.PRODUCTS, {"sku": "milk"}
    yield 0, Kind.PROMOTIONS, {"sku": "durian", "start": "2026-04-06", "end": "2026-04-12", "discount": 0.2}
    yield 0, Kind.PROMOTIONS, {"warehouse": "north", "sku": "milk", "start": "2026-06-01", "end": "2026-06-07"}
    for warehouse, sku in ((warehouse, sku) for warehouse in ("north", "south") for sku in ("durian", "milk")):
        stock = 0.0
        for hour in range(END):
            day, of_day = divmod(hour, 24)
            line = {"time": time_of(hour + 0.5).isoformat(), "warehouse": warehouse, "sku": sku}
            if of_day == 6 and day % 3 == 0:
                received = 30 if (warehouse, sku) == ("north", "durian") else 150 - stock  # the first runs out
                stock += received
                expires = time_of(hour + 6 * 24).date().isoformat()
                yield hour, Kind.RECEIPTS, line | {"id": f"R{hour}", "quantity": received, "expires": expires}
            if of_day in (9, 12, 16) and (sold := min(stock, dice.randint(4, 28) / 4)):
                stock -= sold
                order = line | {"id": f"{warehouse}-{sku}-{hour}", "quantity": sold, "unit_price": 9.5}
                if not (warehouse == "south" and day in OUTAGE):
                    yield hour, Kind.ORDERS, order | {"price_type": "promotion" if 35 <= day < 42 else "normal"}
                    if hour % 97 == 0:
                        yield hour + 30, Kind.ORDERS, order | {"revision": 2, "quantity": sold + 1}
                    if hour % 101 == 0:
                        yield hour + 5, Kind.ORDERS, order | {"revision": 2, "status": "cancelled"}
                    if hour % 103 == 0:
                        yield hour, Kind.ORDERS, line | {"id": f"back-{hour}", "quantity": -20}
            reading = line | {"time": time_of(hour + 1).isoformat(), "quantity": stock}
            if hour < STOCK_FROM:
                continue
            if (warehouse, sku) == ("south", "milk"):
                if of_day % 6 == 0:
                    yield hour, Kind.BALANCES, reading | {"location": "A1", "quantity": stock - 10}
                    yield hour, Kind.BALANCES, reading | {"location": "B2", "quantity": 10}
            elif SAVED_AT <= hour < SAVED_AT + 3:
                yield SAVED_AT - 1, Kind.BALANCES, reading  # waits for its hour in the checkpoint
            elif hour % 41 == 0 and SAVED_AT - 12 * 24 < hour < SAVED_AT:
                yield SAVED_AT, Kind.BALANCES, reading  # late, for an hour that the checkpoint holds
            elif dice.random() < 0.8 and not (warehouse == "south" and abs(hour - SAVED_AT) < 9):
                yield hour, Kind.BALANCES, reading


class Service:
    """What a worker does with one shard, less Kafka."""

    def __init__(self, redis):
        self.router = Router(Settings(Servers(), SITE, Streaming(), Reading(), BUYING), shards=1)
        self.marks = {kind: Mark(kind=kind, offset=0) for kind in Kind}
        self.redis, self.checkpoints = redis, Checkpoints(redis, Servers(), 0)
        self.checkpoints.claim()
        self.shard = Shard(Checkpoint(Header(site=SITE, buying=BUYING, log=LOG_ID), {}))
        self.steps, self.outputs, self.messages = [], defaultdict(list), {}

    def route(self, sent, hour):
        routed, marks = Routed(), {}
        for kind, mark in self.marks.items():
            values = [json.dumps(content).encode() for _, its_kind, content in sent if its_kind is kind]
            records = [
                SimpleNamespace(offset=offset, key=None, value=value, headers=(), timestamp=0)
                for offset, value in enumerate(values, mark.offset)
            ]
            source = Source(kind, f"wms.{kind}/0", f"id-of-{kind}/0")
            mark = msgspec.structs.replace(mark, offset=mark.offset + len(records))
            self.marks[kind] = marks[source.id] = self.router.route(source, records, mark, time_of(hour + 4), routed)
        assert not pl.concat(routed.rejected).height, pl.concat(routed.rejected)
        Marks(self.redis, Servers()).write(marks)
        OrderDays(self.redis, Servers()).add(members(routed.order_days))
        return routed.envelopes[0]

    def step(self, records):
        self.steps.append([log.encode(record) for record in records])
        end = self.shard.header.offset + len(records)
        for topic, rows in self.shard.step(
            map(log.decode, self.steps[-1]), end, {tuned_model().name: tuned_model()}.get
        ):
            if rows.height:
                self.outputs[topic].append(rows)
                self.messages[topic] = encode(topic, rows, version=end, time_zone=SITE.time_zone)[0]
        assert self.checkpoints.save(self.shard.header, self.shard.engine.parts())


def advance(hour):
    first, now = (int(time_of(each).timestamp()) * 10**6 for each in (9.5, hour))
    outages = (Silence("south", day_number(OUTAGE[0]), day_number(OUTAGE[-1])),) if hour > 24 * OUTAGE.stop else ()
    balances = now if hour > STOCK_FROM else None
    return log.Advance(clock=Clock(first_order=first, orders=now, balances=balances, silences=outages))


def pack(name, value):
    (OUT / f"{name}.msgpack.xz").write_bytes(lzma.compress(msgspec.msgpack.encode(value)))


def expect(name, outputs):
    for table in KEYS:
        latest(table, outputs[table]).write_parquet(OUT / f"{name}-{table}.parquet", statistics=False)


def main(redis):
    sent, service, model = sorted(made_up(), key=lambda each: each[0]), Service(redis), tuned_model()
    archive = {}
    registry = Registry(redis, "coldcast:models", SimpleNamespace(put=archive.__setitem__, latest=archive.copy))
    assert registry.promote(model, over=registry.lineup())

    def between(start, stop):
        return [each for each in sent if start <= each[0] < stop]

    stops = [*range(WEEK, SAVED_AT, WEEK), SAVED_AT]
    for start, stop in zip([0, *stops], stops, strict=False):
        envelopes = service.route(between(start, stop), stop)
        others = {
            9 * WEEK: [log.Swap(model=model.name)],
            10 * WEEK: [log.Repeat()],
            11 * WEEK: [log.Repeat(from_week=week_of(day_number(63)))],
        }
        service.step([*envelopes, advance(stop), *others.get(stop, [])])

    fields = redis.hgetall("coldcast:shard:0")
    families = {field.partition(b"#")[0].partition(b"/")[0] for field in fields} - {b"header", b"owner"}
    assert len(families) == FAMILIES, families
    print(sorted(families), [name for name, part in service.checkpoints.load().saved.items() if not len(part)])
    pack("checkpoint", {field.decode(): value for field, value in sorted(fields.items())})
    pack("log", service.steps)
    pack("marks", {source.decode(): mark for source, mark in redis.hgetall("coldcast:marks").items()})
    pack("order-days", redis.zrange("coldcast:order-days", 0, -1))
    pack("models", {name.decode(): value for name, value in redis.hgetall("coldcast:models").items()})
    pack("settings", msgspec.json.encode(_Agreed(SITE.time_zone, 1, LOG_ID)))
    expect("log", service.outputs)

    service.shard, service.steps, service.outputs = Shard(service.checkpoints.load()), [], defaultdict(list)
    again = [each for each in between(0, SAVED_AT) if each[1] in (Kind.ORDERS, Kind.RECEIPTS)]
    service.step([*envelopes, *service.route(again, SAVED_AT), log.Repeat(from_week=0)])
    service.step([*service.route(between(SAVED_AT, SAVED_AT + 6), SAVED_AT + 6), advance(SAVED_AT + 6)])
    service.step([*service.route(between(SAVED_AT + 6, END), END), advance(END)])
    pack("later", service.steps)
    pack("messages", {str(topic): pair for topic, pair in service.messages.items()})
    expect("later", service.outputs)
    pl.concat(service.outputs["rejected"]).write_parquet(OUT / "later-rejected.parquet", statistics=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/redis"
        with subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]) as server:
            try:
                main(Redis(unix_socket_path=socket, retry=Retry(ConstantBackoff(0.1), 50, (ConnectionError,))))
            finally:
                server.terminate()
