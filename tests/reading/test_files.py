"""Formats, the clutter of reports, and what holds between files."""

import gzip
import io
import json
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import REJECTED, SCHEMAS, Kind
from coldcast.reading import files
from coldcast.reading.formats import text
from coldcast.reading.options import Overlap, Reading
from coldcast.reading.rules import whole_run
from coldcast.transport.made_ids import with_ids
from tests.reading.feeds import HEADER, NOW, SITE, lines

FIRST, SECOND = "2026-03-03 09:00,north,007,12.5\n", "2026-03-14 10:30,south,B,4\n"
CLEAN = HEADER + FIRST + SECOND
EXPECTED = [("2026-03-03 09:00", "north", "007", 12.5), ("2026-03-14 10:30", "south", "B", 4)]
NAMES = HEADER.strip().split(",")
TYPED = [(datetime.fromisoformat(time), *rest) for time, *rest in EXPECTED]
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in EXPECTED]


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


SAME = {
    **{f"separator {each!r}": CLEAN.replace(",", each) for each in (";", "\t", "|", ", ")},
    **{f"line end {each!r}": CLEAN.replace("\n", each) for each in ("\r\n", "\r", ",\n", "\n\n")},
    **{each: CLEAN.encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-le")},
    "no last line end": CLEAN.strip(),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "gzip": gzip.compress(CLEAN.encode()),
    "other names": " DATE ,Store,Item No.,Qty (kg)\n" + FIRST + SECOND,
    "titles": 'sep=,\nSales "by item\nWarehouse:,all\n\n' + CLEAN,
    "units": HEADER + "local,,,kg\n" + FIRST + SECOND,
    "pages": HEADER + FIRST + "Page 1\n,,,\n  \n" + HEADER + SECOND,
    "totals": HEADER + FIRST + ",,007 Total,12.5\n2026-03-03 Total,,,12.5\n" + SECOND + ",,,16.5\n合计:,,,16.5\n",
    "dated totals": CLEAN + "2026-03-03,,Total,12.5\n2026-03-14,,Total,4\n",
    "separators after the rows only": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "notes": f'{HEADER.strip()},note\n{FIRST.strip()},"two\nlines, ""quoted"""\n{SECOND.strip()},a 12" box\n',
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)),
    "JSON Lines, mixed": json.dumps(OBJECTS[0] | {"customer": float("nan")}) + "\n\n" + json.dumps(OBJECTS[1]),
    "JSON array": json.dumps(OBJECTS, indent=2),
    "Parquet": parquet(pl.DataFrame(TYPED, NAMES, orient="row")),
    "workbook": workbook(notes=[["Read me"]], sales=[["March"], [], NAMES, *TYPED, ["Total", None, None, 16.5]]),
}


@pytest.mark.parametrize("block_bytes", [text.BLOCK_BYTES, 48])
@pytest.mark.parametrize("name", SAME)
def test_a_file_reads_as_the_clean_one(read, monkeypatch, name, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    found = read(SAME[name])
    assert lines(found) == EXPECTED
    assert {kind: events.schema for kind, events in found.events.items()} == SCHEMAS
    assert found.rejected.equals(REJECTED.to_frame())


@pytest.mark.parametrize(
    ("encoding", "warehouse", "sku"),
    [
        ("cp1252", "Köln", "Käse"),
        ("cp1252", "München", "Müsli"),
        ("cp1252", "Orléans", "Crème fraîche"),
        ("cp1252", "north", "JALAPEÑO"),
        ("gb18030", "上海仓", "A"),
        ("gb18030", "north", "榴莲"),
        ("gb18030", "一号仓", "猫山王"),
        ("utf-8", "Köln", "61 ℃ ㎡"),
        ("utf-16", "上海仓", "榴莲"),
    ],
)
def test_the_encoding_is_told_even_from_one_late_row(read, encoding, warehouse, sku):
    found = read(f"{HEADER}{FIRST * 3000}2026-03-04,{warehouse},{sku},1\n".encode(encoding))
    assert lines(found, "warehouse", "sku")[-1] == (warehouse, sku)


def test_the_option_settles_the_encoding(read):
    assert lines(read(CLEAN.replace("north", "Тверь").encode("cp1251"), encoding="cp1251"), "warehouse")[0] == "Тверь"


def test_a_late_row_decides_how_the_early_blocks_are_read(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 48)
    found = read("date;sku;qty\n" + "03/04/2026;A;1.250\n" * 9 + "03/14/2026;A;0,5\n")
    assert lines(found, "time", "quantity")[0] == ("2026-03-04 00:00", 1250)


def test_a_shifted_row_is_rejected_and_shows_nothing(read):
    found = read("time,customer,sku,qty,note\n2026-03-03,Li,A,1,\n2026-03-03,Li, Na,7,2,\n2026-03-03,Li,A,2,5,x\n")
    assert lines(found, "quantity") == [1]
    assert found.rejected.select("row", "content").rows() == [(3, "{}"), (4, "{}")]


def test_a_rejected_row_has_its_place_its_reason_and_nothing_personal(read):
    found = read("Sales\n\ntime,sku,quantity,member\n2026-03-03,A,1,M1\n\n2026-03-03,A,lots,M2\n")
    content = '{"quantity":"lots","sku":"A","time":"2026-03-03"}'
    assert found.rejected.drop("source").rows() == [(6, "quantity is not a number", content)]


def test_every_row_is_accounted_for(read):
    (line,) = read("Sales\n" + CLEAN + "\n2026-03-15,north,A,lots\nTotal,,,16.5\n").summary
    assert line.endswith(
        "2 rows of orders taken, 3 passed over (1: blank row; 1: title or note; 1: totals row), "
        "1 rejected (1: quantity is not a number)"
    )


def test_an_item_may_be_called_total(read):
    assert lines(read(CLEAN.replace(",B,", ",TOTAL,")), "sku") == ["007", "TOTAL"]


def test_a_workbook_keeps_numbers_and_texts_apart(read):
    rows = [
        [date(2026, 3, 3), time(9, 5), sku, qty]
        for sku, qty in ((420, 1.234), ("A", "1.234"), ("B", "0,5"), (10**17, 1))
    ]
    found = read(workbook(only=[["Date", "Time", "Item", "Qty"], *rows]))
    assert lines(found, "time", "sku", "quantity")[:2] == [
        ("2026-03-03 09:05", "420", 1.234),
        ("2026-03-03 09:05", "A", 1234),
    ]
    assert found.rejected["row"].to_list() == [5]


def test_several_sheets_are_read_only_when_named(read):
    book = workbook(March=[NAMES, TYPED[0]], April=[NAMES, TYPED[1]])
    with pytest.raises(ColdcastError, match="--sheet"):
        read(book)
    with pytest.raises(ColdcastError, match="Mai"):
        read(book, sheet=("March", "Mai"))
    found = read(book, sheet=("march", "April"))
    assert lines(found) == EXPECTED
    assert with_ids(found.events)[Kind.ORDERS]["id"].n_unique() == 2


def test_parquet_types(read):
    columns = {
        "date": [date(2026, 3, 3)],
        "time": [time(9, 5)],
        "sku": [420.0],
        "qty": pl.Series([0.1], dtype=pl.Float32),
    }
    assert lines(read(parquet(pl.DataFrame(columns)))) == [("2026-03-03 09:05", "main", "420", 0.1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (FIRST + SECOND, "add a header"),
        ("time,sku,colour\n2026-03-03,A,green\n", "--column quantity=NAME"),
        ("time,sku,Qty ordered,Qty shipped\n2026-03-03,A,2,1\n", "both 'Qty ordered' and 'Qty shipped'"),
        ("time,sku,qty,qty\n2026-03-03,A,2,1\n", "both 'qty' and 'qty'"),
        (HEADER + FIRST.replace("007", '"007') + SECOND + FIRST.replace("007", '7"'), "row 2 opens a quote"),
        (f'{HEADER.strip()},note\n{FIRST.strip()},"open\n{SECOND.strip()},\n', "row 2 opens a quote"),
        (CLEAN + "time,sku,warehouse,quantity\n2026-03-15,B,south,4\n", "another order"),
        (FIRST + HEADER + SECOND, "above the header"),
        (CLEAN + "x" * 2 * text.BLOCK_BYTES, "a line is longer"),
        (workbook(only=[NAMES, *[[]] * 99_999, [None] * 16_000 + ["stray"]]), "stray value"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (SAME["Parquet"][:-20], "damaged"),
        (SAME["workbook"][:-200], "damaged"),
        (HEADER + "2026-03-03,north,A,many\n", "1 of 1 rows were rejected"),
        (CLEAN + FIRST * 300 + "2026-03-03,north,A,many\n" * 21, "21 of 323 rows.*row 304"),
        (HEADER + "1985-03-03,north,A,1\n1985-03-04,north,A,1\n" + FIRST + SECOND, "limit is 30 years"),
    ],
    ids=range(17),
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(ColdcastError, match=cause):
        read(content)


@pytest.mark.parametrize(("good", "bad"), [(1, 20), (500, 21)])
def test_a_few_bad_rows_stop_nothing(read, good, bad):
    assert read(HEADER + FIRST * good + "2026-03-03,north,A,many\n" * bad).rejected.height == bad


def test_too_many_series_are_refused(read, monkeypatch):
    monkeypatch.setattr(whole_run, "MAX_SERIES", 1)
    with pytest.raises(ColdcastError, match="2 series"):
        read(CLEAN)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ColdcastError, match=r"gone\.csv: there is no such file"):
        files.read_inputs({Kind.ORDERS: [tmp_path / "gone.csv"]}, SITE, Reading(), now=NOW)


def test_balances_of_unnamed_places_are_refused(read):
    with pytest.raises(ColdcastError, match="--column warehouse="):
        read("time,hall,sku,qty\n2026-03-03 09:00,1,A,5\n2026-03-03 09:00,2,A,7\n", kind=Kind.BALANCES)


def test_a_copy_of_a_file_is_read_once(read):
    assert lines(read(CLEAN, gzip.compress(CLEAN.encode()))) == EXPECTED


def test_overlapping_exports_are_asked_about(read):
    exports = (HEADER + "2026-03-01,north,A,1\n" + FIRST + SECOND, CLEAN + SECOND + "2026-03-20,north,A,2\n")
    with pytest.raises(ColdcastError, match="--overlap"):
        read(*exports)
    assert lines(read(*exports, overlap=Overlap.ONCE), "quantity") == [1, 12.5, 4, 4, 2]
    assert sum(lines(read(*exports, overlap=Overlap.ADD), "quantity")) == 40


def test_made_ids_follow_the_content_and_keep_identical_rows_apart(read):
    plain, packed = (
        with_ids(read(each).events)[Kind.ORDERS]["id"]
        for each in (CLEAN + FIRST, gzip.compress((CLEAN + FIRST).encode()))
    )
    assert plain.equals(packed)
    assert plain.n_unique() == 3
    assert with_ids(read(f"{json.dumps(OBJECTS)}\n" * 2).events)[Kind.ORDERS]["id"].n_unique() == 4


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.sampled_from(list(SAME)), st.floats(0, 1), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(read, name, place, cut, inserted):
    whole = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    at = int(place * len(whole))
    try:
        outcome = read(whole[:at] + inserted + whole[at + cut :]).events[Kind.ORDERS].schema == SCHEMAS[Kind.ORDERS]
    except ColdcastError as error:
        outcome = "\n" not in str(error)
    assert outcome


@pytest.mark.parametrize(
    "odd",
    [
        '"sku": "\\u69b4\\"", "quantity": 0.1234567890123456789, "id": null, "note": 7',
        '"sku": "\\ud800", "quantity": 2, "id": "2", "note": null',
        '"sku": 42, "quantity": "2", "id": "2", "note": null',
        '"sku": null, "quantity": 2, "id": "2", "note": null',
        '"sku": "B", "quantity": 2, "id": "2", "status": "cancelled"',
        '"sku": "B", "quantity": 02, "id": "2", "note": null',
    ],
)
def test_json_lines_that_are_all_alike_read_as_they_would_among_others(read, odd):
    usual = '"sku": "A", "quantity": 1.5, "id": "1", "note": "x"'
    text = "".join(f'{{"time": "2026-03-02T10:00:00", {each}}}\n' for each in (usual, odd))
    alike, among = read(text), read(text + "// the end\n")
    assert alike.events[Kind.ORDERS].drop("source").equals(among.events[Kind.ORDERS].drop("source"))
    assert alike.rejected.drop("source").equals(among.rejected.drop("source"))
    assert alike.events[Kind.ORDERS].height + alike.rejected.height == 2
