import numpy as np
import pytest

from coldcast.research.peers import remf
from coldcast.research.peers.bayesian import bpmf, btmf, btrmf
from coldcast.research.peers.matrix import Autoregression, Gaussians
from coldcast.research.peers.simple import carry_forward, interpolate
from coldcast.research.peers.trmf import trmf
from tests.imputation.shards import rmse

NONE = np.nan
RING = 2 * np.eye(8) - np.roll(np.eye(8), 1, 0) - np.roll(np.eye(8), -1, 0)


@pytest.fixture
def waves():
    """A matrix of rank 3, and its noisy readings with 30% missing."""
    rng, angle = np.random.default_rng(0), np.arange(240) * np.pi / 12
    truth = 200 + 100 * np.column_stack([np.sin(angle), np.cos(angle)]) @ rng.normal(size=(2, 8))
    return truth, np.where(rng.random(truth.shape) < 0.3, NONE, truth + rng.normal(0, 3, truth.shape))


def test_the_simple_rules():
    readings = np.array([[NONE, 1, NONE, 5, NONE]]).T
    np.testing.assert_array_equal(carry_forward(readings)[:, 0], [NONE, 1, 1, 5, 5])
    np.testing.assert_array_equal(interpolate(readings)[:, 0], [NONE, 1, 3, 5, 5])


@pytest.mark.parametrize("method", [trmf, bpmf, btmf, btrmf])
def test_a_low_rank_matrix_is_recovered(method, waves):
    truth, readings = waves
    assert rmse(method(readings, rank=3, sweeps=40), truth, np.isnan(readings)) < 0.2 * truth.std()


@pytest.mark.parametrize("method", [trmf, btmf, btrmf])
def test_a_temporal_prior_fills_hours_with_no_reading_at_all(method, waves):
    truth, readings = waves
    readings[100:103] = NONE
    assert rmse(method(readings, rank=3, sweeps=40), truth, np.s_[100:103]) < 0.2 * truth.std()


def test_the_published_model_fills_in_hindsight_and_live(waves):
    truth, readings = waves
    model = remf.fit(readings[:200], laplacian=RING, strength=30, rank=3, sweeps=30)
    assert rmse(model.factors @ model.loadings.T, truth[:200], np.isnan(readings[:200])) < 0.3 * truth.std()
    live = np.array([model.step(reading, 30) for reading in readings[200:]])
    assert rmse(live, truth[200:], np.isnan(readings[200:])) < 0.3 * truth.std()


def test_updating_hours_by_strides_reaches_the_exact_minimum():
    rng, hours, lags = np.random.default_rng(0), 14, (1, 2, 5)
    prior = Autoregression(lags=lags, weights=rng.normal(0, 0.3, (3, 2, 2)), precision=np.array([[2, 0.5], [0.5, 1]]))
    known = Gaussians(np.tile(np.eye(2), (hours, 1, 1)), rng.normal(size=(hours, 2)))
    factors = np.zeros((hours, 2))
    for _ in range(100):
        prior.update(factors, known, Gaussians.mean)
    equations = np.array([prior.residuals(unit.reshape(hours, 2)).ravel() for unit in np.eye(2 * hours)])
    system = np.eye(2 * hours) + equations @ np.kron(np.eye(hours - 5), prior.precision) @ equations.T
    np.testing.assert_allclose(factors.ravel(), np.linalg.solve(system, known.information.ravel()), atol=1e-6)
