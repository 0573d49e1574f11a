"""Examples cut from a history at rolling origins, and the losses that every network here is trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.cleaning import filled
from coldcast.models.day_features import day_features
from coldcast.models.dependence import covariances
from coldcast.models.features import Features, features
from coldcast.models.history import History
from coldcast.models.network import mean_of
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import Spec

_MOST_CLOSED_DAYS = 2  # of a week whose demand still counts as known
_FAR = 6  # widths beyond q99, from where a rare giant pulls the mean no further
_PATHS = 32


@dataclass(frozen=True)
class Examples:
    """Every series that had begun, as it was known when `day` days were over."""

    day: int
    rows: Index
    history: History
    inputs: Features
    actual: Array  # (series, horizons); NaN where closed, and past the history's end

    def targets(self) -> Array:
        """(series, horizons, 3): the actual demand and no demand, both normalised, and the scale's spread."""
        scale, nothing = self.inputs.scale, np.zeros_like(self.actual)
        actual = self.actual / self.inputs.season
        return np.stack([*map(scale.normalise, (actual, nothing)), nothing + scale.spread], 2, dtype=np.float32)


def inputs_of(history: History, spec: Spec, site: SiteIndex | None) -> Features:
    return (day_features if spec.daily else features)(history, spec, site)


def actuals(history: History, *, daily: bool) -> Array:
    """(series, days or weeks); NaN where unknown."""
    if daily:
        return history.daily()
    shut = history.closed[:, : history.weeks].sum(axis=2) > _MOST_CLOSED_DAYS
    return np.where(shut, np.nan, filled(history).demand.clip(0))


def on_sale(history: History, weeks: int) -> Mask:
    """(series,): whether the SKU sold anywhere in the quarter up to then. If none did, all count."""
    sold = (history.demand[:, max(weeks - 13, 0) : weeks] > 0).any(axis=1)
    return np.isin(history.sku, history.sku[sold]) | ~sold.any()


def rolling_origins(
    history: History, days: Iterable[int], spec: Spec, site: SiteIndex | None = None, *, idle: bool = True
) -> Iterator[Examples]:
    """For a weekly spec, `days` are multiples of 7. Without `idle`, SKUs that are not `on_sale` are left out."""
    known = np.pad(actuals(history, daily=spec.daily), ((0, 0), (0, spec.horizons)), constant_values=np.nan)
    for day in days:
        rows = np.flatnonzero(~np.isnan(history.demand[:, day // 7 - 1]) & (idle | on_sale(history, day // 7)))
        if len(rows):
            then, first = history.on(day).select(rows), day if spec.daily else day // 7
            yield Examples(day, rows, then, inputs_of(then, spec, site), known[rows, first : first + spec.horizons])


def linear(normalised: Tensor, targets: Tensor, spec: Spec) -> Tensor:
    """(..., outputs) as demand, in the scale's units. It is negative below no demand."""
    nothing, spread = targets[..., 1:2], targets[..., 2:]
    if spec.daily:
        return normalised.clamp(-12, 12).sinh() - nothing.sinh()
    return ((normalised * spread).clamp(max=8).exp() - (nothing * spread).exp()) / spread


def pinball(quantiles: Tensor, targets: Tensor, spec: Spec) -> Tensor:
    """The quantile loss (...) of normalised quantiles (..., all levels).

    Those below that of no demand all mean 0, so where nothing sold they cost nothing.
    """
    actual, nothing = targets[..., :1], targets[..., 1:2]
    miss = actual - quantiles
    levels = quantiles.new_tensor(spec.all_levels)
    return (miss * torch.where(miss > 0, levels * (actual > nothing), levels - 1)).mean(dim=-1)


def mean_loss(outputs: Tensor, quantiles: Tensor, targets: Tensor, spec: Spec) -> Tensor:
    """The squared error of the mean, in units of the range from q10 to q96, which evens the series out."""
    with torch.no_grad():
        knots, actual = (linear(each, targets, spec).clamp(min=0) for each in (quantiles, targets[..., :1]))
        width = knots[..., -2] - knots[..., 1] + 1
        actual = torch.minimum(actual[..., 0], knots[..., -1] + _FAR * width)
    return ((mean_of(knots, outputs) - actual) / width) ** 2


def sums_loss(dependence: Tensor, quantiles: Tensor, targets: Tensor, spec: Spec) -> Tensor:
    """The CRPS (batch, horizons) of running sums over sample paths, which trains the dependence alone.

    CRPS = E|sum - actual| - E|sum - another path's sum| / 2, here in units of the summed widths.
    """
    with torch.no_grad():
        knots = linear(quantiles, targets, spec).clamp(min=0)
        actual = linear(targets[..., :1], targets, spec).cumsum(dim=1)
        width = (knots[..., -2:-1] - knots[..., 1:2] + 0.5).cumsum(dim=1)
    parts = dependence.new_tensor(covariances(spec.horizons))
    covariance = torch.eye(spec.horizons) + torch.tensordot((2 * dependence).exp(), parts, 1)
    scores = torch.linalg.cholesky(covariance) @ torch.randn(len(knots), spec.horizons, _PATHS)
    scores = scores / covariance.diagonal(dim1=1, dim2=2).sqrt()[..., None]
    edges = scores.new_tensor(ndtri(spec.all_levels))
    below = torch.bucketize(scores.detach(), edges[1:-1])
    share = (scores - edges[below]) / edges.diff()[below]
    sums = torch.lerp(knots.gather(2, below), knots.gather(2, below + 1), share).clamp(min=0).cumsum(dim=1)
    apart = sum((sums - sums.roll(shift, 2)).abs() for shift in (1, 2, 3)) / 6
    crps: Tensor = (((sums - actual).abs() - apart) / width).mean(dim=2)
    return crps
