"""Checked events for tests, from short tuples or from the simulator."""

import tempfile
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from coldcast.domain.events import SCHEMAS, Kind
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING

KEYS = {
    "weeks": ["warehouse", "sku", "week"],
    "balances": ["time", "warehouse", "sku"],
    "forecasts": ["warehouse", "sku", "horizon"],
    "days": ["warehouse", "sku", "horizon"],
    "outlook": ["warehouse", "sku"],
}
_DEFAULTS = {"warehouse": "north", "sku": "A", "timed": True, "cancelled": False, "source": "test"}


def at(text):
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def instant(text):
    return int(at(text).timestamp()) * 10**6


def event(time, quantity, **fields):
    return {"time": at(time), "quantity": float(quantity), **fields}


def batch(kind, *events):
    rows = [
        {name: (_DEFAULTS | {"row": row} | each).get(name) for name in SCHEMAS[kind]} for row, each in enumerate(events)
    ]
    return pl.DataFrame(rows, schema=SCHEMAS[kind])


def only(**frames):
    return {kind: frames.get(kind, SCHEMAS[kind].to_frame()) for kind in Kind}


def read_folder(folder):
    paths = {kind: [path] for kind in Kind if (path := folder / f"{kind}.csv").exists()}
    return read_inputs(paths, NANNING, Reading(), now=datetime.now(UTC)).events


@cache
def simulated(scenario):
    with tempfile.TemporaryDirectory() as name:
        simulate(scenario).write(Path(name))
        return read_folder(Path(name))


def latest(name, frames):
    """The last row given for each key."""
    return pl.concat(frames).unique(KEYS[name], keep="last").sort(KEYS[name])


def assert_same(name, got, wanted):
    """Totals are equal exactly, and estimates to 1e-4."""
    got, wanted = got.sort(KEYS[name]), wanted.sort(KEYS[name])
    assert wanted.height
    assert_frame_equal(got, wanted, rel_tol=1e-4, abs_tol=1.01e-4, check_dtypes=False)
    if name == "weeks":
        assert_frame_equal(got.select("sold", "returned"), wanted.select("sold", "returned"), check_exact=True)
