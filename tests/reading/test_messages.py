import base64
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldcast.domain.events import REJECTED, SCHEMAS, Kind
from coldcast.domain.settings import Site
from coldcast.reading.files import read_inputs
from coldcast.reading.limits import MAX_MESSAGE_BYTES
from coldcast.reading.options import DateOrder, DecimalMark, Reading
from coldcast.transport.canonical import encode
from tests.reading.feeds import EXAMPLES, NOW, decode, less_marker, lines, record

ORDER = {"time": "2026-03-08T20:00:00", "warehouse": "north", "sku": "A", "quantity": 12.5}
LINE = ("2026-03-08 20:00", "north", "A", 12.5)
EVENT = {"specversion": "1.0", "id": "7", "source": "/till", "type": "sale"}
BINARY = [("ce_specversion", b"1.0"), ("ce_id", b"7"), ("ce_source", b"/till")]
STORED = ORDER | {"time": 1773000000000, "quantity": "MNQ="}
COLUMNS = [
    {"field": "time", "type": "int64", "name": "io.debezium.time.Timestamp"},
    {
        "field": "quantity",
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "3"},
    },
]


def change(op, *, before=None, after=None, lsn=1):
    return {"op": op, "before": before, "after": after, "source": {"lsn": lsn}, "ts_ms": 1790000000000}


WITH_SCHEMA = {"schema": {"fields": [{"field": "after", "fields": COLUMNS}]}, "payload": change("c", after=STORED)}
SAME = {
    "plain": ORDER,
    "array": [ORDER],
    "other names": {"Date": "8 Mar 2026 8:00 PM", "Store": "north", "Item": "A", "Qty": "12,5", "member": {"id": 1}},
    "Kafka Connect": {"schema": {"type": "struct", "fields": []}, "payload": ORDER},
    "flattened": ORDER | {"time": 1773000000000000, "__deleted": "false"},
    "NaN": ORDER | {"unit_price": float("nan")},
    "structured": EVENT | {"data": ORDER},
    "base64": EVENT | {"data_base64": base64.b64encode(json.dumps(ORDER).encode()).decode()},
    "the event's time": EVENT
    | {"time": "2026-03-08T12:00:00Z", "data": {"warehouse": "north", "sku": "A", "quantity": 12.5}},
    "Debezium": change("r", after=ORDER | {"time": 1773000000000000}),
    "Debezium with its schema": WITH_SCHEMA,
    "variable scale": change("c", after=ORDER | {"quantity": {"scale": 3, "value": "MNQ="}}),
}


@pytest.mark.parametrize("name", SAME)
def test_envelopes_hold_the_same_line(name):
    assert lines(decode(SAME[name])) == [LINE]


def test_a_cloud_event_is_known_by_source_and_id_in_both_modes():
    found = decode(
        EVENT | {"data": ORDER}, record(ORDER, headers=BINARY), EVENT | {"source": "/web", "data": [ORDER, ORDER]}
    )
    first, second, *others = lines(found, "id")
    assert first == second
    assert len({first, *others}) == 3
    assert lines(decode(EVENT | {"data": ORDER | {"id": "own"}}), "id") == ["own"]


def test_debezium_revises_moves_and_cancels_a_row():
    moved = ORDER | {"sku": "B"}
    changes = [
        change("c", after=ORDER),
        change("u", before=ORDER, after=moved, lsn=2),
        change("d", before=moved, lsn=3),
        None,
    ]
    found = decode(*(record(each, key={"line": 42}) for each in changes))
    assert lines(found, "id", "sku", "cancelled") == [
        ("42", "A", False),
        ("42", "A", True),
        ("42", "B", False),
        ("42", "B", True),
    ]
    created, retracted, updated, deleted = lines(found, "revision")
    assert created < retracted == updated < deleted
    assert found.rejected.is_empty()


@pytest.mark.parametrize(
    "sources",
    [
        ({"file": "bin.000900", "pos": 4_000_000}, {"file": "other.000001", "pos": 4}),  # MySQL fails over
        ({"commit_lsn": "27:0758:0005", "ts_ms": 5}, {"commit_lsn": "27:0758:0005", "ts_ms": 5}),  # SQL Server
    ],
)
def test_a_later_change_outranks_an_earlier_one_whatever_its_source_says(sources):
    first, second = lines(decode(*(change("c", after=ORDER) | {"source": each} for each in sources)), "revision")
    assert first < second


def test_a_unix_time_is_local_only_where_a_change_may_hold_a_time_with_no_zone():
    row, untyped = ORDER | {"time": 1773000000000}, {"fields": [{"field": "time", "type": "int64"}]}
    local = (change("c", after=row), row | {"__deleted": "false"})
    instants = (row, {"schema": untyped, "payload": row}, {"schema": {"fields": COLUMNS}, "payload": STORED})
    assert lines(decode(*local, *instants), "time") == ["2026-03-08 20:00"] * 2 + ["2026-03-09 04:00"] * 3


def test_only_a_key_that_names_a_line_makes_one_line_of_several_messages():
    def ids(name):
        return lines(decode(*(record(ORDER | {name: 7}, key={name: 7}) for _ in range(2))), "id", "revision")

    assert ids("line_no") == ids("id") == [("7", 0), ("7", 1)]
    assert ids("customer_id") == ids("order_id") == [(None, None)] * 2


def test_a_value_that_is_left_out_is_reported():
    found = decode(ORDER | {"expires": "soon"}, kind=Kind.RECEIPTS)
    assert lines(found, "quantity", "expires") == [(12.5, None)]
    assert found.rejected["reason"].item().endswith("so the row counts without it")


def test_a_canonical_field_can_be_ignored():
    assert lines(decode(*[ORDER | {"status": "Z9"}] * 2, ignore="status")) == [LINE] * 2


def test_an_unread_field_changes_nothing_however_often_it_comes():
    found = decode(*[ORDER | {"customer": {"name": "Li"}}] * 3, ORDER | {"customer": 1, "cancelled": True})
    assert lines(found, "quantity", "cancelled") == [(12.5, False)] * 3 + [(12.5, True)]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        (b"[1, 2, 3]", "not a JSON object"),
        (b"[" * 100_000, "nested more than"),
        (b"[" * 40 + b"]" * 40, "nested more than"),
        (json.dumps(ORDER).encode() + b" " * MAX_MESSAGE_BYTES, "over 1 MiB"),
        ({"time": "2026-03-08", "sku": "A"}, "--column quantity"),
        (ORDER | {"quantity": True}, "quantity is not a number"),
        (ORDER | {"quantity": "1,250"}, "--decimal"),
        (ORDER | {"quantity": "500 g"}, "unit"),
        (ORDER | {"time": "03/04/2026"}, "--date-order"),
        (ORDER | {"time": "2062-03-08"}, "future"),
        (ORDER | {"sku": " "}, "sku is missing"),
        (ORDER | {"sku": {"code": "A"}}, "sku"),
        (change("c", after=STORED), "unknown scale"),
        (change("u", after=ORDER), "neither a key nor an id"),
        (change("d", before=dict.fromkeys(ORDER) | {"id": 1}), "REPLICA IDENTITY"),
        (change("d", before={"id": 1}), "REPLICA IDENTITY"),
        (change("t"), "operation"),
        (ORDER | {"status": "Z9"}, "--word Z9=count"),
        (b"\0\0\0\0\1\2\6abc", "--schema-registry"),
    ],
    ids=range(21),
)
def test_a_bad_message_is_rejected_and_stops_nothing(message, reason):
    found = decode(ORDER, message, ORDER)
    assert lines(found) == [LINE, LINE]
    assert found.rejected["row"].item() == 1
    assert reason in found.rejected["reason"].item()


def test_settings_settle_text_but_leave_numbers_alone():
    messages = (ORDER | {"time": "03/04/2026", "quantity": each, "till": 1} for each in ("1.250", 1.255))
    found = decode(*messages, date_order=DateOrder.DAY, decimal=DecimalMark.COMMA)
    assert lines(found, "time", "quantity") == [("2026-04-03 00:00", 1250), ("2026-04-03 00:00", 1.255)]


def test_nothing_personal_is_kept_of_a_rejected_message():
    secret = {"cashier": "Li Na"}
    messages = (ORDER | secret | {"quantity": None}, secret, ORDER | {"sku": secret}, json.dumps(secret).encode()[:-1])
    rejected = decode(*messages).rejected
    assert rejected.height == 4
    assert "Li Na" not in rejected.write_csv()


@pytest.mark.parametrize("zone", ["UTC", "America/Santiago"])
@pytest.mark.parametrize("kind", Kind)
def test_encoded_events_decode_to_themselves(kind, zone):
    site = Site(zone)
    paths = [EXAMPLES / f"{kind}.csv"]
    events = read_inputs({kind: paths}, site, Reading(), now=NOW).events[kind]
    if "timed" in events:
        # In Santiago the 6th of September has no midnight, and the 4th of April has 23:30 twice.
        times = ("2026-09-06", "2026-04-04T23:30:00.000001-04:00", "2026-04-04T23:30:00-03:00")
        more = [ORDER | {"time": time, "quantity": 0.1 + 0.2, "id": '"\\榴', "revision": 2**62} for time in times]
        events = pl.concat([events, decode(more, kind=kind, site=site).events])
    back = decode(f"[{','.join(encode(kind, less_marker(events), site))}]".encode(), kind=kind, site=site)
    assert back.events.drop("source", "row").equals(events.drop("source", "row"))


WORDS = [
    *ORDER,
    *EVENT,
    "data",
    "date",
    "op",
    "before",
    "after",
    "payload",
    "schema",
    "status",
    "revision",
    "start",
    "end",
]
TEXTS = [
    "2026-03-08",
    "03/04/2026",
    "13/04/2026 9:05",
    "9999-12-31",
    "0001-01-01T00:00+14:00",
    "9:05",
    "1,250",
    "0,5",
    "u",
]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(TEXTS)
VALUES = SCALARS | st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner), max_leaves=5
)
ROWS = st.dictionaries(st.sampled_from([*WORDS, "unit_price", "expires"]), VALUES, max_size=2).map(ORDER.__or__)


@st.composite
def damaged(draw):
    whole = json.dumps(draw(st.sampled_from(list(SAME.values())))).encode()
    at = draw(st.integers(0, len(whole)))
    return (
        whole[:at]
        + draw(st.binary(max_size=2) | st.sampled_from([b"9", b"-", b" "]))
        + whole[at + draw(st.integers(0, 2)) :]
    )


MESSAGES = st.one_of(
    st.binary(max_size=30),
    damaged(),
    VALUES,
    ROWS,
    ROWS.map(lambda row: change("u", before=ORDER, after=row | {"id": 1})),
    st.builds(
        lambda word, value: WITH_SCHEMA | {"payload": WITH_SCHEMA["payload"] | {word: value}},
        st.sampled_from(WORDS),
        VALUES,
    ),
)


@settings(max_examples=150)
@given(st.lists(MESSAGES, min_size=1, max_size=5), st.sampled_from([Kind.ORDERS, *Kind]))
def test_no_bytes_crash_the_decoder_and_no_message_sways_another(messages, kind):
    together = decode(*messages, kind=kind)
    alone = [decode(each, kind=kind, first_offset=offset) for offset, each in enumerate(messages)]
    assert (together.events.schema, together.rejected.schema) == (SCHEMAS[kind], REJECTED)
    assert less_marker(together.events).equals(pl.concat(less_marker(each.events) for each in alone))
    assert together.rejected.equals(pl.concat(each.rejected for each in alone))


def test_the_pallets_of_a_lot_add_up_within_a_message_and_a_later_message_replaces_them():
    pallet = {"time": "2026-03-03T09:00", "sku": "A", "lot": "L1", "quantity": 40}
    decoded = decode([pallet, pallet | {"quantity": 25}, pallet | {"lot": "L2"}], [pallet], kind=Kind.BALANCES)
    assert decoded.events["quantity"].to_list() == [65, 65, 40, 40]
