import subprocess
import sys
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

from coldcast.api.history import ColdcastError, Site, Tuning, backtest, replay

QUICK = {"site": Site("Asia/Shanghai"), "tuning": Tuning(trials=0)}
TIMES = [datetime(2026, 1, 5, 23, 30) + timedelta(days=day) for day in range(56)]
ORDERS = {"time": TIMES, "sku": ["007"] * 56, "quantity": [1.234] * 56}


@pytest.fixture(params=["polars", "lazy", "pandas", "pandas with a time index", "dicts", "path", "paths"])
def orders(request, tmp_path):
    frame = pl.DataFrame(ORDERS)
    frame.write_csv(tmp_path / "all.csv")
    for name, half in zip("ab", frame.iter_slices(28), strict=True):
        half.write_parquet(tmp_path / f"{name}.parquet")
    return {
        "polars": frame,
        "lazy": frame.lazy(),
        "pandas": pd.DataFrame(ORDERS),
        "pandas with a time index": pd.DataFrame(ORDERS).set_index("time").tz_localize("Asia/Shanghai"),
        "dicts": pd.DataFrame(ORDERS).to_dict("records"),
        "path": str(tmp_path / "all.csv"),
        "paths": [tmp_path / "a.parquet", tmp_path / "b.parquet"],
    }[request.param]


def test_replay_takes_paths_and_frames_alike(orders):
    result = replay(orders, **QUICK)
    assert result.weeks.select("sku", "sold", "complete").rows() == [("007", 8.638, True)] * 8
    assert result.forecasts["week"][0] == date(2026, 3, 2)
    assert result.forecasts["q50"][0] == pytest.approx(8.638, rel=0.1)
    assert result.outlook["sku"].to_list() == ["007"]


def test_balances_alone_are_filled_and_a_bad_row_names_its_table():
    times = [datetime(2026, 3, 3, hour) for hour in (8, 10, 11)]
    result = replay(balances=pl.DataFrame({"time": times, "sku": "A", "quantity": ["5", "5", "many"]}), **QUICK)
    assert result.balances.filter(source="imputed")["time"].item() == datetime(
        2026, 3, 3, 9, tzinfo=ZoneInfo("Asia/Shanghai")
    )
    assert result.rejected["source"].to_list() == ["balances"]
    assert result.forecasts.is_empty()


def test_backtest_scores_the_simple_rules_too():
    by_week = [7, 21, 28, 14, 56, 70, 42, 98]  # sold on each day; the origins are the weeks of 56, 70 and 42
    result = backtest(pl.DataFrame(ORDERS | {"quantity": [by_week[day // 7] for day in range(56)]}), weeks=3, **QUICK)
    assert result.forecasts["origin"].n_unique() == 3
    wape = {(row["method"], row["horizon"]): row["wape"] for row in result.scores.iter_rows(named=True)}
    assert wape["same as last week", 1] == pytest.approx((14 + 28 + 56) / (70 + 42 + 98))
    assert wape["same as last week", 2] == pytest.approx((14 + 28) / (42 + 98))
    assert wape["four-week mean", 1] == pytest.approx((70 - 119 / 4 + 42 - 168 / 4 + 98 - 182 / 4) / (70 + 42 + 98))


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"sku": "category"}),
        lambda frame: frame.set_index("sku"),
        lambda frame: frame.to_dict("records"),
    ],
)
def test_codes_and_numbers_may_be_of_mixed_types(shape):
    mixed = {"time": TIMES[0], "sku": [420, "A7", 420.0, "0420", None], "quantity": [1, "2", 3.5, 4, 5]}
    result = replay(shape(pd.DataFrame(mixed)), **QUICK)
    assert result.weeks.select("sku", "sold").rows() == [("0420", 4), ("420", 4.5), ("A7", 2)]
    assert result.rejected["reason"].item() == "sku is missing"


@pytest.mark.parametrize(
    "table",
    [
        7,
        ORDERS,
        [(TIMES[0], "A", 1)],
        pd.DataFrame([[1, 2]], columns=["sku", "sku"]),
        pl.DataFrame({"sku": [object()]}),
        pl.LazyFrame(ORDERS).select("gone"),
    ],
    ids=range(6),
)
def test_a_table_that_cannot_be_read_is_named(table):
    with pytest.raises(ColdcastError, match="The orders cannot be read"):
        replay(table)


def test_mistakes_raise():
    with pytest.raises(ColdcastError, match=r"^orders.*quantity"):
        replay(pl.DataFrame(ORDERS).drop("quantity"))
    with pytest.raises(ColdcastError, match="no order and no balance"):
        replay(receipts=pl.DataFrame(ORDERS))
    with pytest.raises(TypeError, match="time_zone"):
        replay(pl.DataFrame(ORDERS), time_zone="UTC")


def test_the_subscriber_loads_neither_torch_nor_faust():
    code = "import sys, coldcast.api.subscriber; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kafka" in loaded
    assert not {"torch", "faust"} & set(loaded)
