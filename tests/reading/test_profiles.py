"""Each source system, on a made-up export in its shape."""

from dataclasses import replace

import polars as pl
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.reading.formats import text
from coldcast.reading.options import Reading, Sign
from tests.reading.feeds import EXAMPLES, HEADER, decode, lines

PAPER = """\
Product code,Product barcode,Product name,norm,unit,Quantity of sales,sales unit price,Sales amount,Cost amount,\
gross profit,Discount type,Sales time,categorization,brands,Order flow,Type of offer,channel,Membership number,cashier,\
Gross margin %,Position code,Payment methods,Number of sales,Methods,note
0101,6900000000017,Durian,,kg,2.5,158,395,300,95,Promotion price,2026-03-02 09:05,fruit,,T1,,shop,M1,C1,24,P7,card,1,,
"""
TILL = """\
单据编号,销售日期,扫码销售时间,店编,单品编码,销量(千克),销售类型,是否打折销售
X1,2026-03-02,09:15:07.924,01,0101,0.396,销售,否
,,,,0102,2,,是
X2,2026-03-03,10:00:00.000,02,0101,{back},退货,否
X3,2026-03-03,11:00:00.000,02,0101,9,报损,否
,,,,合计:,11,,
"""
ERPNEXT = """\
Date,Item,In Qty,Out Qty,Balance Qty,Warehouse,Voucher Type,is_cancelled
2026-03-02 08:00:00,MANGO,100,0,100,Cold,Purchase Receipt,0
2026-03-03 09:00:00,MANGO,0,-12,88,Cold,Delivery Note,0
2026-03-04 09:00:00,MANGO,0,-30,58,Cold,Stock Entry,0
2026-03-05 09:00:00,MANGO,2,0,60,Cold,Sales Invoice,0
2026-03-06 09:00:00,MANGO,0,-7,60,Cold,Delivery Note,1
"""
ODOO = """\
Date,Reference,Product,From,To,Quantity,Status
2026-03-02 08:00:00,IN/1,[M1] Mango,Partners/Vendors,WH/Stock,100,Done
2026-03-03 09:00:00,OUT/1,[M1] Mango,WH/Stock,Partners/Customers,12,Done
2026-03-03 10:00:00,OUT/2,[M1] Mango,WH/Stock,Partners/Customers,50,Available
2026-03-04 09:00:00,SP/1,[M1] Mango,WH/Stock,Virtual Locations/Scrap,30,Done
2026-03-05 09:00:00,RET/1,[M1] Mango,Partners/Customers,WH/Stock,2,Done
"""
SHOPIFY = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku,Cancelled at,Id,Location
#1,a@example.com,paid,2026-03-03 09:00:00 +0800,2,A,2026-03-03 10:00:00 +0800,11,Shop
#1,a@example.com,,2026-03-03 09:00:00 +0800,3,B,,,
#2,b@example.com,paid,2026-03-04 09:00:00 +0800,4,A,,12,Depot
#2,,,,5,A,,,
"""
SAP = """\
Material\tPlant\tMovement Type\tPosting Date\tQuantity
000451\t1000\t101\t13.03.2026\t2.000
000451\t1000\t601\t02.03.2026\t1.250{minus}
000451\t1000\t602\t03.03.2026\t250
000451\t1000\t551\t04.03.2026\t0,5{minus}
000451\t1000\t651\t05.03.2026\t3
"""
BUSINESS_CENTRAL = """\
Posting Date,Entry Type,Document No.,Item No.,Location Code,Quantity,Entry No.
3/2/2026,Purchase,P1,1896-S,BLUE,100,1
3/3/2026,Sale,S1,1896-S,BLUE,-12,2
3/13/2026,Transfer,T1,1896-S,BLUE,-30,3
3/5/2026,Sale,C1,1896-S,BLUE,2,4
"""


def test_the_papers_table(read):
    found = lines(read(PAPER), "time", "warehouse", "sku", "quantity", "price_type", "unit_price", "id")
    assert found == [("2026-03-02 09:05", "main", "0101", 2.5, "promotion", 158, None)]


@pytest.mark.parametrize("back", ["-0.2", "0.2"])
def test_a_chinese_till(read, back):
    found = read(TILL.format(back=back).encode("gb18030"))
    assert lines(found, "time", "warehouse", "sku", "quantity", "price_type") == [
        ("2026-03-02 09:15", "01", "0101", 0.396, "normal"),
        ("2026-03-02 09:15", "01", "0102", 2, "discount"),
        ("2026-03-03 10:00", "02", "0101", -0.2, "normal"),
    ]
    assert found.rejected.is_empty()


def test_erpnext(read):
    assert lines(read(ERPNEXT), "quantity", "cancelled") == [(12, False), (-2, False), (7, True)]
    assert lines(read(ERPNEXT, kind=Kind.RECEIPTS), "quantity", kind=Kind.RECEIPTS) == [100]
    assert lines(read(ERPNEXT, kind=Kind.BALANCES), "quantity", kind=Kind.BALANCES) == [100, 88, 58, 60]


def test_odoo(read):
    fields = ("warehouse", "sku", "quantity")
    assert lines(read(ODOO), *fields) == [("WH", "M1", 12), ("WH", "M1", -2)]
    assert lines(read(ODOO, kind=Kind.RECEIPTS), *fields, kind=Kind.RECEIPTS) == [("WH", "M1", 100)]


@pytest.mark.parametrize("block_bytes", [text.BLOCK_BYTES, 90])
def test_shopify_lines_share_their_orders_fields(read, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    assert lines(read(SHOPIFY), "time", "warehouse", "quantity", "cancelled", "id") == [
        ("2026-03-03 09:00", "Shop", 2, True, None),
        ("2026-03-03 09:00", "Shop", 3, True, None),
        ("2026-03-04 09:00", "Depot", 4, False, None),
        ("2026-03-04 09:00", "Depot", 5, False, None),
    ]


@pytest.mark.parametrize("minus", ["-", ""])
def test_sap_with_and_without_signs(read, minus):
    found = read(SAP.format(minus=minus))
    assert lines(found, "time", "quantity") == [
        ("2026-03-02 00:00", 1250),
        ("2026-03-03 00:00", -250),
        ("2026-03-05 00:00", -3),
    ]


def test_business_central(read):
    assert lines(read(BUSINESS_CENTRAL), "time", "id", "quantity") == [
        ("2026-03-03 00:00", "2", 12),
        ("2026-03-05 00:00", "4", -2),
    ]


def test_movements_are_no_balances(read):
    with pytest.raises(ColdcastError, match="holds no balances"):
        read(BUSINESS_CENTRAL, kind=Kind.BALANCES)


def test_kinds_that_no_profile_knows_are_shown(read):
    with pytest.raises(ColdcastError, match="Verkauf"):
        read(BUSINESS_CENTRAL.replace("Sale", "Verkauf"))


def test_a_plain_kind_column_keeps_scrap_and_drafts_out(read):
    rows = [
        ("Sale", ""),
        ("Stock transfer", ""),
        ("SCRAP", ""),
        ("Return", ""),
        ("Sale", "Draft"),
        ("Waste bags", "paid"),
    ]
    content = "date,sku,qty,type,status\n" + "".join(f"2026-03-03,A,{n},{a},{b}\n" for n, (a, b) in enumerate(rows, 1))
    assert lines(read(content, word="waste bags=count"), "quantity") == [1, -4, 6]


def test_negative_sales_with_no_kind_column_are_asked_about(read):
    content = HEADER + "2026-03-03,north,A,-12\n2026-03-04,north,A,-8\n2026-03-05,north,A,1\n"
    with pytest.raises(ColdcastError, match="--sign"):
        read(content)
    assert lines(read(content, sign=Sign.NEGATIVE), "quantity") == [12, 8, -1]


def test_a_ledger_with_no_kind_column_is_asked_about(read):
    with pytest.raises(ColdcastError, match="--sign"):
        read(HEADER + "2026-03-02,north,A,500\n" + "2026-03-03,north,A,-12\n" * 10)


def test_a_blank_time_is_not_filled_from_another_order(read):
    found = read("invoice,date,sku,qty\n1,2026-03-03,A,1\n1,,B,2\n2,,C,3\n,,D,4\n")
    assert (lines(found, "sku"), found.rejected["row"].to_list()) == (["A", "B"], [4, 5])


def test_one_chinese_name_does_not_displace_the_plain_ones(read):
    assert lines(read("time,sku,商品名称,quantity\n2026-03-03,A,榴莲,1\n"), "sku") == ["A"]


def test_a_users_own_profile(read):
    found = read((EXAMPLES / "ledger.csv").read_bytes(), profile=str(EXAMPLES / "ledger.toml"))
    assert lines(found, "quantity") == [1250.5, 312.25, -12]


@pytest.mark.parametrize(
    "profile", ["columns = 1", "[columns]\nqty = ['x']", "[orders]\ntake = [{ kind = '(' }]", "colums = {}", "["]
)
def test_a_faulty_profile_is_refused(read, tmp_path, profile):
    (path := tmp_path / "own.toml").write_text(profile)
    with pytest.raises(ColdcastError, match="is faulty"):
        read(HEADER, profile=str(path))


def test_columns_and_constants_by_option(read):
    content = "date,quantity,Shipped\n2026-03-03,9,4\n"
    options = {"column": ("quantity=shipped", "balances.quantity=Free"), "constant": ("sku=A",)}
    assert lines(read(content, **options), "sku", "quantity") == [("A", 4)]
    with pytest.raises(ColdcastError, match="'Shiped'"):
        read(content, column=("quantity=Shiped",), constant=("sku=A",))
    with pytest.raises(ColdcastError, match="'qty' is not a field"):
        read(content, column=("qty=Shipped",))
    with pytest.raises(ColdcastError, match="FIELD=TEXT"):
        replace(Reading(), column=("Shipped",))


def test_messages_have_the_same_profiles():
    row = {"BUDAT": "20260303", "WERKS": "1000", "MATNR": "000451", "BWART": 601, "MENGE": -5}
    found = decode(row, row | {"BWART": 551}, row | {"MENGE": 5})
    assert lines(found) == [("2026-03-03 00:00", "1000", "000451", 5)]
    assert found.rejected["row"].item() == 2
    assert lines(decode(row | {"MENGE": 5}, sign=Sign.UNSIGNED), "quantity") == [5]


@pytest.mark.parametrize("kind", [Kind.ORDERS, Kind.RECEIPTS])
@pytest.mark.parametrize("column", ["Type", "Txn Type", "Status"])
@pytest.mark.parametrize("word", ["Void", "VOIDED", "Post Void", "void_sale", "Cancelled", "Storno", "作废"])
def test_a_void_row_counts_for_nothing(read, kind, column, word):
    rows = [{"date": "2026-03-03", "sku": "A", "qty": qty, column: each} for qty, each in ((5, "Done"), (7, word))]
    in_file = read(pl.DataFrame(rows).write_csv(), kind=kind)
    assert len(in_file.summary) == 1
    for found in (in_file, decode(*rows, kind=kind)):
        assert lines(found, "quantity", "cancelled", kind=kind) == [(5, False), (7, True)]


def test_a_negative_void_takes_back_the_sale_before_it(read):
    found = read("date,sku,qty,type\n2026-03-03,A,5,Sale\n2026-03-03,A,-5,Void\n2026-03-03,A,,Void\n")
    assert lines(found, "quantity", "cancelled") == [(5, False), (-5, False), (0, True)]


@pytest.mark.parametrize(("unit", "days"), [("", 7), (" (days)", 7), (" [d]", 7), (" in weeks", 49)])
def test_shelf_life_and_lead_time_are_days_unless_headed_otherwise(read, unit, days):
    found = read(f"sku,Shelf life{unit},Lead time{unit}\nA,7,7 days\n", kind=Kind.PRODUCTS)
    assert lines(found, "shelf_life_days", "lead_time_days", kind=Kind.PRODUCTS) == [(days, 7)]
