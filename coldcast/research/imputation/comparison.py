"""The imputation paper's comparison on one SKU's own balances: hide some readings, and score each method's fills."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Mask
from coldcast.imputation.factorisation.graph import laplacian
from coldcast.imputation.factorisation.lcurve import LCurve
from coldcast.offline.progress import Progress
from coldcast.research.imputation.sample import Sample
from coldcast.research.peers import remf
from coldcast.research.peers.bayesian import bpmf, btmf, btrmf
from coldcast.research.peers.simple import carry_forward, interpolate
from coldcast.research.peers.trmf import trmf

SHARES = (0.15, 0.35)
LIVE, HINDSIGHT = "live", "in hindsight"
DEFAULT, PUBLISHED = "coldcast", "LSTM-GL-ReMF on levels"
_FILLS = 12
_MAX_RANK = 20
_LEVEL = 100  # the published penalties suit levels of about this size
_ONLINE_HOURS = 6000  # as published, the online strength is the fitted one times this over the hours to fill


@dataclass(frozen=True, kw_only=True)
class Holdout:
    """One share of the readings hidden, and what every method made of that."""

    share: float
    scored: Mask  # (hours, sites); the hidden readings after the training hours
    fills: dict[tuple[str, str], Array]  # by when it is made, and method
    curve: LCurve


def compare(sample: Sample, *, sweeps: int, seed: int, progress: Progress) -> Iterator[Holdout]:
    rng = np.random.default_rng(seed)
    for share in SHARES:
        step = progress(f"Hiding {share:.0%}", 1 + _FILLS)
        hidden = sample.hide(rng, share)
        shown = np.where(hidden, np.nan, sample.readings)
        factorisations = _Factorisations(sample, shown, sweeps, seed)
        step()
        live, revised = sample.imputed(hidden)
        own = {
            (LIVE, DEFAULT): live,
            (LIVE, "carry-forward"): carry_forward(shown),
            (HINDSIGHT, DEFAULT): revised,
            (HINDSIGHT, "linear interpolation"): interpolate(shown),
        }
        fills = {}
        for key, fill in chain(own.items(), factorisations.fills()):
            fills[key] = fill
            step()
        # A site that has gone stale is not filled by coldcast, so it is scored for none.
        scored = hidden & np.isfinite(live)
        scored[: sample.training] = False
        yield Holdout(share=share, scored=scored, fills=fills, curve=factorisations.curve)


def scores(sample: Sample, holdouts: list[Holdout]) -> pl.DataFrame:
    """MAPE leaves out readings of zero."""
    rows = []
    for holdout in holdouts:
        actual = sample.readings[holdout.scored]
        for (made, method), fill in holdout.fills.items():
            error = fill[holdout.scored] - actual
            relative = np.abs(error[actual != 0] / actual[actual != 0])
            rmse, mape = np.sqrt(np.mean(error**2)), relative.mean() if len(relative) else None
            rows.append({"hidden": holdout.share, "made": made, "method": method, "rmse": rmse, "mape": mape})
    return pl.DataFrame(rows, schema_overrides={"mape": pl.Float64})


class _Factorisations:
    """The paper's methods. The graph, the L-curve and the live fits see only the training hours."""

    def __init__(self, sample: Sample, shown: Array, sweeps: int, seed: int) -> None:
        self._unit = np.sqrt(np.nanmean(np.square(shown[: sample.training]))) / _LEVEL or 1.0
        self._shown, self._early = shown / self._unit, shown[: sample.training] / self._unit
        self._effort = {"rank": min(shown.shape[1], _MAX_RANK), "sweeps": sweeps, "seed": seed}
        centred = np.nan_to_num(self._early - np.nanmean(self._early, 0))
        centred /= np.linalg.norm(centred, axis=0) + 1e-9
        self._graph = laplacian(coordinates=sample.coordinates, correlation=centred.T @ centred)
        self.curve = remf.l_curve(self._early, laplacian=self._graph, **self._effort)

    def fills(self) -> Iterator[tuple[tuple[str, str], Array]]:
        strength, later = float(self.curve.corner()), self._shown[len(self._early) :]
        for name, graph in ((PUBLISHED, self._graph), ("LSTM-ReMF", 0 * self._graph)):
            model = remf.fit(self._early, laplacian=graph, strength=strength, **self._effort)
            live = [model.step(reading, strength * _ONLINE_HOURS / len(later)) for reading in later]
            yield (LIVE, name), self._unit * np.vstack([np.full_like(self._early, np.nan), live])
            model = remf.fit(self._shown, laplacian=graph, strength=strength, **self._effort)
            yield (HINDSIGHT, name), self._unit * model.factors @ model.loadings.T
        rank, sweeps, seed = self._effort.values()
        for name, method in {"TRMF": trmf, "BPMF": bpmf, "BTMF": btmf, "BTRMF": btrmf}.items():
            yield (HINDSIGHT, name), self._unit * method(self._shown, rank=rank, sweeps=sweeps, seed=seed)
