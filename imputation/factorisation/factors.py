"""Factor analysis, across the warehouses of one SKU, of what the ledger and the seasonal profile leave unexplained.

A site's innovation is u = w.x + e, with factors x ~ N(q, I) and noise of variance 1 - |w|^2. The loadings W are fitted
by EM under the graph penalty of Yang, Peng and Lin (2021): strength * (|W|^2 + GRAPH_WEIGHT tr(W' L W)).
"""

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.imputation.columns import Groups
from coldcast.imputation.factorisation.graph import laplacian
from coldcast.imputation.factorisation.lcurve import LCurve

MAX_RANK = 8
GRAPH_WEIGHT = 0.5
_STRENGTHS = np.geomspace(2, 500, 5)  # in hours of evidence
_SWEEPS = 6
_LEAST_NOISE = 0.1  # no site is taken for an exact copy of the others
_CLEARLY_BETTER = 0.995  # the share of the corner's error that another strength must beat


def fit(*, innovation: Array, measured: Mask, coordinates: Array) -> Array:
    """From (SKUs, sites, hours) and (SKUs, sites, 2) to the loadings, (SKUs, sites, rank).

    The strength is the L-curve's corner, unless another point of the curve fills re-hidden readings clearly better.
    """
    rehidden = np.arange(innovation.shape[-1]) // 8 % 4 == 0  # runs of 8 hours, which move round the day
    whole, hours = _correlation(innovation, measured)
    kept, kept_hours = _correlation(innovation, measured & ~rehidden)
    checked, _ = _correlation(innovation, measured & rehidden)
    graph = laplacian(coordinates=coordinates, correlation=whole)
    penalty = np.eye(graph.shape[-1]) + GRAPH_WEIGHT * graph
    start = _principal(kept)

    tried = _em(kept, start, penalty, _STRENGTHS[:, None] / kept_hours)
    curve = LCurve(
        strength=_STRENGTHS,
        misfit=np.linalg.norm((kept - tried @ tried.mT) * (1 - np.eye(graph.shape[-1])), axis=(-2, -1)),
        penalty=np.sqrt((tried * (penalty @ tried)).sum((-2, -1))),
    )
    corner = curve.corner()
    errors = _error_from_others(tried, checked)
    at_corner = _error_from_others(_em(kept, start, penalty, corner / kept_hours), checked)
    strength = np.where(errors.min(0) < _CLEARLY_BETTER * at_corner, _STRENGTHS[errors.round(9).argmin(0)], corner)
    return _em(whole, _principal(whole), penalty, strength / hours)


def condition(w: Array, groups: Groups, *, innovation: Array, prior: Array, fraction: Array) -> tuple[Array, Array]:
    """Each site's innovation as the *other* sites and the LSTM's `prior` imply it, and the variance that this explains.

    `w` is (rank, series). Of a site's innovation, the `fraction` f arose in this hour: 0 for no reading. So it measures
    w.x with precision p = f / (f noise + 1 - f), and x has the posterior N(C (q + sum p w u / sqrt f), C), where
    C = (I + sum p w w')^-1.
    """
    if not (rank := len(w)):
        return np.zeros_like(innovation), np.zeros_like(innovation)
    w = w.astype(float)
    communality = np.square(w).sum(0)
    noise = np.maximum(1 - communality, _LEAST_NOISE)
    blur = fraction * noise + 1 - fraction
    precision, evidence = fraction / blur, np.sqrt(fraction) * innovation / blur
    outer = ((w * precision)[:, None] * w).reshape(rank**2, -1)
    sums = groups.sums(np.concatenate([outer, w * evidence, w * (prior / noise), [communality / noise]]))
    q = sums[-rank - 1 : -1] / (1 + sums[-1])  # the sites' prior means, projected on the factors
    outer_sums, information = sums[: rank**2].T.reshape(-1, rank, rank), sums[rank**2 : -rank - 1] + q
    gain = (np.linalg.inv(outer_sums + np.eye(rank)).transpose(1, 2, 0).take(groups.of_series, -1) * w).sum(1)  # C w
    mean, variance = (gain * information.take(groups.of_series, -1)).sum(0), (gain * w).sum(0)  # of w.x
    # Leave the site's own reading out again, so that measured hours show the network what missing ones do.
    rest = 1 - variance * precision
    return ((mean - variance * evidence) / rest).astype(np.float32), (communality - variance / rest).astype(np.float32)


def _correlation(innovation: Array, measured: Mask) -> tuple[Array, Array]:
    """Over the hours in which both sites were read, and the mean number of those."""
    values, present = innovation * measured.astype(float), measured.astype(float)
    pairs = present @ present.mT
    moments = values @ values.mT / (pairs + 5)
    size = np.sqrt(np.diagonal(moments, 0, -2, -1) + 0.01)
    itself = np.eye(pairs.shape[-1], dtype=bool)
    correlation = np.where(itself, 1, np.clip(moments / size[..., None] / size[..., None, :], -1, 1))
    return correlation, pairs.mean((-2, -1)) + 1


def _principal(correlation: Array) -> Array:
    rank = min(MAX_RANK, (correlation.shape[-1] + 2) // 3)
    values, vectors = np.linalg.eigh(correlation)
    return np.asarray(vectors[..., -rank:] * np.sqrt(np.maximum(values[..., None, -rank:] - 1, 0)))


def _noise(loadings: Array) -> Array:
    return np.asarray(np.maximum(1 - np.square(loadings).sum(-1, keepdims=True), _LEAST_NOISE))


def _em(correlation: Array, loadings: Array, penalty: Array, strength: Array) -> Array:
    """The penalty couples the sites. Bounding it by a multiple of I leaves one small solve for all of them."""
    strength, identity = strength[..., None, None], np.eye(loadings.shape[-1])
    bound = np.diagonal(penalty, 0, -2, -1).max(-1)[..., None, None]
    for _ in range(_SWEEPS):
        weighted = loadings / _noise(loadings)
        posterior = np.linalg.inv(identity + loadings.mT @ weighted)
        gain = weighted @ posterior
        cross = correlation @ gain
        moment = posterior + gain.mT @ cross + strength * bound * identity
        loadings = (cross + strength * (bound * loadings - penalty @ loadings)) @ np.linalg.inv(moment)
    return loadings


def _error_from_others(loadings: Array, correlation: Array) -> Array:
    """The squared error when each reading is hidden in turn and filled from the other sites."""
    precision = np.linalg.inv(loadings @ loadings.mT + _noise(loadings) * np.eye(loadings.shape[-2]))
    residual = precision / np.diagonal(precision, 0, -2, -1)[..., None]
    return np.asarray((residual @ correlation * residual).sum((-2, -1)))
