"""The graph that joins each warehouse to its nearest few."""

import numpy as np

from coldcast.domain.arrays import Array

NEIGHBOURS = 2


def laplacian(*, coordinates: Array, correlation: Array) -> Array:
    """L = degree - adjacency, from (..., sites, 2) degrees. If a site has no coordinates, correlation is nearness."""
    latitude, longitude = np.moveaxis(np.radians(coordinates), -1, 0)
    radius = np.cos(latitude)
    points = np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)], -1)
    chord = np.linalg.norm(points[..., None, :] - points[..., None, :, :], axis=-1)
    distance = np.where(np.isnan(chord).any((-2, -1), keepdims=True), -correlation, chord)
    itself = np.eye(distance.shape[-1], dtype=bool)
    order = np.where(itself, np.inf, distance).argsort(-1, kind="stable")
    near = (order.argsort(-1) < NEIGHBOURS) & ~itself
    joined = (near | near.mT).astype(float)
    return np.asarray(joined.sum(-1)[..., None] * itself - joined)
