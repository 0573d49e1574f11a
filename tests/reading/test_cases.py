"""Small inputs whose right result is known, from the file through to the forecast."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coldcast.domain.events import SCHEMAS, Kind
from coldcast.offline.inspection import inspection, weekly_totals
from coldcast.reading.files import Inputs
from coldcast.reading.options import Overlap, Reading, Sign
from coldcast.transport.canonical import encode
from coldcast.transport.made_ids import with_ids
from tests import cases
from tests.reading.feeds import EXAMPLES, NOW, SITE, decode

CASES = [case for name in ("cases", "exports") for case in cases.load(Path(__file__).with_name(f"{name}.toml"))]
REUSED_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_case(tmp_path, case):
    cases.check(case, tmp_path)


LINES = st.lists(
    st.tuples(
        st.sampled_from(["", "", "1", "2"]),
        st.sampled_from(["2026-03-08", "2026-03-08 23:30", "2026-03-08T16:30:00Z", "2026-03-17 09:00"]),
        st.sampled_from(["A", "B"]),
        st.sampled_from(["5", "0.1", "-7.25"]),
        st.sampled_from(["", "1", "2"]),
        st.sampled_from(["", "", "", "cancelled"]),
    ).map(",".join),
    min_size=2,
    max_size=12,
)


def as_file(rows, title=""):
    return "\n".join([title, "id,time,sku,quantity,revision,status", *rows])


def totals(inputs):
    return weekly_totals(inputs, SITE).filter((pl.col("sold") != 0) | (pl.col("returned") != 0)).drop("complete").rows()


@REUSED_FOLDER
@given(LINES, st.randoms())
def test_shuffling_splitting_and_repeating_rows_changes_no_total(read, rows, random):
    options = {"sign": Sign.POSITIVE, "overlap": Overlap.ADD}
    again = rows + [row for row in rows if not row.startswith(",") and random.random() < 0.5]
    random.shuffle(again)
    cut = random.randrange(len(again))
    parts = as_file(again[:cut], "first"), as_file(again[cut:], "second")
    assert totals(read(*parts, *parts, **options)) == totals(read(as_file(rows), **options))


@REUSED_FOLDER
@given(LINES, st.randoms())
def test_publishing_a_file_twice_in_any_order_gives_its_totals(read, rows, random):
    sent = [read(as_file(rows), sign=Sign.POSITIVE) for _ in range(2)]
    messages = [
        each.encode() for inputs in sent for each in encode(Kind.ORDERS, with_ids(inputs.events)[Kind.ORDERS], SITE)
    ]
    random.shuffle(messages)
    decoded = decode(*messages)
    events = {kind: schema.to_frame() for kind, schema in SCHEMAS.items()} | {Kind.ORDERS: decoded.events}
    assert totals(Inputs(events, decoded.rejected, weekly=False, summary=[])) == totals(sent[0])


def test_inspect_shows_columns_forms_rows_and_weeks():
    paths = {Kind.ORDERS: [EXAMPLES / "ledger.csv"]}
    shown = inspection(paths, SITE, Reading(profile=str(EXAMPLES / "ledger.toml")), now=NOW)
    assert {" ".join(line.split()) for line in shown} >= {
        "quantity column 'Gewicht', such as '-1.250,5'",
        "dates day-first, days only",
        "numbers decimal comma",
        "taken 3",
        "passed over 1: not orders, Verderb",
        "2026-03-02 1,250.5 0 incomplete",
        "2026-03-09 312.25 12 incomplete",
    }


def test_inspect_spells_out_control_characters(tmp_path):
    (path := tmp_path / "orders.csv").write_text("time,warehouse,sku,quantity,\x1b[2J\n2026-03-03,\x1b[31mred,A,1,\n")
    shown = "".join(inspection({Kind.ORDERS: [path]}, SITE, Reading(), now=NOW))
    assert "\x1b" not in shown
    assert "\\x1b[31mred" in shown


def test_inspect_loads_no_torch():
    script = "import sys; sys.modules['torch'] = None; from coldcast.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "inspect", EXAMPLES / "orders.csv"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "1,219.75" in done.stdout
