"""The shapes and words of real exports: each is read rightly, or stops with advice that works."""

import re
import shlex
from datetime import date

import polars as pl
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.inputs import INPUTS
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.reading.profile import BUILT_IN, LANGUAGES, RULES, load, spelled_out
from tests.reading.feeds import EXAMPLES, NOW, SITE, less_marker, lines
from tests.reading.test_files import parquet, workbook


def table(text):
    return text.replace(" / ", "\n") + "\n"


def counted(given, kind=Kind.ORDERS):
    """The total of each warehouse, item and day, as text."""
    events = given.events[kind].remove(cancelled=True)
    day = pl.col("time").dt.convert_time_zone(SITE.time_zone).dt.to_string("%m-%d")
    totals = events.group_by("warehouse", "sku", day).agg(pl.sum("quantity")).sort("warehouse", "sku", "time")
    assert given.rejected.is_empty()
    return "; ".join(f"{' '.join(codes).removeprefix('main ')} {total:g}" for *codes, total in totals.rows())


SHAPES = {
    "SKU,Store,W/E 2026-03-03,W/E 2026-03-10,Total qty / A,n,1,2,3 / B,n,-,4,4 / Total,n,1,6,7": (
        "n A 03-01 1; n A 03-08 2; n B 03-08 4"
    ),
    "Artikel;13.03.2026;02.04.2026 / A;1,5;2": "A 03-13 1.5; A 04-02 2",
    "Item,2026-W10,KW 11/2026 / A,1,2": "A 03-02 1; A 03-09 2",
    "Store,Item,2026-03-02,2026-03-03 / n,A,1,2 / ,B,3, / s,A,,4 / ,B,5,": (
        "n A 03-02 1; n A 03-03 2; n B 03-02 3; s A 03-03 4; s B 03-02 5"
    ),
    "Year,Week,SKU,Qty / 2026,10,A,1 / 2026,W11,A,2": "A 03-02 1; A 03-09 2",
    "Year,Month,Week,SKU,Qty / 2026,3,10,A,1": "A 03-02 1",
    "Año;Mes;Día;Producto;Cantidad / 2026;marzo;8;A;1": "A 03-08 1",
    "Year,Month,Date,SKU,Qty / 2026,3,2026-03-08,A,1": "A 03-08 1",
    "Item,Date,Qty / A,, / ,2026-03-02,1 / ,2026-03-03,2 / Total for A,,3 / B,, / ,2026-03-02,4": (
        "A 03-02 1; A 03-03 2; B 03-02 4"
    ),
    "Item,Date,Qty / A,2026-03-02,1 / ,2026-03-03,2 / A Total,,3 / B,2026-03-02,4 / B Total,,4": (
        "A 03-02 1; A 03-03 2; B 03-02 4"
    ),
    "Date,Item,Qty / 2026-03-02,A,1 / ,B,2 / ,,3 / 2026-03-03,A,4 / ,B,5": "A 03-02 1; A 03-03 4; B 03-02 2; B 03-03 5",
    "Store,Item,Date,Qty / n,A,2026-03-02,1 / ,,2026-03-03,2 / ,B,2026-03-02,3 / s,A,2026-03-02,4 / ,,2026-03-03,5": (
        "n A 03-02 1; n A 03-03 2; n B 03-02 3; s A 03-02 4; s A 03-03 5"
    ),
    "Date,SKU,Product name,Qty / 2026-03-02,,Kale,1": "Kale 03-02 1",
    "Date,SKU,Qty,Cancelled qty,Returned qty / 2026-03-02,A,5,2,1 / 2026-03-03,A,5,,": "A 03-02 3; A 03-03 5",
    "Date,Location,SKU,Qty / 2026-03-02,WH/Stock/Shelf 1,A,1 / 2026-03-02,WH/Stock,A,2": "WH A 03-02 3",
    "Day,SKU,Qty,Status,Payment status / 2026-03-02,A,1,, / 2026-03-02,A,9,wc-pending, / 2026-03-02,A,9,,failed": (
        "A 03-02 1"
    ),
    "unique_id,ds,y / A,2026-03-02,1": "A 03-02 1",
    "Week starting,SKU,Qty / 2026-03-05,A,1 / 2026-03-13,B,2": "A 03-05 1; B 03-16 2",
    "Fin de semana;Producto;Cantidad / 2026-03-04;A;1 / 2026-03-12;B;2": "A 03-01 1; B 03-12 2",
    "Date,Product,Qty / 2026-03-02,A,1 / 2026-03-02,B,2 / 2026-03-02,All products,3": "A 03-02 1; B 03-02 2",
    "Date,Product,Qty / 2026-03-02,A,1 / 2026-03-02,Total,1 / 2026-03-03,A,2 / 2026-03-03,Total,2 / 2026-03-04,A,9": (
        "A 03-02 1; A 03-03 2; A 03-04 9"
    ),
    "Date de vente;Magasin;Code article;Qté;Statut / 16 février 2026;Lyon;A;1;Livrée / 17/02/2026;Lyon;A;9;Échouée": (
        "Lyon A 02-16 1"
    ),
    "Belegdatum;Filial-Nr.;Art.-Nr.;Anzahl;Buchungsart / 2. März 2026;7;A;1;Verkauf / 3. März 2026;7;A;9;Verderb": (
        "7 A 03-02 1"
    ),
    "DATA_VENDA;COD_LOJA;Código do Produto;QTDE;Situação / 16/03/2026;1;A;1;Faturado / 17/03/2026;1;A;9;Orçamento": (
        "1 A 03-16 1"
    ),
    "Fecha;Almacen;Codigo;Descripcion;Cant. / 16 de marzo de 2026;n;A;Col;1": "n A 03-16 1",
    "Day,SKU,Qty,Status / 2026-03-02,A,1,Sales Order / 2026-03-02,A,9,Quotation Sent / 2026-03-02,A,9,Payment failed": (
        "A 03-02 1"
    ),
    "Date,Item,Qty Change,Voucher Type / 2026-03-02,A,-1,Delivery Note / 2026-03-02,A,9,Stock Entry": "A 03-02 1",
    "Material,Plant,MvT,Posting Date,Time of Entry,Qty in Un. of Entry,EUn / A,P,601,2026-03-02,09:15:00,-1,KG": (
        "P A 03-02 1"
    ),
    "Date Scheduled,Product,From,To,Done / 2026-03-02,[A] Kale,WH/Output,Partners/Customers,1": "WH A 03-02 1",
    "Date,SKU,Qty,Channel,Is return / 2026-03-02,A,2,web,0 / 2026-03-03,A,-1,till,1": "A 03-02 2; A 03-03 -1",
}


@pytest.mark.parametrize("text", SHAPES, ids=range(len(SHAPES)))
def test_a_shape_of_orders(read, text):
    assert counted(read(table(text))) == SHAPES[text]


def test_a_wide_table_in_a_workbook_and_in_parquet(read):
    book = workbook(only=[["Item", date(2026, 3, 2), date(2026, 3, 9)], ["A", 1.125, 2]])
    frame = parquet(pl.DataFrame({"Item": "A", "2026-03-02": 1.125, "2026-03-09": 2, "tags": [[1]]}))
    assert counted(read(book)) == counted(read(frame)) == "A 03-02 1.125; A 03-09 2"


def test_a_missing_sku_in_a_list_is_not_taken_from_the_row_above(read):
    given = read(table("SKU,Date,Qty / A,2026-03-02,1 / ,2026-03-02,2 / A,2026-03-03,3 / ,2026-03-03,4"))
    assert given.rejected["row"].to_list() == [3, 5]


def test_sap_receipts_and_goods_in_transit(read):
    types = {"101": 1, "105": 2, "109": 4, "106": -8, "161": -16, "162": 32, "103": 64, "107": 128}
    text = "Material,MvT,Posting Date,Quantity\n" + "".join(f"A,{a},2026-03-02,{b}\n" for a, b in types.items())
    assert counted(read(text, kind=Kind.RECEIPTS), Kind.RECEIPTS) == "A 03-02 15"
    text = "Date,SKU,Qty,Status / 2026-03-02,A,1,Received / 2026-03-02,A,9,In transit"
    assert counted(read(table(text), kind=Kind.RECEIPTS), Kind.RECEIPTS) == "A 03-02 1"


PANEL = " / ".join(f"2026-03-0{day},A,{place},1" for day in (2, 3) for place in ("n", "s"))
ADVISED = [
    ("Date,SKU,Qty,Status / 2026-03-02,A,1,paid / 2026-03-02,A,9,Z9", "A 03-02 10"),
    ("Date,SKU,Qty,Stage / 2026-03-02,A,1,paid / 2026-03-02,A,9,Cancelled", "A 03-02 1"),
    ("Date,SKU,Qty,Buchungsschlüssel / 2026-03-02,A,1,Verkauf / 2026-03-02,A,9,Umlagerung", "A 03-02 1"),
    ("Day,SKU,Qty,Status,Step / 2026-03-02,A,1,, / 2026-03-02,A,9,void, / 2026-03-02,A,9,,failed", "A 03-02 1"),
    ("Date,SKU,Qty,Cancel reason / 2026-03-02,A,1, / 2026-03-02,A,9,duplicate", "A 03-02 1"),
    ("Date,SKU,Qty,Selling store / 2026-03-02,A,1,n / 2026-03-03,B,2,s", "n A 03-02 1; s B 03-03 2"),
    (f"Date,SKU,Geography,Qty / {PANEL}", "n A 03-02 1; n A 03-03 1; s A 03-02 1; s A 03-03 1"),
    ("Date,SKU,Qty / 2026-03-02,A,1 / 2026-03-02,B,2 / 2026-03-02,Total,4", "A 03-02 1; B 03-02 2"),
]


@pytest.mark.parametrize(("text", "wanted"), ADVISED, ids=range(len(ADVISED)))
def test_the_first_advice_of_a_refusal_works(read, text, wanted):
    with pytest.raises(ColdcastError) as refusal:
        read(table(text))
    option, value = re.search(r"give --(\w+) ('[^']+'|\S+)", str(refusal.value)).groups()
    assert counted(read(table(text), **{option: tuple(shlex.split(value))})) == wanted


def test_a_column_can_be_ignored(read):
    for text in (f"Date,SKU,Geography,Qty / {PANEL}", f"Date,SKU,Type,Qty / {PANEL}"):
        assert counted(read(table(text), ignore=("geography", "type"))) == "A 03-02 2; A 03-03 2"


def test_a_stock_list_with_no_date_is_dated_by_the_constant_that_it_is_told(read):
    with pytest.raises(ColdcastError) as refusal:
        read("SKU,On hand\nA,5\n", kind=Kind.BALANCES)
    given = read(
        "SKU,On hand\nA,5\n", kind=Kind.BALANCES, constant=re.search(r"--constant (\S+)", str(refusal.value))[1]
    )
    assert lines(given, kind=Kind.BALANCES) == [("2026-03-01 18:00", "main", "A", 5)]


STOCK = {
    "Date,SKU,In,Out,Balance / 2026-03-02,A,9,,9 / 2026-03-02,A,,4,5": [("2026-03-03 00:00", "main", 5)],
    "Time,Store,SKU,Qty / 2026-03-02 09:00,n,A,2 / 2026-03-02 09:00,n,A,7 / 2026-03-02 08:00,n,A,9": [
        ("2026-03-02 09:00", "n", 2),
        ("2026-03-02 08:00", "n", 9),
    ],
    "Datum;Artikel;Anfangsbestand;Endbestand / 2026-03-02 00:00:00;A;9;5": [("2026-03-03 00:00", "main", 5)],
    "Date,SKU,Stock / 2026-03-02,A,5": [("2026-03-02 00:00", "main", 5)],
    "Date,Location,Product,Inventoried Quantity / 2026-03-02,WH/Stock/Shelf 1,[A] Kale,5": [
        ("2026-03-02 00:00", "WH", 5)
    ],
}


@pytest.mark.parametrize("text", STOCK, ids=range(len(STOCK)))
def test_a_shape_of_balances(read, text):
    given = read(table(text), kind=Kind.BALANCES)
    assert lines(given, "time", "warehouse", "quantity", kind=Kind.BALANCES) == STOCK[text]


def test_a_stock_lists_location_is_a_warehouse_if_the_orders_say_so(tmp_path):
    for kind in (Kind.ORDERS, Kind.BALANCES):
        (tmp_path / kind).write_text(table("Date,Location,SKU,Qty / 2026-03-02,North,A,1 / 2026-03-02,WH/Stock/7,A,2"))
    given = read_inputs({kind: [tmp_path / kind] for kind in (Kind.ORDERS, Kind.BALANCES)}, SITE, Reading(), now=NOW)
    assert lines(given, "warehouse", "location", kind=Kind.BALANCES) == [("North", None), ("WH", "WH/Stock/7")]


@pytest.mark.parametrize(("heading", "cell"), [("Stock (crates)", "8"), ("Stock", "8 crates")])
def test_a_unit_in_a_heading_or_beside_a_number_is_the_unit(read, heading, cell):
    given = read(f"Date,SKU,{heading}\n2026-03-02,A,{cell}\n", kind=Kind.BALANCES)
    assert lines(given, "quantity", "unit", kind=Kind.BALANCES) == [(8, "crate")]


def test_an_expiry_is_read_or_counted_as_unreadable(read):
    texts = ("02/2028", "2026-04", "Sep 2026", "31.12.9999", "00.00.0000", "soon")
    given = read("date,sku,qty,expiry\n" + "".join(f"2026-03-02,A,1,{text}\n" for text in texts), kind=Kind.RECEIPTS)
    days = [date(2028, 2, 29), date(2026, 4, 30), date(2026, 9, 30), date(9999, 12, 31), None, None]
    assert lines(given, "expires", kind=Kind.RECEIPTS) == days
    assert given.summary[1:] == ["  left blank in 1 rows: expires is not a date or time that can be read"]
    with pytest.raises(ColdcastError, match="--date-order"):
        read("date,sku,qty,expiry\n2026-03-02,A,1,04.03.2026\n", kind=Kind.RECEIPTS)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("sku;Lead time / A;1,5 Wochen / B;3W / C;36h / D;5 working days / E;2 días / F;4", [10.5, 21, 1.5, 7, 2, 4]),
        ("sku,Lead time (hours) / A,12 / B,2 days / Total,14", [0.5, 2]),
        ("sku,Lead time,Lead time unit / A,2,Week(s) / B,3,", [14, 3]),
    ],
)
def test_lengths_of_time(read, text, days):
    assert lines(read(table(text), kind=Kind.PRODUCTS), "lead_time_days", kind=Kind.PRODUCTS) == days


@pytest.mark.parametrize("heading", ["Period", "Unit"])
def test_months_in_a_column_that_is_not_known_are_asked_about(read, heading):
    text = f"sku,Shelf life,Organic,{heading}\nA,6,Y,months\n"
    with pytest.raises(ColdcastError, match=f"--column shelf_life_unit={heading}"):
        read(text, kind=Kind.PRODUCTS)
    given = read(text, kind=Kind.PRODUCTS, column=f"shelf_life_unit={heading}")
    assert lines(given, "shelf_life_days", "unit", kind=Kind.PRODUCTS) == [(182.625, None)]


def test_a_supplier_is_one_in_any_letter_case(tmp_path):
    texts = {Kind.PRODUCTS: "sku,supplier\nA,Hill Farm\n", Kind.SUPPLIERS: "supplier,lead time\nHILL FARM,2\n"}
    for kind, text in texts.items():
        (tmp_path / kind).write_text(text)
    given = read_inputs({kind: [tmp_path / kind] for kind in texts}, SITE, Reading(), now=NOW)
    assert [lines(given, "supplier", kind=kind) for kind in texts] == [["Hill Farm"]] * 2


def test_a_total_is_no_supplier(read):
    given = read(table("supplier,lead time / Total Produce,2 / -----, / Total,2"), kind=Kind.SUPPLIERS)
    assert lines(given, "supplier", kind=Kind.SUPPLIERS) == ["Total Produce"]


def test_a_term_that_cannot_be_read_is_never_taken_for_a_note(read):
    given = read(table("sku,name,lead time / A,Total care,ask / B,Kale,2-3 days / C,Leek,1"), kind=Kind.PRODUCTS)
    assert given.rejected["row"].to_list() == [2, 3]


PURCHASES = {
    "odoo": "Order Reference,Vendor,Status,Expected Arrival,Order Lines/Product,Order Lines/Quantity,"
    "Order Lines/Received Qty / P1,S,Purchase Order,2026-03-05,[B] Leek,1,1 / ,,,,[A] Kale,9,4"
    " / P2,S,RFQ Sent,2026-03-05,[B] Leek,7,0 / ,,,,[A] Kale,7,0",
    "erpnext": "Date,Required By,Purchase Order,Status,Supplier,Item Code,Qty,Received Qty,Pending Qty"
    " / 2026-03-01,2026-03-05,P1,To Receive and Bill,S,A,9,4,5 / 2026-03-01,2026-03-05,P2,To Bill,S,A,7,7,0",
    "sap": "Purchasing Document,Item,Supplier/Supplying Plant,Material,Order Quantity,Still to be delivered (qty),"
    "Delivery Date,Deletion Indicator / P1,10,S,A,9,5,2026-03-05, / P1,20,S,A,7,7,2026-03-05,L",
    "business-central": "Document Type,Document No.,Buy-from Vendor No.,Type,No.,Quantity,Outstanding Quantity,"
    "Expected Receipt Date / Order,P1,S,Item,A,9,5,2026-03-05 / Quote,P2,S,Item,A,7,7,2026-03-05"
    " / Order,P1,S,G/L Account,A,7,7,2026-03-05",
    "chinese": "采购单号,供应商,商品编码,采购数量,已入库数量,预计到货日期,状态 / P1,S,A,9,4,2026-03-05,部分入库",
    "spanish": "Orden de compra,Proveedor,Artículo,Cantidad,Pendiente,Fecha de entrega / P1,S,A,9,5,2026-03-05",
}


@pytest.mark.parametrize("system", PURCHASES)
def test_lists_of_open_purchases(read, system):
    given = read(table(PURCHASES[system]), kind=Kind.PURCHASES)
    rows = given.events[Kind.PURCHASES].filter(sku="A", cancelled=False)
    assert rows.select("id", "supplier", "quantity", "received", "due").rows() == [("P1", "S", 9, 4, date(2026, 3, 5))]
    assert given.rejected.is_empty()


def test_every_word_that_a_rule_names_exists():
    sections = [section for name in BUILT_IN for kind in Kind if (section := load(name).section(kind))]
    patterns = [
        each for section in sections for rule in RULES for test in getattr(section, rule) for each in test.values()
    ]
    assert not [each for each in (*patterns, *load("plain").words) if "@" in re.compile(spelled_out(each)).pattern]
    assert len(load("plain").words["@calendar"].split("|")) == len(LANGUAGES) - 1


def respelled(text, form):
    return re.sub(
        r"(20\d\d)-(\d\d)-(\d\d)T?",
        lambda day: date(*map(int, day.groups())).strftime(form) + " " * day[0].endswith("T"),
        text,
    )


SAVED = {
    "semicolons and decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "GB18030 with CRLF": lambda text: text.replace("\n", "\r\n").encode("gb18030"),
    "upper case": str.upper,
    "day first": lambda text: respelled(text, "%d.%m.%Y"),
    "month first": lambda text: respelled(text, "%m/%d/%Y"),
    "months by name": lambda text: respelled(text, "%d %b %Y"),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("kind", INPUTS)
def test_every_input_reads_the_same_however_it_was_saved(read, kind, how):
    def events(content):
        given = read(content, kind=kind)
        assert given.rejected.is_empty()
        return less_marker(given.events[kind]).with_columns(
            pl.col(pl.String, pl.Categorical).cast(pl.String).str.to_lowercase()
        )

    text = (EXAMPLES / f"{kind}.csv").read_text("utf-8")
    assert events(SAVED[how](text)).equals(events(text))
