"""LSTM-GL-ReMF on levels, as published (Yang, Peng and Lin, 2021). With no graph it is LSTM-ReMF.

    J = |Y - X W'|^2 over the readings + strength * (tr(W' L W) + eta |W|^2 + |X - Q|^2 + eta |X|^2)

Q is an LSTM's forecast of the factors from their lags. It is computed for all hours at once, from the last sweep.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from coldcast.domain.arrays import Array
from coldcast.imputation.factorisation.lcurve import LCurve
from coldcast.research.peers.matrix import LAGS, Gaussians, evidence, lagged, random_start

_ETA = 0.2  # as published for the Seattle data
_OLDEST_FIRST = sorted(LAGS, reverse=True)
_FIRST_STRENGTHS = (1.0, 10.0, 100.0, 1e3, 1e4)
_REFINEMENTS = 4


class _Prior(nn.Module):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(rank, rank, batch_first=True), nn.Linear(rank, rank)

    def forward(self, before: Tensor) -> Tensor:
        return self.head.forward(self.lstm(before)[0][:, -1])

    @torch.inference_mode()
    def forecast(self, before: Array) -> Array:
        """From (hours, lags, rank)."""
        return self.forward(torch.from_numpy(before).float()).numpy()


@dataclass(kw_only=True)
class ReMF:
    factors: Array  # (hours, rank)
    loadings: Array  # (sites, rank)
    prior: _Prior
    misfit: float
    penalty: float  # the root of what `strength` multiplies

    def step(self, reading: Array, strength: float) -> Array:
        """Fill one more hour, with the loadings and the LSTM frozen."""
        forecast = self.prior.forecast(self.factors[None, np.negative(_OLDEST_FIRST)])[0]
        read = ~np.isnan(reading)
        seen = self.loadings[read]
        precision = seen.T @ seen + strength * np.eye(len(forecast))
        now = Gaussians(precision, reading[read] @ seen + strength * forecast).mean()
        self.factors = np.vstack([self.factors[1 - max(LAGS) :], now])
        return self.loadings @ now


def fit(readings: Array, *, laplacian: Array, strength: float, rank: int, sweeps: int, seed: int = 0) -> ReMF:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    factors, loadings = random_start(rng, readings, rank)
    prior, identity, first = _Prior(rank), np.eye(rank), max(LAGS)
    optimiser = torch.optim.Adam(prior.parameters(), lr=0.01, fused=True)
    degree, forecast = np.diag(laplacian)[:, None], np.zeros_like(factors)
    for sweep in range(sweeps):
        graph = Gaussians(
            strength * (_ETA + degree[..., None]) * identity, strength * (degree * loadings - laplacian @ loadings)
        )
        loadings = (evidence(readings.T, factors) + graph).mean()
        follows = (np.arange(len(factors)) >= first) & (sweep > 0)
        temporal = Gaussians(strength * (_ETA + follows[:, None, None]) * identity, strength * forecast)
        factors = (evidence(readings, loadings) + temporal).mean()

        before = lagged(factors, _OLDEST_FIRST)
        inputs, targets = torch.from_numpy(before).float(), torch.from_numpy(factors[first:]).float()
        epochs, size = (2, 200) if sweep else (20, 50)
        for _ in range(epochs):
            for batch in torch.split(torch.randperm(len(inputs)), size):
                optimiser.zero_grad()
                torch.autograd.backward(nn.functional.mse_loss(prior(inputs[batch]), targets[batch]))
                optimiser.step()
        forecast[first:] = prior.forecast(before)

    size_of_both = np.square(loadings).sum() + np.square(factors).sum()
    penalty = (
        np.sum(loadings * (laplacian @ loadings)) + np.square(factors - forecast)[first:].sum() + _ETA * size_of_both
    )
    misfit = np.nansum(np.square(readings - factors @ loadings.T))
    return ReMF(factors=factors, loadings=loadings, prior=prior, misfit=np.sqrt(misfit), penalty=np.sqrt(penalty))


def l_curve(readings: Array, *, laplacian: Array, rank: int, sweeps: int, seed: int = 0) -> LCurve:
    """The paper's search: fit at the splines' corner, add that point, and repeat until the corner stays put."""
    norms: dict[float, tuple[float, float]] = {}
    wanted = list(_FIRST_STRENGTHS)
    for _ in range(1 + _REFINEMENTS):
        for strength in wanted:
            model = fit(readings, laplacian=laplacian, strength=strength, rank=rank, sweeps=sweeps, seed=seed)
            norms[strength] = model.misfit, model.penalty
        strengths = sorted(norms)
        misfit, penalty = np.transpose([norms[each] for each in strengths])
        curve = LCurve(strength=np.array(strengths), misfit=misfit, penalty=penalty)
        wanted = [float(curve.corner())]
        if np.abs(np.log(curve.strength / wanted[0])).min() < 0.3:
            break
    return curve
