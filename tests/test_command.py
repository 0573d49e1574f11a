"""The command line as a user meets it."""

import csv
import gzip
import os
import socket
import subprocess
import sys

import polars as pl
import pytest

from coldcast.cli.main import build
from scripts.schemas import FOLDER, schemas

pytestmark = pytest.mark.slow

ORDERS = "time,warehouse,sku,quantity\n" + "".join(f"2026-03-{day:02}T10:00,north,A,10\n" for day in range(2, 16))


def coldcast(*words, python=(), **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COLDCAST_")} | variables
    command = [sys.executable, *python, "-m", "coldcast", *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return tmp_path / "orders.csv"


def test_replay_adds_up_files_of_every_format_and_sets_a_bad_row_aside(tmp_path):
    table = pl.read_csv(ORDERS.encode())
    (tmp_path / "a.csv").write_text(ORDERS + "2026-03-04T10:00,north,A,many\n")
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(ORDERS.replace(",A,", ",B,").encode()))
    table.with_columns(sku=pl.lit("C")).write_ndjson(tmp_path / "c.jsonl")
    table.with_columns(sku=pl.lit("D")).write_parquet(tmp_path / "d.parquet")
    done = coldcast("replay", *sorted(tmp_path.iterdir()), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "Time zone UTC" in done.stdout
    assert [(row["sku"], float(row["sold"])) for row in rows(tmp_path / "out/weeks.csv")] == [
        (sku, 70) for sku in "AABBCCDD"
    ]
    assert len(rows(tmp_path / "out/forecasts.csv")) == 16
    assert [row["row"] for row in rows(tmp_path / "out/rejected.csv")] == ["16"]


def test_the_summary_tells_unreported_days_from_stock_outs(orders, tmp_path, capsys):
    orders.write_text(ORDERS + "".join(f"2026-03-{day:02}T10:00,south,A,10\n" for day in range(2, 14)))
    build()(["replay", str(orders), "--out", str(tmp_path / "out")], standalone_mode=False)
    said = capsys.readouterr().out
    assert ("reported no orders: 2." in said, "Stock-outs" in said) == (True, False)


def test_an_export_with_no_rows_leaves_earlier_results_alone(orders, tmp_path):
    assert coldcast("replay", orders, "--out", tmp_path / "out").returncode == 0
    orders.write_text("time,warehouse,sku,quantity\n")
    assert "no order" in coldcast("replay", orders, "--out", tmp_path / "out").stderr
    assert len(rows(tmp_path / "out/weeks.csv")) == 2


def test_an_option_outranks_a_variable_which_outranks_the_file(orders, tmp_path):
    (config := tmp_path / "coldcast.toml").write_text('time-zone = "Asia/Tokyo"\ntrials = 3')
    inspect = ("inspect", orders, "--config", config)
    assert "Asia/Tokyo" in coldcast(*inspect).stdout
    assert "Europe/Paris" in coldcast(*inspect, COLDCAST_TIME_ZONE="Europe/Paris").stdout
    assert "Asia/Dubai" in coldcast(*inspect, "--time-zone", "Asia/Dubai", COLDCAST_TIME_ZONE="Europe/Paris").stdout


def test_one_file_holds_the_settings_of_every_command_and_none_of_the_simulators(orders, tmp_path):
    (config := tmp_path / "coldcast.toml").write_text(
        'listen = ":1"\nrefresh-seconds = 5\nevery-hours = 2\nevent-dates = "05-20"'
    )
    assert coldcast("inspect", orders, "--config", config).returncode == 0
    config.write_text("weeks = 1")
    assert "do not exist: weeks" in coldcast("backtest", orders, "--out", tmp_path, "--config", config).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--trials", "-1"], "--trials"),
        (["--service-level", "nan"], "--service-level"),
        (["--time-zone", "Mars/Base"], "Mars/Base"),
        (["--country", "Atlantis"], "Atlantis"),
        (["--event-dates", "20 May"], "20 May"),
        (["--balances", "absent.csv"], "absent.csv"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--colour"], "--colour"),
    ],
)
def test_a_mistake_gets_one_sentence(orders, tmp_path, words, cause):
    done = coldcast("replay", orders, "--out", tmp_path / "out", *words)
    assert done.returncode
    [sentence] = done.stderr.splitlines()
    assert cause in sentence


@pytest.mark.parametrize(("words", "server"), [(["tuner"], "Redis"), (["tail", "weeks"], "Kafka")])
def test_a_server_that_does_not_answer_gets_one_sentence(words, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = coldcast(*words, "--kafka", address, "--redis", f"redis://:hunter2@{address}")
    assert done.returncode
    [sentence] = done.stderr.splitlines()
    assert server in sentence
    assert address in sentence
    assert "hunter2" not in sentence


@pytest.mark.parametrize("password", ["ab[hunter2]c", "hunter2/x", "12#hunter2"])
def test_a_password_that_breaks_the_url_is_not_shown(password):
    [sentence] = coldcast("worker", "--redis", f"redis://:{password}@example.invalid").stderr.splitlines()
    assert "percent-encoded" in sentence
    assert "hunter2" not in sentence


def imported_by(*words):
    done = coldcast(*words, python=["-X", "importtime"])
    assert not done.returncode
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_loads_no_heavy_library():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {"torch", "polars", "numpy", "faust"}


def test_inspect_loads_no_torch(tmp_path):
    (orders := tmp_path / "orders.csv").write_text("time,sku,quantity\n2026-03-02,A,1\n")
    imported = imported_by("inspect", str(orders))
    assert "polars" in imported
    assert "torch" not in imported


def test_the_published_schemas_are_those_of_the_code():
    assert {path.name: path.read_text() for path in FOLDER.iterdir()} == schemas()
