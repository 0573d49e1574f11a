from io import BytesIO
from zipfile import ZipFile

import polars as pl
import pytest

from coldcast.report.workbook import workbook
from tests.report.names import HOSTILE


def sheet(surveyed, name, **options):
    return pl.read_excel(workbook(surveyed), sheet_name=name, read_options={"header_row": 1, **options})


def test_the_buying_list_has_every_item_with_those_to_buy_first(surveyed):
    rows = sheet(surveyed, "Buying list")
    assert rows.height == len(HOSTILE) + 5
    assert rows["Buy"].sign().to_list() == [1] * (len(HOSTILE) + 1) + [0, None, None, None]
    assert rows.filter(SKU="durian").select("Name", "Unit", "Cases", "On hand").row(0) == ("金枕榴莲", "kg", 2, 5)
    rush = rows.filter(SKU="rush").row(0, named=True)
    assert (rush["Demand, week of 2026-03-09"], rush["Demand, week of 2026-03-16"]) == (70, 270)
    assert rush["Median, week of 2026-03-23"] == 270
    assert rush["Note"] == "no recent stock reading; no lead time; no case size"


def test_each_sort_of_exception_is_listed_and_nothing_else(surveyed):
    assert sheet(surveyed, "Exceptions").select("Exception", "SKU", "Detail").rows() == [
        ("Will run out", "durian", "About 15 kg short before a new order could arrive (99% likely)"),
        ("Will spoil", "mango", "About 50 kg of 90 kg will expire unsold"),
        ("Changed sharply", "rush", "270 last week, usually 70"),
        ("Feed silent", None, "No orders from 2026-03-20 to 2026-03-22; counted as usual demand"),
        ("Feed silent", None, "No stock reading for over a day, for 1 of 1 items"),
    ]


def test_the_state_of_the_data_is_given_by_warehouse(surveyed):
    silent, north, south = sheet(surveyed, "Data", n_rows=3).iter_rows(named=True)
    assert (silent["Days the order feed was down"], silent["Demand lost, last 4 weeks"]) == (3, None)
    assert (str(north["Last order"]), str(north["Last stock reading"])[:10]) == ("2026-03-22", "2026-03-23")
    assert (round(north["Hours filled, last 14 days"] * 12), south["With a forecast"]) == (1, 0)


def test_names_stay_text_and_the_same_state_gives_the_same_file(surveyed):
    assert set(HOSTILE) <= set(sheet(surveyed, "Buying list")["Name"])
    assert set(HOSTILE) <= set(sheet(surveyed, "Data")["Warehouse"])  # the notes, below the table
    with ZipFile(BytesIO(data := workbook(surveyed))) as book:
        assert not any(tag in book.read(name) for name in book.namelist() for tag in (b"<f>", b"<f ", b"<hyperlink"))
    assert data == workbook(surveyed)


def test_a_buyer_can_check_each_order_by_hand(surveyed):
    line = sheet(surveyed, "Orders").filter(SKU="durian").row(0, named=True)
    added = line["Demand until then"] + line["+ Safety stock"] + line["+ Expected waste"]
    taken = line["- Usable stock"] + line["- On order, in time"] + line["- Lost before it arrives"]
    assert (added, taken, line["= Needed"]) == pytest.approx((30, 20, 10), abs=1e-3)
    assert (str(line["Arrives"]), line["Quantity"], line["Cases"], line["Value"]) == ("2026-03-25", 12, 2, 30)
    (order,) = sheet(surveyed, "Suppliers").iter_rows(named=True)
    assert (order["Supplier"], order["Lines"]) == ("Hill Farm", len(HOSTILE) + 1)
    assert order["Short of the minimum"] == 1000 - order["Value"] > 0
