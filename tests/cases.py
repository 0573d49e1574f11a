"""Runs `coldcast replay` on small inputs whose right result is known.

A case gives `input` files by kind, over those of the table `usual`, `args`, `time_zone` and `encoding`. It wants
the total `sold`, rows of the output tables ([low, high] is a range and "" an empty cell), the count `rejected`, or a
word of the error if it is `refused`. In an input,
"START..END/HOURS,rest" stands for a row at each step.
"""

import csv
import re
import tomllib
from datetime import datetime, timedelta

import pytest

from coldcast.cli.main import build
from coldcast.domain.errors import ColdcastError

KEYS = ("warehouse", "sku", "category", "week", "day", "time", "horizon")
TABLES = ("weeks", "balances", "forecasts", "days", "outlook", "buying", "transfers", "totals")


def load(path):
    cases = tomllib.loads(path.read_text("utf-8"))
    usual = cases.pop("usual", {})
    return [pytest.param(case | {"input": usual | case.get("input", {})}, id=name) for name, case in cases.items()]


def check(case, folder):
    args = [
        "replay",
        "--time-zone",
        case.get("time_zone", "Asia/Shanghai"),
        "--trials",
        "0",
        "--out",
        str(folder / "out"),
        *case.get("args", []),
    ]
    for kind, text in case["input"].items():
        (path := folder / f"{kind}.csv").write_text(
            re.sub(r"(?m)^(\S+)\.\.(\S+)/(\d+),(.*)", _expanded, text), case.get("encoding", "utf-8")
        )
        args += [str(path)] if kind == "orders" else [f"--{kind}", str(path)]
    if "refused" in case:
        with pytest.raises(ColdcastError, match=case["refused"]):
            build()(args, standalone_mode=False)
        return
    build()(args, standalone_mode=False)
    assert len(rejected := _rows(folder, "rejected")) == case.get("rejected", 0), rejected
    if "sold" in case:
        assert sum(float(row["sold"]) for row in _rows(folder, "weeks")) == pytest.approx(case["sold"])
    for table in TABLES:
        for wanted in case.get(table, []):
            (row,) = (row for row in _rows(folder, table) if all(row[k] == str(wanted[k]) for k in KEYS if k in wanted))
            for name in wanted.keys() - KEYS:
                assert _matches(row[name], wanted[name]), (name, row)


def _expanded(match):
    (start, end), step = map(datetime.fromisoformat, match.group(1, 2)), timedelta(hours=int(match[3]))
    return "\n".join(f"{(start + each * step).isoformat()},{match[4]}" for each in range((end - start) // step + 1))


def _rows(folder, table):
    return list(csv.DictReader((folder / "out" / f"{table}.csv").read_text("utf-8").splitlines()))


def _matches(got, wanted):
    if isinstance(wanted, bool | str) or not got:
        return got.lower() == str(wanted).lower()
    low, high = wanted if isinstance(wanted, list) else (wanted, wanted)
    return low - 1e-6 <= float(got) <= high + 1e-6
