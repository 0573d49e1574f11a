"""What must hold of every input, so that a new input or column cannot be half declared."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind, Type
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.reading.profile import DATES, NUMBERS
from coldcast.transport.canonical import encode
from scripts.schemas import written
from tests.reading.feeds import NOW, SITE, decode

EXAMPLES = {
    Type.TIME: "2026-03-03T09:20:00+08:00",
    Type.DATE: "2026-03-04",
    Type.CODE: "00420",
    Type.ID: "L1",
    Type.TEXT: "some text",
    Type.QUANTITY: 2.5,
    Type.NUMBER: 1.5,
    Type.DAYS: 3.0,
    Type.SHARE: 0.75,
    Type.DEGREES: 22.5,
    Type.INTEGER: 7,
    Type.PRICE_TYPE: "promotion",
    Type.STATUS: "cancelled",
    Type.BLOCKED: "blocked",
    Type.FLAG: True,
    Type.UNIT: "kg",
    Type.WEEKDAYS: "Mon Thu",
}


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("whole", [True, False])
def test_each_field_comes_through_a_file_and_a_message(tmp_path, kind, whole):
    row = {name: EXAMPLES[field.type] for name, field in INPUTS[kind].public.items() if whole or field.required}
    if kind is Kind.ADJUSTMENTS and not whole:
        row["factor"] = 2.0
    pl.DataFrame([row]).write_csv(tmp_path / "rows.csv")
    events = read_inputs({kind: [tmp_path / "rows.csv"]}, SITE, Reading(), now=NOW).events[kind]
    assert events.schema == SCHEMAS[kind]
    (message,) = encode(kind, events[:1], SITE)
    defaults = {field.name: field.default for field in INPUTS[kind].fields if field.default}
    assert json.loads(message) == defaults | row
    decoded = decode(message.encode(), kind=kind).events
    assert_frame_equal(decoded.drop("source", "row"), events.drop("source", "row"))


@pytest.mark.parametrize("kind", Kind)
def test_a_key_is_made_of_fields_and_a_name_has_one_sort_of_value(kind):
    assert set(INPUTS[kind].key) <= INPUTS[kind].public.keys()
    for name, field in INPUTS[kind].columns.items():
        assert (name in DATES) == (field.type in (Type.TIME, Type.DATE))
        assert (name in NUMBERS) == (field.type in (Type.QUANTITY, Type.NUMBER, Type.DAYS))


def test_what_is_written_from_the_specs_is_current():
    stale = [path.name for path, text in written().items() if path.read_text("utf-8") != text]
    assert not stale, "run python scripts/schemas.py"
