"""CPU time of one hourly step, beside the published LSTM-GL-ReMF looped over SKUs, and how time and memory grow.

Usage: OMP_NUM_THREADS=1 python benchmarks/imputation_speed.py

Each SKU has 4 warehouses, and 15% of readings are missing. Our step is timed over a whole week, so it includes one
refit of every SKU, the intervals and the revisions. The published step has none of these: its weights are frozen.
"""

import copy
import resource
import time
from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit

from coldcast.imputation.factorisation.refits import REFIT_HOURS
from coldcast.imputation.online import Imputer
from coldcast.research.peers import remf

SITES, WARM_HOURS = 4, 24
rng = np.random.default_rng(0)


def readings(hours: int, series: int) -> np.ndarray:
    level = 200 + rng.normal(size=(hours, series)).cumsum(0)
    return np.where(rng.random(level.shape) < 0.15, np.nan, level)


def milliseconds(step: Callable[[int], object], hours: range) -> float:
    start = time.process_time()
    for hour in hours:
        step(hour)
    return 1000 * (time.process_time() - start) / len(hours)


def ours(skus: int) -> tuple[float, int]:
    """The time of a step, and the bytes of state."""
    imputer, stock = Imputer(), readings(WARM_HOURS + REFIT_HOURS, skus * SITES)
    imputer.track(warehouses=list("abcd") * skus, skus=[str(each // SITES) for each in range(skus * SITES)])
    flow = np.ones(skus * SITES)

    def step(hour: int) -> None:
        imputer.step(hour=hour, hour_of_week=hour % 168, reading=stock[hour], ordered=flow, received=0 * flow)

    milliseconds(step, range(WARM_HOURS))
    return milliseconds(step, range(WARM_HOURS, len(stock))), sum(each.nbytes for each in imputer.state().values())


class NumpyPrior:
    """The published model's LSTM without torch, whose overhead on so small a network is most of its time."""

    def __init__(self, prior: torch.nn.Module) -> None:
        inputs, hidden, *biases, head, self.offset = (each.detach().numpy() for each in prior.parameters())
        self.inputs, self.hidden, self.bias, self.head = inputs.T, hidden.T, sum(biases), head.T

    def forecast(self, before: np.ndarray) -> np.ndarray:
        hidden = cell = np.zeros(len(self.head))
        for fed in before[0] @ self.inputs + self.bias:
            gates = (fed + hidden @ self.hidden).reshape(4, -1)
            write, keep, _, show = expit(gates)
            cell = keep * cell + write * np.tanh(gates[2])
            hidden = show * np.tanh(cell)
        return (hidden @ self.head + self.offset)[None]


def published(skus: int, *, in_numpy: bool) -> float:
    fitted = remf.fit(readings(100, SITES), laplacian=np.zeros((SITES, SITES)), strength=100, rank=2, sweeps=3)
    if in_numpy:
        fitted.prior = NumpyPrior(fitted.prior)
    models, stock = [copy.deepcopy(fitted) for _ in range(skus)], readings(12, skus * SITES).reshape(12, skus, SITES)

    def step(hour: int) -> None:
        for model, reading in zip(models, stock[hour], strict=True):
            model.step(reading, 400)

    step(0)
    return milliseconds(step, range(1, len(stock)))


def main() -> None:
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # its set-up costs more than so small an LSTM does
    ours(1)  # the first refit loads scipy
    print("| SKUs | Step, ms | Published in torch, ms | Published in numpy, ms | State, MB | Peak memory, MB |")
    print("|---" * 6 + "|")
    for skus in (5, 100, 1000, 10_000):
        (step, state), peak = ours(skus), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        peers = (published(skus, in_numpy=each) for each in (False, True))
        beside = (
            " | ".join(f"{peer:.1f} ({peer / step:.1f}x)" for peer in peers) if skus <= 1000 else "not run | not run"
        )
        print(f"| {skus:,} | {step:.1f} | {beside} | {state / 1e6:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
