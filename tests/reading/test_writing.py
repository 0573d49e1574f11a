from datetime import UTC, date, datetime

import polars as pl
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.offline import writing
from coldcast.offline.options import Format, Writing
from coldcast.offline.writing import Outputs
from tests.reading.feeds import SITE

CODES = ["007", "=1+1", "+A", "-B", "@C", "{=D}", "榴莲"]
ROWS = pl.DataFrame({"sku": CODES}).with_columns(
    time=datetime(2026, 3, 3, 1, tzinfo=UTC), week=date(2026, 3, 2), quantity=-1.5, complete=True
)


def outputs(folder, format=Format.CSV, inputs=()):
    return Outputs(folder, SITE, Writing(format), inputs=inputs, tables=("weeks", "balances"), files=["page.html"])


def write(folder, format=Format.CSV, name="weeks"):
    with outputs(folder, format) as out:
        for part in (ROWS.clear(), ROWS[:2], ROWS[2:]):
            out.add(name, part)
    return folder / f"{name}.{format}"


def test_csv_has_local_times_and_no_live_formula(tmp_path):
    header, first, *rest = write(tmp_path).read_text("utf-8").splitlines()
    assert (header, first) == ("sku,time,week,quantity,complete", "007,2026-03-03T09:00:00+08:00,2026-03-02,-1.5,true")
    assert [line.split(",")[0] for line in rest] == ["'=1+1", "'+A", "'-B", "'@C", "{=D}", "榴莲"]


def test_parquet_keeps_types_and_codes(tmp_path):
    assert pl.read_parquet(write(tmp_path, Format.PARQUET)).rows() == ROWS.rows()


def test_a_workbook_holds_text_as_text_over_as_many_sheets_as_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 4)
    sheets = pl.read_excel(write(tmp_path, Format.XLSX), sheet_id=0)
    assert list(sheets) == ["weeks", "weeks 2"]
    assert pl.concat(sheets.values()).drop("time").rows() == ROWS.drop("time").rows()


def test_a_failed_run_leaves_the_earlier_outputs(tmp_path):
    before = write(tmp_path).read_bytes()

    def fail():
        with outputs(tmp_path) as out:
            out.add("weeks", ROWS[:1])
            out.attach("page.html", b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_bytes() for path in tmp_path.iterdir() if path.name != ".coldcast-outputs"] == [before]


def test_stale_tables_go_and_other_files_stay(tmp_path):
    (tmp_path / "notes.csv").touch()
    write(tmp_path, name="balances")
    write(tmp_path, Format.PARQUET)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["notes.csv", "weeks.parquet"]


def test_an_attached_file_goes_when_it_is_stale(tmp_path):
    with outputs(tmp_path) as out:
        out.attach("page.html", b"page")
    assert (tmp_path / "page.html").read_bytes() == b"page"
    write(tmp_path)
    assert not (tmp_path / "page.html").exists()


def test_what_another_command_wrote_goes_when_it_is_outdated_unless_it_is_an_input(tmp_path):
    with outputs(tmp_path) as out:
        out.add("weeks", ROWS)
        out.add("balances", ROWS)
        out.attach("page.html", b"page")
    outdated, inputs = ["weeks", "balances", "page.html"], [tmp_path / "balances.csv"]
    with Outputs(tmp_path, SITE, Writing(), inputs=inputs, tables=["scores"], outdates=outdated) as out:
        out.add("scores", ROWS)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["balances.csv", "scores.csv"]


def test_a_file_that_we_did_not_write_is_never_lost(tmp_path):
    (tmp_path / "balances.xlsx").write_text("the user's")
    write(tmp_path)
    (tmp_path / "balances.csv").write_text("the user's")
    with pytest.raises(ColdcastError, match=r"balances\.csv"):
        write(tmp_path, name="balances")
    assert {(tmp_path / name).read_text() for name in ("balances.xlsx", "balances.csv")} == {"the user's"}


def test_an_input_is_never_replaced(tmp_path):
    earlier = write(tmp_path, name="balances")
    (link := tmp_path / "stock.csv").symlink_to(earlier)
    with pytest.raises(ColdcastError, match="is an input"):
        outputs(tmp_path, inputs=[link])
