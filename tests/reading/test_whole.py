"""Faults that only a whole file, or several, can show."""

from datetime import UTC, datetime

import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from tests.reading.feeds import NOW, SITE


def test_balances_by_a_column_that_is_not_read_are_refused_until_it_is_named(read):
    text = "time,warehouse,sku,pallet,quantity\n2026-03-02 08:00,n,A,P1,10\n2026-03-02 08:00,n,A,P2,20\n"
    with pytest.raises(ColdcastError, match="--column location=NAME"):
        read(text, kind=Kind.BALANCES)
    for option, places in (("location=pallet", ["P1", "P2"]), ("location=", [None])):
        assert read(text, kind=Kind.BALANCES, column=(option,)).events[Kind.BALANCES]["location"].to_list() == places


@pytest.mark.parametrize(
    ("column", "rows", "wanted"),
    [
        ("lot", ["L1,20", "L1,15", "L2,5"], [35, 5]),
        ("lot", ["L1,20", "L1,20"], [40]),
        ("expires", ["2026-03-09,20", "2026-03-09,15"], [35]),
        ("bin", ["B1,20", "B1,15"], [35]),
        ("lot", ["L1,20", "L2,5", "L1,20", "L2,5"], [20, 5]),
        ("lot,qty out", ["L1,1,20", "L1,5,15"], [15]),
    ],
)
def test_pallets_of_one_lot_add_up_but_a_pasted_list_and_a_ledger_do_not(read, column, rows, wanted):
    text = f"time,warehouse,sku,{column},balance\n" + "".join(f"2026-03-02 08:00,n,A,{row}\n" for row in rows)
    assert read(text, kind=Kind.BALANCES).events[Kind.BALANCES]["quantity"].to_list() == wanted


def test_line_numbers_that_start_again_in_each_order_are_no_ids(read):
    text = "order,line id,date,sku,qty\n" + "".join(f"{day},1,2026-01-{day:02},A,2\n" for day in range(1, 31))
    with pytest.raises(ColdcastError, match="--column id="):
        read(text)
    assert read(text, column=("id=",)).events[Kind.ORDERS]["id"].null_count() == 30
    assert read(text, column=("id=line id",)).events[Kind.ORDERS]["id"].null_count() == 0


def test_dated_subtotals_and_their_grand_total_are_both_passed_over(read):
    rows = ("02,A,1", "02,B,2", "02,Subtotal,3", "03,A,1", "03,Subtotal,1", "03,Grand Total,4")
    orders = read("date,sku,qty\n" + "".join(f"2026-03-{row}\n" for row in rows)).events[Kind.ORDERS]
    assert orders["sku"].to_list() == ["A", "B", "A"]


@pytest.mark.parametrize(
    ("name", "cell", "hour"),
    [
        ("Time (UTC)", "2026-03-08 17:00", 17),
        ("Date [GMT]", "2026-03-08 17:00", 17),
        ("Time (UTC)", "2026-03-08 17:00+02:00", 15),
        ("Time (UTC+8)", "2026-03-08 17:00", 9),
        ("Date (UTC)", "2026-03-09", 16),
    ],
)
def test_a_column_headed_utc_holds_utc(read, name, cell, hour):
    orders = read(f"{name},sku,qty\n{cell},A,1\n", site=Site(time_zone="Asia/Shanghai")).events[Kind.ORDERS]
    assert orders["time"].item() == datetime(2026, 3, 8, hour, tzinfo=UTC)


def test_further_words_for_cancellations_returns_and_losses(read):
    rows = ("5,Sale,", "7,Sale,Annulé", "7,Sale,交易关闭", "2,RMA,", "9,Shrinkage,")
    orders = read("date,sku,qty,type,status\n" + "".join(f"2026-03-02,A,{row}\n" for row in rows)).events[Kind.ORDERS]
    assert orders.filter(cancelled=False)["quantity"].to_list() == [5, -2]


@pytest.mark.parametrize("kind", [Kind.PURCHASES, Kind.RECEIPTS, Kind.BALANCES])
def test_stock_with_no_warehouse_is_at_the_orders_only_one(tmp_path, kind):
    def warehouses(*sites, **settings):
        (tmp_path / "orders").write_text("time,sku,qty,store\n" + "".join(f"2026-03-02,A,1,{each}\n" for each in sites))
        (tmp_path / kind).write_text("time,due,sku,qty\n2026-03-02,2026-03-04,A,1\n")
        paths = {each: [tmp_path / each] for each in (Kind.ORDERS, kind)}
        given = read_inputs(paths, SITE, Reading(**settings), now=NOW)
        return given.events[kind]["warehouse"].drop_nulls().to_list()

    assert warehouses("north") == warehouses("north", "south", constant=f"{kind}.warehouse=north") == ["north"]
    with pytest.raises(ColdcastError, match=f"--constant {kind}.warehouse=NAME"):
        warehouses("north", "south")


def test_inputs_that_share_no_code_with_the_orders_are_named(tmp_path):
    texts = {
        Kind.ORDERS: "time,warehouse,sku,qty\n2026-03-02,north,0042,1\n",
        Kind.BALANCES: "time,depot,sku,qty\n2026-03-02,main,0042,1\n",
        Kind.PRODUCTS: "sku,case size\n42,6\n",
    }
    for kind, text in texts.items():
        (tmp_path / kind).write_text(text)
    summary = read_inputs({kind: [tmp_path / kind] for kind in texts}, SITE, Reading(), now=NOW).summary
    assert [line.partition(", so")[0] for line in summary[3:]] == [
        "the balances share no warehouse with the orders ('main' against 'north')",
        "the products share no sku with the orders ('42' against '0042')",
    ]


@pytest.mark.parametrize(("name", "day"), [("Week starting", 2), ("Week ending", 1)])
def test_a_week_that_starts_on_sunday_belongs_to_the_next_monday(read, name, day):
    given = read(f"{name},sku,qty\n2026-03-01,A,1\n2026-03-08,A,1\n2026-03-15,A,1\n", site=Site())
    assert given.weekly
    assert given.events[Kind.ORDERS]["time"].dt.day().to_list() == [day, day + 7, day + 14]


def test_settings_may_be_plain_text(read):
    text = "date,sku,out\n03/04/2026,A,-1.250\n"
    settings = {"column": "quantity=out", "sign": "negative", "decimal": "comma", "date_order": "month-first"}
    given = read(text, site=Site(grain="week"), **settings)
    assert given.weekly
    assert given.events[Kind.ORDERS].select("time", "quantity").row(0) == (datetime(2026, 3, 4, tzinfo=UTC), 1250)
    with pytest.raises(ColdcastError, match="one of positive, negative, unsigned"):
        Reading(sign="minus")
