import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from coldcast.cli.main import build
from coldcast.domain.errors import ColdcastError


def study(folder, levels, *options):
    hours = pl.datetime_range(pl.datetime(2026, 1, 5), pl.datetime(2026, 2, 5), "1h", eager=True)[: len(levels)]
    table = pl.DataFrame(levels).with_columns(time=hours, sku=pl.lit("A"))
    table.unpivot(index=["time", "sku"], variable_name="warehouse", value_name="quantity").write_csv(folder / "in.csv")
    arguments = ["study", "imputation", str(folder / "in.csv"), "--out", str(folder / "out"), "--sweeps", "3", *options]
    return CliRunner().invoke(build(), arguments, catch_exceptions=False).stdout


def test_every_method_is_scored_on_the_same_hidden_readings(tmp_path):
    printed = study(tmp_path, 500.0 - np.arange(120)[:, None] * [1, 1])
    scores = pl.read_csv(tmp_path / "out" / "scores.csv")
    assert scores.group_by("hidden").len().sort("hidden").rows() == [(0.15, 12), (0.35, 12)]
    assert np.isfinite(scores.select("rmse", "mape").to_numpy()).all()
    assert scores.filter(method="linear interpolation")["rmse"].max() < 1e-9
    assert scores.filter(method="carry-forward")["rmse"].is_between(1, 3).all()
    assert scores.filter(method="coldcast")["rmse"].max() < 0.3
    assert "35% hidden, filled live" in printed
    assert all((tmp_path / "out" / name).read_bytes()[1:4] == b"PNG" for name in ("fills.png", "l-curve.png"))


def test_one_warehouse_that_is_always_empty_can_be_studied(tmp_path):
    study(tmp_path, np.zeros((100, 1)))
    assert pl.read_csv(tmp_path / "out" / "scores.csv")["rmse"].max() < 0.1


@pytest.mark.parametrize(
    ("hours", "options", "said"), [(1, [], "too few"), (50, [], "too few"), (120, ["--sku", "B"], "'B'")]
)
def test_what_cannot_be_studied_is_refused(tmp_path, hours, options, said):
    with pytest.raises(ColdcastError, match=said):
        study(tmp_path, np.ones((hours, 2)), *options)
