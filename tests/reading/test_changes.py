"""Messages that Debezium really sent, as scripts/debezium/chain.py recorded them, and a registry's frames."""

import base64
import gzip
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import groupby
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import polars as pl
import pytest

from coldcast.domain.events import Kind
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.reading.messages import Decoder
from coldcast.reading.options import Reading
from coldcast.transport.registry import SchemaRegistry
from tests.reading.feeds import NOW, SITE, decode, lines, record
from tests.reading.test_messages import LINE, ORDER, change

RECORDED = json.loads(gzip.decompress(Path(__file__).with_name("debezium.json.gz").read_bytes()))
ANSWERS = RECORDED["schemas"] | {"900": {"schemaType": "PROTOBUF", "schema": "message Sale {}"}}
LOGIN = "reader:p%40ss"


class Registry(BaseHTTPRequestHandler):
    """Gives the answers that the real one gave."""

    def do_GET(self):
        folder, _, number = self.path.rpartition("/")
        status, body = (200, ANSWERS[number]) if number in ANSWERS else (404, {"error_code": 40403})
        if folder != "/schemas/ids":
            status, body = 404, {"error_code": 404}
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'reader:p@ss').decode()}":
            status, body = 401, {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def address():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def schemas(address):
    return SchemaRegistry(f"http://{LOGIN}@{address}")


def recorded(feed):
    def data(text):
        return text and base64.b64decode(text)

    for each in RECORDED["feeds"][feed]:
        headers = [(name, data(value)) for name, value in each["headers"]]
        yield SimpleNamespace(**each | {"key": data(each["key"]), "value": data(each["value"]), "headers": headers})


def totals(batches, schemas=None):
    decoder, engine, seen = Decoder(Kind.ORDERS, SITE, Reading(), schemas), Engine(SITE), []
    for batch in batches:
        decoded = decoder.decode(batch, source="topic", now=NOW)
        assert decoded.rejected.is_empty()
        assert engine.apply(Kind.ORDERS, decoded.events).is_empty()
        seen.append(decoded.events)
    first, last = pl.concat(seen).select(first=pl.min("time").dt.epoch(), last=pl.max("time").dt.epoch()).row(0)
    list(engine.advance(Watermark(first_order=first, orders=last + 1)))
    weeks = engine.take_weeks().filter(pl.col("sold") != 0)
    return sorted(map(list, weeks.select("warehouse", "sku", pl.col("week").cast(pl.String), "sold").rows()))


@pytest.mark.parametrize("size", [3, 100])
@pytest.mark.parametrize("feed", RECORDED["feeds"])
def test_a_recorded_feed_gives_the_tables_own_sums(feed, size, schemas):
    partitions = [list(own) for _, own in groupby(recorded(feed), lambda each: each.partition)]
    batches = [own[start : start + size] for own in partitions for start in range(0, len(own), size)]
    assert totals(batches, schemas) == RECORDED["totals"]


def test_history_and_a_routed_snapshot_count_once(read):
    snapshot = decode(*recorded("routed")).events.filter(id="10").head(1)
    history = read("id,time,warehouse,sku,quantity\n10,2026-03-08 22:00,north,B,11.25\n").events[Kind.ORDERS]
    assert snapshot.drop("revision", "source", "row").equals(history.drop("revision", "source", "row"))


def test_a_delete_that_has_only_its_key_withdraws_the_line_unless_merged_tables_may_share_that_key():
    def messages(key):
        other = record(change("c", after=ORDER | {"quantity": 1}), key={"id": 2})
        return [other, record(change("c", after=ORDER), key=key), record(change("d", before={"id": 1}), key=key)]

    for offset, each in enumerate(batch := messages({"id": 1})):
        each.offset = offset
    assert totals([batch]) == [["north", "A", "2026-03-02", 1]]
    routed = decode(*messages({"id": 1, "__dbz__physicalTableIdentifier": "shop1.sales"}))
    assert "REPLICA IDENTITY" in routed.rejected["reason"].item()


def test_a_flattened_update_outlives_its_own_tombstone_whatever_the_settings():
    row = {"销售时间": "2026-03-08 20:00", "销售数量": 1, "__op": "u"}
    found = decode(*(record(each, key={"id": 1}) for each in (row | {"__op": "c"}, row)), constant=("sku=A",))
    assert lines(found, "sku", "cancelled") == [("A", False), (None, True), ("A", False)]


def test_a_plans_delete_withdraws_it():
    row = {"sku": "A", "quantity": 5, "due": 20520}
    changes = (change("c", after=row), change("d", before=row), row | {"__deleted": "true"})
    found = decode(*(record(each, key={"po_line": 7}) for each in changes), kind=Kind.PURCHASES)
    assert lines(found, "id", "sku", "cancelled") == [("7", "A", False), ("7", None, True), ("7", None, True)]


def framed(number, body):
    return b"\0" + number.to_bytes(4) + body


def test_a_registrys_json_needs_no_registry():
    assert lines(decode(framed(1, json.dumps(ORDER).encode()))) == [LINE]


@pytest.mark.parametrize(("number", "reason"), [(900, "Protobuf"), (901, "no schema 901"), (2, "does not fit")])
def test_a_frame_that_cannot_be_read_is_rejected_by_name(schemas, number, reason):
    assert reason in decode(framed(number, b"\0\x08\x01"), schemas=schemas).rejected["reason"].item()


@pytest.mark.parametrize("url", ["http://reader:wrong@{}", f"http://{LOGIN}@{{}}/elsewhere"])
def test_a_registry_that_fails_stops_the_batch_and_rejects_nothing(address, url):
    with pytest.raises(ConnectionError, match="--schema-registry") as failure:
        decode(*recorded("avro"), schemas=SchemaRegistry(url.format(address)))
    assert "reader:" not in str(failure.value)
