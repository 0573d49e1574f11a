"""`backtest` and `study forecast`, as a user runs them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from benchmarks.forecast import train_plainly
from coldcast.api.history import Site, backtest
from coldcast.cli.main import build
from coldcast.domain.errors import ColdcastError
from coldcast.models.network import BiLSTM
from coldcast.research.forecast.protocols import protocols, smoothers
from coldcast.research.forecast.training import train
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import Scenario
from tests.models.histories import weekly
from tests.tuning.learnable import learnable_totals

pytestmark = pytest.mark.slow

FIRST = date(2024, 1, 1)


def run(folder, command, totals, *options):
    folder.mkdir(exist_ok=True)
    rows = [
        (FIRST + timedelta(weeks=week), f"sku-{row}", float(total)) for (row, week), total in np.ndenumerate(totals)
    ]
    pl.DataFrame(rows, ["time", "sku", "quantity"], orient="row").write_csv(folder / "orders.csv")
    arguments = [*command.split(), folder / "orders.csv", "--out", folder, *options]
    result = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def table(folder, name):
    return pl.read_csv(folder / f"{name}.csv", try_parse_dates=True)


def test_a_backtest_scores_simple_rules_as_worked_by_hand(tmp_path):
    output = run(tmp_path, "backtest", [[10, 20, 30, 40, 50, 60]], "--weeks", 2)
    assert table(tmp_path, "forecasts")["origin"].unique().sort().to_list() == [date(2024, 1, 22), date(2024, 1, 29)]
    scores = dict(table(tmp_path, "scores").filter(pl.col("horizon").is_null()).select("method", "mae").iter_rows())
    assert scores["same as last week"] == pytest.approx((10 + 20 + 10) / 3)
    assert scores["four-week mean"] == pytest.approx((25 + 35 + 25) / 3)
    assert all(title in output for title in ("WAPE", "bias", "quantile loss", "coverage", "RMSE", "MAE", "R²", "RPD"))


def test_a_tuned_backtest_never_sees_later_weeks(tmp_path):
    totals = learnable_totals(weeks=64)
    assert "Promoted" in run(tmp_path / "a", "backtest", totals, "--weeks", 4, "--trials", 4)
    totals[:, -3:] *= 3
    run(tmp_path / "b", "backtest", totals, "--weeks", 4, "--trials", 4)
    before, after = (table(tmp_path / name, "forecasts").sort("origin", "sku", "horizon") for name in "ab")
    assert before.head(len(before) // 2).equals(after.head(len(after) // 2))
    assert not before.equals(after)


def test_a_backtest_longer_than_the_orders_is_refused(tmp_path):
    with pytest.raises(ColdcastError, match="--weeks 4 or fewer"):
        run(tmp_path, "backtest", [[1, 2, 3, 4, 5]])


def test_the_study_compares_four_networks_under_both_protocols(tmp_path):
    output = run(tmp_path, "study forecast", learnable_totals(2, 25), "--sku", "sku-1", "--trials", 1)
    assert "sku-1 at main: 24 weeks" in output
    tested = table(tmp_path, "networks").filter(weeks="test")
    assert tested["method"].to_list() == ["LSTM", "BiLSTM", "BO-LSTM", "BO-BiLSTM"] * 2
    assert tested["protocol"].to_list() == ["paper (leaky)"] * 4 + ["causal"] * 4
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["forecasts", "search", "smoothers"]


@pytest.mark.parametrize(("options", "message"), [((), "needs 20 complete weeks"), (("--sku", "x"), "No order has")])
def test_the_study_refuses_a_short_or_absent_series(tmp_path, options, message):
    with pytest.raises(ColdcastError, match=message):
        run(tmp_path, "study forecast", [[5] * 10], *options)


def test_only_the_papers_protocol_sees_a_week_before_forecasting_it():
    totals = np.random.default_rng(0).uniform(10, 20, 30)
    changed = np.where(np.arange(30) >= 26, 99, totals)
    pairs = zip(protocols(weekly(totals)), protocols(weekly(changed)), strict=True)
    assert [np.array_equal(one.scaled(20)[0][:26], other.scaled(20)[0][:26]) for one, other in pairs] == [False, True]


def test_smoothers_that_fit_lines_keep_a_line_and_the_others_lag():
    line = np.arange(1.0, 41)
    lags = [(line - smoothed)[-1] for smoothed in smoothers(line).values()]
    assert lags == pytest.approx([2, 0.7 / 0.3, 0, 0, 0], abs=1e-4)


@pytest.mark.parametrize("both_ways", [False, True])
def test_the_studys_training_is_pytorchs(both_ways):
    random = np.random.default_rng(0)
    problem = random.random((20, 5)), random.random(15), {"learning_rate": 0.02, "l2": 1e-3}
    ours, plain = (each(BiLSTM(5, 12, 1, seed=0, both_ways=both_ways), *problem, 60) for each in (train, train_plainly))
    np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_a_backtest_with_balances_scores_demand_and_not_what_was_sold(tmp_path):
    (world := simulate(Scenario(weeks=8, sku_count=2, warehouse_count=2, tightness=1))).write(tmp_path)
    arguments = ["backtest", tmp_path / "orders.csv", "--balances", tmp_path / "balances.csv", "--weeks", 1]
    arguments += ["--time-zone", "Asia/Shanghai", "--out", tmp_path / "out"]
    output = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False).output
    assert "plus the estimated loss to stock-outs" in output
    forecast = table(tmp_path / "out", "forecasts").filter(horizon=1)["mean"].sum()
    scored = forecast / (
        1 + table(tmp_path / "out", "scores").filter(method="coldcast, mean", horizon=1)["bias"].item()
    )
    assert world.sold[:, -1].sum() < 0.85 * world.demand[:, -1].sum()
    assert scored == pytest.approx(world.demand[:, -1].sum(), rel=0.08)


def test_a_backtest_gives_two_weeks_of_days_from_every_day_and_as_many_weeks_as_asked(tmp_path):
    def backtested(quantities):
        orders = pl.DataFrame({"time": pl.date_range(FIRST, FIRST + timedelta(days=43), eager=True), "sku": "A"})
        return backtest(orders.with_columns(quantity=pl.Series(quantities)), weeks=1, site=Site(horizon_weeks=13))

    before, after = backtested([10] * 44), backtested([10] * 40 + [20] * 4)
    assert before.forecasts["horizon"].to_list() == list(range(1, 14))
    assert before.days["origin"].value_counts().sort("origin").rows() == [
        (FIRST + timedelta(days=day), 14) for day in range(34, 44)
    ]
    assert (before.days["day"] - before.days["origin"]).dt.total_days().to_list() == before.days["horizon"].to_list()
    assert (before.days["mean"] != after.days["mean"]).to_list() == [False] * 6 * 14 + [True] * 4 * 14
