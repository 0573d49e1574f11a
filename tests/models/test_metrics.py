import numpy as np
import pytest

from coldcast.models.metrics import point_scores, quantile_scores


def test_point_scores_match_a_worked_example():
    scores = point_scores(actual=np.array([10.0, 20, 30, 40]), forecast=np.array([12.0, 18, 34, 40]))
    expected = {"wape": 0.08, "bias": 0.04, "mse": 6, "rmse": 6**0.5, "mae": 2, "r2": 1 - 6 / 125, "rpd": 5}
    assert scores == pytest.approx(expected)


def test_the_quantile_loss_of_a_point_forecast_is_its_wape():
    scores = quantile_scores(actual=np.array([10.0, 30]), quantiles=np.array([[14.0] * 9, [30.0] * 9]))
    assert scores == pytest.approx({"quantile_loss": 0.1, "coverage": 0.5})


def test_shares_of_no_demand_are_undefined():
    scores = point_scores(actual=np.zeros(3), forecast=np.ones(3))
    assert [name for name, value in scores.items() if np.isnan(value)] == ["wape", "bias", "r2", "rpd"]
