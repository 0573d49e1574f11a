import numpy as np
import pytest

from coldcast.imputation.columns import Groups
from coldcast.imputation.factorisation import factors
from coldcast.imputation.factorisation.graph import laplacian
from coldcast.imputation.factorisation.lcurve import LCurve


def fitted(loadings, hours=670):
    rng = np.random.default_rng(0)
    innovation = np.outer(loadings, rng.normal(size=hours))
    innovation += np.sqrt(1 - np.square(loadings))[:, None] * rng.normal(size=innovation.shape)
    measured, unplaced = rng.random(innovation.shape) > 0.2, np.full((1, len(loadings), 2), np.nan)
    found = factors.fit(innovation=innovation[None], measured=measured[None], coordinates=unplaced)[0]
    return (found @ found.T)[~np.eye(len(loadings), dtype=bool)]


def test_the_fit_recovers_the_correlations_that_made_the_data():
    loadings = np.array([0.9, 0.8, -0.7, 0.0])
    np.testing.assert_allclose(fitted(loadings), np.outer(loadings, loadings)[~np.eye(4, dtype=bool)], atol=0.12)


def test_unrelated_sites_are_regularised_apart():
    assert np.abs(fitted(np.zeros(30), hours=170)).mean() < 0.02  # the sample correlations average 0.08


def test_sharing_is_gaussian_conditioning_on_the_other_sites():
    rng = np.random.default_rng(0)
    loadings, innovation, fraction = rng.uniform(-0.6, 0.6, (2, 6)), rng.normal(size=6), np.array([1.0, 1, 0, 1, 0, 1])
    groups = Groups(np.zeros(6, int))
    mean, explained = factors.condition(loadings, groups, innovation=innovation, prior=0 * fraction, fraction=fraction)
    covariance = loadings.T @ loadings
    np.fill_diagonal(covariance, 1)
    for site in range(6):
        others = np.flatnonzero(fraction * (np.arange(6) != site))
        weights = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, site])
        assert mean[site] == pytest.approx(weights @ innovation[others], abs=1e-6)
        assert explained[site] == pytest.approx(weights @ covariance[others, site], abs=1e-6)


def test_with_nothing_read_the_factors_follow_the_lstm():
    loadings, none = np.array([[0.8, -0.8]]), np.zeros(2)
    mean, _ = factors.condition(loadings, Groups(none), innovation=none, prior=np.array([1, -1]), fraction=none)
    assert 0.5 < mean[0] == -mean[1] < 1


def test_the_graph_joins_the_nearest_by_distance_or_else_by_correlation():
    towns = np.repeat([0, 1], 3)
    places = np.column_stack([np.full(6, 22.8), [179.9, -179.9, 179.8, 10, 10.1, 10.2]])
    by_town = 3 * np.eye(6) - np.equal.outer(towns, towns)
    alike = np.equal.outer(np.arange(6) % 2, np.arange(6) % 2).astype(float)
    np.testing.assert_array_equal(laplacian(coordinates=places, correlation=alike), by_town)
    places[0] = np.nan
    np.testing.assert_array_equal(laplacian(coordinates=places, correlation=alike), 3 * np.eye(6) - alike)


def test_the_corner_of_a_symmetric_curve_is_its_middle():
    strength, middles = np.geomspace(1e-3, 1e5, 17), np.array([3, 100])
    ratio = strength[:, None] / middles
    np.testing.assert_allclose(
        LCurve(strength=strength, misfit=1 + ratio, penalty=1 + 1 / ratio).corner(), middles, 0.2
    )
