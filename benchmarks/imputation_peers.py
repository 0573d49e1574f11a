"""Checks TRMF, BPMF, BTMF and BTRMF against the figures in xinychen/transdim, on its Hangzhou metro tensor.

Usage: python benchmarks/imputation_peers.py hangzhou.mat
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import typer
from scipy.io import loadmat

from coldcast.research.peers.bayesian import bpmf, btmf, btrmf
from coldcast.research.peers.trmf import trmf

LAGS = (1, 2, 108)  # a day has 108 slots
METHODS = {
    "TRMF": (partial(trmf, lags=LAGS), 36.63),
    "BPMF": (bpmf, 41.84),
    "BTMF": (partial(btmf, lags=LAGS), 30.03),
    "BTRMF": (partial(btrmf, lags=LAGS), 33.47),
}


def main(tensor: Path, sweeps: int = 200) -> None:
    """40% of cells are hidden at random, by the published mask. As there, a zero counts as missing."""
    cube = loadmat(tensor)["tensor"].astype(float)
    kept = np.round(np.random.RandomState(1000).rand(*cube.shape) + 0.5 - 0.4) == 1
    truth, kept = (each.reshape(len(cube), -1).T for each in (cube, kept))
    readings, hidden = np.where(kept & (truth > 0), truth, np.nan), ~kept & (truth > 0)
    print("| Method | MAPE % | RMSE | Published RMSE | CPU s |\n|---|---|---|---|---|")
    for name, (method, published) in METHODS.items():
        start = time.process_time()
        error = (method(readings, rank=30, sweeps=sweeps) - truth)[hidden]
        mape, rmse = 100 * np.mean(np.abs(error) / truth[hidden]), np.sqrt(np.mean(error**2))
        print(f"| {name} | {mape:.2f} | {rmse:.2f} | {published} | {time.process_time() - start:.0f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
