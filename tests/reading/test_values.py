"""Dates, numbers and codes."""

from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.settings import Grain, Site
from coldcast.reading.options import DateOrder, DecimalMark
from tests.reading.feeds import HEADER, decode, lines, local

NEW_YORK = Site("America/New_York")


def dated(*times):
    return HEADER + "".join(f'"{time}",north,A,1\n' for time in times)


def counted(*quantities, separator=","):
    rows = [HEADER.strip().split(","), *(["2026-03-03", "north", "A", f'"{each}"'] for each in quantities)]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2026-03-14T21:05:00",
            "2026-03-14 21:05",
            " 2026-03-14t21:05:00.250 ",
            "2026/3/14 21:05",
            "2026.03.14 21:05",
        ),
        *("2026-03-14T13:05:00Z", "2026-03-14 21:05:00 +0800", "2026-03-14T08:05:00-05:00", "2026-03-14 13:05 UTC"),
        *("2026-03-14 14:05 CET", "2026-03-14 9:05 AM EDT", "2026-03-14 21:05 CST", "2026-03-14 18:35:00 +0530 IST"),
        *("2026-03-14T14:05:00+01:00[Europe/Berlin]", "Sat Mar 14 2026 21:05:00 GMT+0800 (China Standard Time)"),
        *("14/03/2026 21:05", "14.03.2026, 21:05:00", "3/14/2026 9:05 PM", "3/14/26 9:05:00 p.m."),
        *("14 Mar 2026 21:05", "Saturday, March 14th, 2026 9:05 pm", "14-MAR-26 21:05", "14MAR2026 21:05"),
        *("2026年3月14日 21:05", "2026/3/14 下午9:05:00", "20260314210500", "20260314T210500"),
        *("46095.878472222", "46095,878472222", "1773493500", "1773493500000", "1773493500000000"),
    ],
)
def test_spellings_of_one_time(read, text):
    assert lines(read(dated(text)), "time", "timed") == [("2026-03-14 21:05", True)]


@pytest.mark.parametrize(
    "text", ["2026-03-14", "20260314", "46095", "14/3/2026", "Mar 14, 2026", "2026-03-14 00:00:00"]
)
def test_a_day_has_no_hour(read, text):
    assert lines(read(dated(text)), "time", "timed") == [("2026-03-14 00:00", False)]


@pytest.mark.parametrize("text", ["2026-02-30", "2026-03-14 25:00", "2026-03-14 9:05 IST", "1970-01-01", "14", "9:05"])
def test_a_bad_time_is_rejected(read, text):
    assert read(dated("2026-03-14", text)).rejected["row"].to_list() == [3]


@pytest.mark.parametrize(
    ("clock", "expected"), [("9:05", "09:05"), ("90500", "09:05"), ("0.875", "21:00"), ("", "00:00")]
)
def test_date_and_time_in_two_columns(read, clock, expected):
    found = read(f"Date,Time,Item,Qty\n2026-03-14 00:00:00,{clock},A,1\n")
    assert lines(found, "time") == [f"2026-03-14 {expected}"]


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (("03/04/2026", "13/04/2026"), "2026-04-03"),
        (("03/04/2026", "03/13/2026"), "2026-03-04"),
        (("03/04/26", "13/04/26", "20/04/26"), "2026-04-03"),
        (("26/03/04", "26/03/14", "26/03/21"), "2026-03-04"),
        (("03/04/26", *(f"{day}/03/26" for day in range(13, 30)), "31/02/26"), "2026-04-03"),
        (("03/03/2026", "04/04/2026"), "2026-03-03"),
    ],
)
def test_the_whole_column_decides_the_order(read, texts, first):
    assert lines(read(dated(*texts)), "time")[0] == f"{first} 00:00"


@pytest.mark.parametrize(
    "texts",
    [
        ("03/04/2026", "05/06/2026"),
        ("13/03/26",),
        ("13/03/2026", "03/14/2026"),
        ("01/12/24", "01/01/25", "01/01/26"),
        ("2026-04-03", "2026-11-03", "13/03/2026"),  # a spreadsheet has swapped the 4th and 11th of March
    ],
)
def test_an_order_that_cannot_be_told_is_asked_for(read, texts):
    with pytest.raises(ColdcastError, match="--date-order"):
        read(dated(*texts))


def test_the_option_settles_the_order(read):
    assert lines(read(dated("03/04/2026"), date_order=DateOrder.MONTH), "time") == ["2026-03-04 00:00"]


@given(
    st.datetimes(datetime(2026, 3, 29), datetime(2026, 3, 29, 4))
    | st.datetimes(datetime(2026, 10, 25), datetime(2026, 10, 25, 4))
)
def test_local_times_around_a_clock_change_follow_zoneinfo(time):
    site, time = Site("Europe/Berlin"), time.replace(fold=0)
    found = decode({"time": time.isoformat(), "sku": "A", "quantity": 1}, site=site)
    assert found.events["time"].item() == time.replace(tzinfo=site.zone).astimezone(UTC)


def test_the_sites_zone_settles_an_abbreviation_with_several_meanings():
    order = {"time": "2026-03-02 09:00 CST", "sku": "A", "quantity": 1}
    assert decode(order, site=Site("America/Chicago")).events["time"].item() == datetime(2026, 3, 2, 15, tzinfo=UTC)
    assert "several meanings" in decode(order, site=Site()).rejected["reason"].item()


@pytest.mark.parametrize("code", ["202610", "2026-10", "2026 W10", "10.2026", "KW 10/2026"])
def test_week_codes(read, code):
    assert lines(read(f"Week,sku,qty\n{code},A,1\n"), "time") == ["2026-03-02 00:00"]
    assert lines(decode({"year_week": code, "sku": "A", "qty": 1}), "time") == ["2026-03-02 00:00"]
    assert lines(read(dated(code), site=Site("Asia/Shanghai", grain=Grain.WEEK)), "time") == ["2026-03-02 00:00"]


def test_a_code_that_may_be_a_month_is_asked_about(read):
    with pytest.raises(ColdcastError, match=r"a week or a month.*--grain week"):
        read(dated("202609", "202610"))
    assert "does not have" in read("week,sku,qty\n202552,A,1\n202553,A,1\n").rejected["reason"].item()


@pytest.mark.parametrize(
    ("texts", "first"),
    [
        (("2026-03-02T00:00:00Z", "2026-03-03T00:00:00.000+00:00", "2026-03-04"), ("2026-03-02 00:00", False)),
        (("1772409600", "1772496000"), ("2026-03-02 00:00", False)),
        (("2026-03-02T00:00:00Z", "2026-03-03T09:30:00Z"), ("2026-03-01 19:00", True)),
        (("2026-03-01 19:00", "2026-03-02T19:00:00-05:00"), ("2026-03-01 19:00", True)),
    ],
)
def test_times_that_are_all_written_as_midnight_in_utc_are_dates(read, texts, first):
    events = read(dated(*texts), site=NEW_YORK).events[Kind.ORDERS]
    assert local(events, NEW_YORK.time_zone).select("time", "timed").row(0) == first


def test_a_promotion_from_a_midnight_in_utc_starts_on_that_date():
    promotion = {"sku": "A", "start": "2026-03-02T00:00:00Z", "end": "2026-03-09T03:59:59Z"}
    found = decode(promotion, kind=Kind.PROMOTIONS, site=NEW_YORK)
    assert lines(found, "start", "end") == [(date(2026, 3, 2), date(2026, 3, 8))]


def test_a_lone_row_years_away_is_rejected_but_an_old_season_is_kept(read):
    assert read(dated("2026-03-03", "2016-03-04", "2026-03-05")).rejected["row"].to_list() == [3]
    assert read(dated("2026-03-03", "2016-03-04", "2016-03-05", "2026-03-05")).rejected.is_empty()


def test_weekly_and_monthly_totals(read):
    mondays = dated("2026-03-02", "2026-03-09", "2026-03-23")
    assert read(mondays).weekly
    assert lines(read(dated("2026-W10", "2026-W11", "2026-W13"))) == lines(read(mondays))
    assert not read(mondays, site=Site(grain=Grain.LINES)).weekly
    assert not read(dated("2026-03-02", "2026-03-09")).weekly
    assert not read(dated("2026-03-02 09:00", "2026-03-09 09:00", "2026-03-23 09:00")).weekly
    with pytest.raises(ColdcastError, match="one date a month"):
        read(dated("2026-01-31", "2026-02-28", "2026-03-31"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, 1234.5) for text in ("1,234.50", "1.234,5", "1 234,5", "1\xa0234.5", "1'234.5", "1.2345E+03")],
        *[(text, -8) for text in ("(8.00)", "8-", "\u22128", "-8,0")],
        *[(text, 42) for text in ('=""00042""', " 42 ", "+42", "\uff14\uff12", "42 kg")],
        ("1,23,456", 123456),
        ("6.841", 6.841),
        ("0,250", 0.25),
    ],
)
def test_spellings_of_numbers(read, text, value):
    assert lines(read(counted(text)), "quantity") == [value]


@pytest.mark.parametrize(
    "text", ["", "n/a", "NaN", "inf", "1e9", "-1e12", "about 5", "1.2.3", "12,34,5", "5-6", "1 2", "5%"]
)
def test_a_bad_quantity_is_rejected(read, text):
    found = read(counted("1", text))
    assert (lines(found, "quantity"), found.rejected["row"].to_list()) == ([1], [3])


@pytest.mark.parametrize(
    ("texts", "first"),
    [(("1.250", "0,5"), 1250), (("1.250", "0.5"), 1.25), (("1,250", "0,5"), 1.25), (("1,250", "0.5"), 1250)],
)
def test_the_whole_column_decides_the_mark(read, texts, first):
    assert lines(read(counted(*texts, separator=";")), "quantity")[0] == first


@pytest.mark.parametrize("content", [counted("1,250"), counted("1.250", separator=";"), counted("1.250", "900")])
def test_a_mark_that_cannot_be_told_is_asked_for(read, content):
    with pytest.raises(ColdcastError, match="--decimal"):
        read(content)
    assert {lines(read(content, decimal=mark), "quantity")[0] for mark in DecimalMark} == {1.25, 1250}


def test_prices_can_show_the_mark(read):
    assert lines(read("date;sku;qty;price\n2026-03-03;A;1.250;3,50\n"), "quantity", "unit_price") == [(1250, 3.5)]


def test_where_both_marks_occur_only_the_doubtful_row_is_rejected(read):
    found = read(counted("0.5", "2,5", "1.250"))
    assert lines(found, "quantity") == [0.5, 2.5]
    assert "--decimal" in found.rejected["reason"].item()


def test_mixed_units_are_not_added_up(read):
    with pytest.raises(ColdcastError, match=r"'g'.* and 'kg'"):
        read(counted("2 kg", "500 g"))
    boxes = "date,sku,qty,unit\n2026-03-03,A,2,kg\n2026-03-03,A,3,box\n"
    with pytest.raises(ColdcastError, match="--column unit="):
        read(boxes)
    assert lines(read(boxes, column=("unit=",)), "quantity") == [2, 3]


def test_codes_stay_text(read):
    codes = ["00420", "420", "NA", "null", "1E5", "a", "A", '="007"', " B\0", "e\u0301", "6.9E+12", "#N/A", "x" * 201]
    found = read(HEADER + "".join(f"2026-03-03,01,{code},1\n" for code in codes))
    assert lines(found, "sku") == ["00420", "420", "NA", "null", "1E5", "a", "A", "007", "B", "é"]
    assert found.rejected.height == 3


def test_spellings_of_a_warehouse_are_one_warehouse(read):
    found = read(HEADER + "".join(f"2026-03-03,{name},A,1\n" for name in ("NORTH", "North", "North", "north.", "")))
    assert lines(found, "warehouse") == ["North"] * 4 + ["main"]


def test_a_placeholder_or_destroyed_id_joins_no_lines(read):
    found = read(
        "id,time,sku,qty\n" + "".join(f"{id},2026-03-03,A,1\n" for id in ("NULL", "-", "2.03E+17", " ", " 7 "))
    )
    assert lines(found, "id") == [None, None, None, None, "7"]


def test_an_unreadable_optional_field_is_blanked(read):
    found = read(
        "time,sku,quantity,unit_price,price_type,revision\n2026-03-03,A,1,free,odd,x\n2026-03-03,A,1,$2,PROMO,3\n"
    )
    assert lines(found, "unit_price", "price_type", "revision") == [(None, None, None), (2, "promotion", 3)]


def test_promotions(read):
    rows = "".join(f"A,01/03/2026,14/03/2026,{each}\n" for each in ("0.2", "20", "20%", "8折", "lots"))
    found = read(f"sku,start,end,discount\n{rows}A,14/03/2026,01/03/2026,\n", kind=Kind.PROMOTIONS)
    assert lines(found, "discount", kind=Kind.PROMOTIONS) == [0.2, 0.2, 0.2, 0.2, None]
    assert found.events[Kind.PROMOTIONS].row(0)[:4] == (None, "A", date(2026, 3, 1), date(2026, 3, 14))
    assert found.rejected["reason"].item() == "end is before the start"


def test_coordinates_have_no_thousands(read):
    found = read("warehouse;lat;lon\nnorth;23,201;113.272\nsouth;113,2;23\n", kind=Kind.WAREHOUSES)
    assert lines(found, "latitude", "longitude", kind=Kind.WAREHOUSES) == [(23.201, 113.272)]


def test_a_blank_balance_is_unknown_and_bins_and_lots_are_kept_apart(read):
    rows = (
        "2026-03-03 09:00,A,0,B1,L1\n2026-03-03 09:00,A,5,B1,L2\n2026-03-03 10:00,A,,B1,L1\n2026-03-03 11:00,A,NaN,,\n"
    )
    found = read(f"time,sku,quantity,location,lot\n{rows}", kind=Kind.BALANCES)
    assert lines(found, "location", "lot", "quantity", kind=Kind.BALANCES) == [("B1", "L1", 0), ("B1", "L2", 5)]
    assert found.rejected.is_empty()
