"""Purchases, terms and the other plans, and what a stock list says beside its quantities."""

import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.units import canonical
from coldcast.engine.reference.rows import KeyedRows
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.state.store import StateStore
from tests.reading.feeds import NOW, SITE, decode, lines, record

PLANS = (Kind.PURCHASES, Kind.PROMOTIONS, Kind.CLOSURES, Kind.ADJUSTMENTS)


def known(events):
    return [{k: v for k, v in row.items() if v is not None} for row in events.drop("source", "row").to_dicts()]


def purchases(read, text, *fields):
    return lines(read(text, kind=Kind.PURCHASES), *fields, kind=Kind.PURCHASES)


def test_only_open_purchases_are_open(read):
    words = ("Open", "Partially received", "", "Closed", "Fully received", "Draft", "Cancelled")
    text = "id,sku,qty,due,status\n" + "".join(f"{n},A,5,2026-03-04,{word}\n" for n, word in enumerate(words))
    assert purchases(read, text, "cancelled") == [False] * 3 + [True] * 4


@pytest.mark.parametrize("kind", PLANS)
def test_an_id_alone_withdraws_a_plan(read, kind):
    for events in (
        read("id,status\nP1,cancelled\n", kind=kind).events[kind],
        decode({"id": "P1", "status": "cancelled", "by": "buyer"}, kind=kind).events,
        decode(record(None, key="P1"), kind=kind).events,
        decode(record(None, key={"id": "P1"}), kind=kind).events,
    ):
        assert known(events)[0] == {"id": "P1", "cancelled": True}
    assert decode({"id": "P1", "status": "open"}, record(None), kind=kind).rejected.height == 2


def test_a_tombstone_withdraws_its_own_plan_wherever_it_stands():
    rows = [{"id": name, "sku": "A", "quantity": 5, "due": "2026-03-04"} for name in ("P1", "P2", "P3")]
    held = KeyedRows(Kind.PURCHASES, StateStore())
    held.put(decode(*rows, record(None, key="P3"), record(None, key="P2"), rows[1], kind=Kind.PURCHASES).events)
    assert held.frame["id"].drop_nulls().sort().to_list() == ["P1", "P2"]


def test_purchases_with_no_rows_are_still_given(read):
    given = read("id,warehouse,sku,quantity,due", kind=Kind.PURCHASES)
    assert "0 rows of purchases taken" in given.summary[0]
    for events in (given.events[Kind.PURCHASES], decode([], [], kind=Kind.PURCHASES).events):
        assert known(events) == [{"cancelled": False}]
    assert read("time,sku,qty\n2026-03-03,A,1\n").events[Kind.PURCHASES].is_empty()


def test_like_purchases_and_schedule_lines_stay_apart(read):
    assert len(set(purchases(read, "sku,qty,due\n" + "A,5,2026-03-04\n" * 3, "id"))) == 3
    text = "PO number,sku,qty,due\n7,A,5,2026-03-04\n7,B,5,2026-03-04\n7,A,5,2026-03-11\n"
    assert purchases(read, text, "id") == ["7", "7", "7#2"]


@pytest.mark.parametrize(
    ("kind", "row", "reason"),
    [
        (Kind.PURCHASES, {"sku": "A", "quantity": -5, "due": "2026-03-04"}, "quantity is negative"),
        (Kind.PURCHASES, {"sku": "A", "quantity": 5, "due": "2026-03-04", "received": "some"}, "received is not"),
        (Kind.PURCHASES, {"sku": "A", "quantity": 5, "due": "2026-03-04", "expires": "soon"}, "expires is not"),
        (Kind.ADJUSTMENTS, {"start": "2026-03-04"}, "either a factor or a quantity"),
        (Kind.ADJUSTMENTS, {"start": "2026-03-04", "end": "2026-03-05", "factor": 2, "quantity": 5}, "either"),
        (Kind.ADJUSTMENTS, {"start": "2026-03-04", "quantity": 5}, "needs an end"),
        (Kind.PRODUCTS, {"sku": "A", "lead_time_days": "ask"}, "lead_time_days is not"),
        (Kind.SUPPLIERS, {"supplier": "S", "delivery_days": "Mon or when full"}, "delivery_days is no list"),
    ],
)
def test_a_plan_or_term_that_cannot_be_read_is_rejected(kind, row, reason):
    found = decode(row, kind=kind)
    assert lines(found, "row") == []
    assert reason in found.rejected["reason"].item()


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Thursdays and Mondays", "Mon Thu"),
        ("mon, THU.", "Mon Thu"),
        ("周一周四", "Mon Thu"),
        ("Sat - Mon/Wed", "Mon Wed Sat Sun"),
        ("Monday to Wednesday", "Mon Tue Wed"),
        ("weekdays", "Mon Tue Wed Thu Fri"),
    ],
)
def test_delivery_days(text, days):
    assert lines(decode({"supplier": "S", "delivery_days": text}, kind=Kind.SUPPLIERS), "delivery_days") == [days]


def test_a_plans_time_and_an_orders_due_are_read_only_by_name(read):
    promotions = read("sku,start,end,date,order time\nA,2026-03-02,2026-03-08,2026-03-01,9:00\n", kind=Kind.PROMOTIONS)
    assert lines(promotions, "time", kind=Kind.PROMOTIONS) == [None]
    assert lines(read("time,sku,qty,due date\n2026-03-02,A,1,2026-04-01\n"), "due") == [None]


def test_blocked_stock_and_a_status_that_is_not_known(read):
    text = "time,sku,lot,status,qty\n" + "".join(f"2026-03-02,A,{w},{w},1\n" for w in ("OK", "On hold", "Z9"))
    with pytest.raises(ColdcastError, match="--word Z9=count"):
        read(text, kind=Kind.BALANCES)
    assert lines(read(text, kind=Kind.BALANCES, word="z9=block"), "blocked", kind=Kind.BALANCES) == [False, True, True]


@pytest.mark.parametrize(
    ("rows", "full"),
    [("08,X,60 09,X,60 10,Y,60", True), ("08,X,60 09,Y,20 10,X,50 11,Y,15", False), ("08,X,60 09,Y,60", None)],
)
def test_a_file_shows_whether_it_is_a_full_count(read, rows, full):
    text = "date,time,bin,qty,sku\n" + "".join(f"2026-03-02,{row},A\n" for row in rows.split())
    assert set(lines(read(text, kind=Kind.BALANCES), "full_count", kind=Kind.BALANCES)) == {full}


def test_units_have_one_spelling():
    words = ("EA", "Each", "Pcs.", "Cartons", "CS", "箱", "KG", "Punnets", " ")
    assert list(map(canonical, words)) == [*["each"] * 3, *["case"] * 3, "kg", "punnet", None]


@pytest.mark.parametrize(
    ("sold", "held", "size", "outcome"),
    [
        ("kg", "Kilos", "", "kg"),
        ("kg", "ctn", 10, "case"),
        ("case", "ctn", 10, None),
        ("kg", "ctn", "", ColdcastError("case_size")),
        ("kg", "crate", 10, ColdcastError("'crate'.*'kg'")),
        ("case", "kg", 10, ColdcastError("'kg'.*'case'")),
    ],
)
def test_units_between_files(tmp_path, sold, held, size, outcome):
    texts = {
        Kind.ORDERS: f"time,sku,qty,unit\n2026-03-02,A,1,{sold}\n",
        Kind.BALANCES: f"time,sku,qty,unit\n2026-03-02,A,1,{held}\n",
        Kind.PRODUCTS: f"sku,case size\nA,{size}\n",
    }
    for kind, text in texts.items():
        (tmp_path / kind).write_text(text)
    paths = {kind: [tmp_path / kind] for kind in texts}
    if isinstance(outcome, ColdcastError):
        with pytest.raises(ColdcastError, match=str(outcome)):
            read_inputs(paths, SITE, Reading(), now=NOW)
    else:
        assert read_inputs(paths, SITE, Reading(), now=NOW).events[Kind.BALANCES]["unit"].item() == outcome
