"""One contract for every holder of state. The stored checkpoint of 0.1.0 has a part of each."""

import polars as pl
import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site
from coldcast.engine.engine import Engine
from coldcast.state import codec
from coldcast.state.store import StateStore
from tests.golden.stored import stored

RELEASED = {name.removesuffix("#0000"): data for name, data in stored("checkpoint").items() if name.endswith("#0000")}
SITE = Site("Asia/Shanghai", "CN")
SAVED = RELEASED | {name: data for name, data in Engine(SITE, RELEASED).snapshot().items() if data}
PARTS = {name.partition("/")[0]: name for name in SAVED if name != "contents"}  # one of each holder
ROWS = pl.DataFrame({"sku": ["A"], "size": [6.0]})


def without(name):
    return {each: data for each, data in SAVED.items() if each != name}


def test_a_restored_engine_lists_every_part_that_it_was_given():
    assert len(PARTS) >= 21
    assert Engine(SITE, SAVED).snapshot().keys() == SAVED.keys()


@pytest.mark.parametrize("holder", PARTS)
def test_a_lost_part_is_named(holder):
    with pytest.raises(ColdcastError, match=f"lacks its part {PARTS[holder]}"):
        Engine(SITE, without(PARTS[holder]))


@pytest.mark.parametrize("holder", PARTS)
def test_a_holder_that_was_renamed_stops_the_start(holder):
    renamed = {name.replace(holder, "old", name.partition("/")[0] == holder): data for name, data in SAVED.items()}
    renamed["contents"] = SAVED["contents"].replace(f'"{holder}"'.encode(), b'"old"')
    with pytest.raises(ColdcastError, match=r"holds old|parts of hour"):
        Engine(SITE, renamed)


@pytest.mark.parametrize("holder", PARTS)
def test_a_part_of_another_shape_is_named(holder):
    part = codec.decode(SAVED[name := PARTS[holder]])
    part = part.with_columns(extra=0) if isinstance(part, pl.DataFrame) else {k: v[None] for k, v in part.items()}
    with pytest.raises(ColdcastError, match=f"stored {name} differs"):
        Engine(SITE, SAVED | {name: codec.encode(part)})


def saved_rows(**declared):
    store = StateStore()
    store.value("rows", ROWS.clear(), **declared).value = ROWS
    return store.snapshot()


def test_an_optional_column_that_was_added_is_null_in_old_rows():
    wider = ROWS.with_columns(cost=pl.lit(None, pl.Float64))
    assert StateStore(saved_rows()).value("rows", wider.clear(), optional=["cost"]).value.equals(wider)


def test_an_older_version_is_migrated_once_and_a_newer_one_is_refused():
    double = [lambda rows: rows.with_columns(pl.col("size") * 2)]
    store = StateStore(saved_rows())
    store.value("rows", ROWS.clear(), migrations=double)
    migrated = store.snapshot()
    assert StateStore(migrated).value("rows", ROWS.clear(), migrations=double).value["size"].item() == 12
    with pytest.raises(ColdcastError, match="newer coldcast"):
        StateStore(migrated).value("rows", ROWS.clear())
