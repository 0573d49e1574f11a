import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from coldcast.cli.main import build
from coldcast.domain.errors import ColdcastError
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import Scenario


def run(*arguments):
    result = CliRunner().invoke(build(), ["simulate", "--weeks", "2", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.output


def test_the_command_writes_six_files_and_says_how_to_replay_them(tmp_path):
    folder = tmp_path / "my data"
    output = run("--out", folder)
    words = shlex.split(output.splitlines()[-1])
    assert "simulated" in output
    assert words[:3] == ["coldcast", "replay", str(folder / "orders.csv")]
    assert {Path(word) for word in words if word.endswith(".csv")} == set(folder.glob("*.csv"))
    header, first, *_ = (folder / "orders.csv").read_text("utf-8").splitlines()
    assert header == "time,warehouse,sku,quantity,id,revision,price_type,unit_price,status"
    assert re.match(r"2026-04-13T\d\d:\d\d:\d\d\+08:00,", first)
    assert "榴莲" in (folder / "products.csv").read_text("utf-8")


def test_a_second_run_leaves_nothing_of_the_first(tmp_path):
    run("--out", tmp_path)
    output = run("--out", tmp_path, "--skip-balances")
    assert "--balances" not in output
    assert not (tmp_path / "balances.csv").exists()


def test_real_files_are_never_replaced(tmp_path):
    real = tmp_path / "receipts.csv"
    real.write_text("mine")
    with pytest.raises(ColdcastError, match="real data"):
        simulate(Scenario(weeks=1)).write(tmp_path)
    assert list(tmp_path.iterdir()) == [real]
    assert real.read_text() == "mine"
