"""What tuning trains: a small network that corrects a pretrained one by the site's calendar and each series' habits.

Every weight has a first axis of trials, so that one pass trains many settings at once. A stored adapter has one.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from coldcast.domain.arrays import Array, Index
from coldcast.models.features import Features
from coldcast.models.history import History
from coldcast.models.network import STATE
from coldcast.models.spec import Spec

HIDDEN, HABITS = 64, 8  # the most hidden units; numbers learnt for each warehouse, SKU and series
_YEAR_WAVES, _MONTH_WAVES = 12, 6
CALENDAR, SEASONS = 7 + 2 * _MONTH_WAVES + 3, 2 * _YEAR_WAVES  # inputs, in this order
STATIC_RATE = 0.3  # static features learn slowly, since they tell one past week from another
_LEVEL_DAYS = 10  # how far back the level that a forecast starts from is centred
_GATE = 0.3  # as in the network's own head


def adapter_inputs(states: Tensor, features: Features, history: History, spec: Spec) -> Tensor:
    """(series, horizons, inputs): the channels, the static features, the network's states and the dates."""
    channels, static = torch.from_numpy(features.steps[:, -spec.horizons :]), torch.from_numpy(features.static)
    parts = (
        channels,
        static[:, None],
        nn.functional.layer_norm(states, (STATE,)),
        torch.from_numpy(_dates(history, spec)),
    )
    return torch.cat([each.expand(*states.shape[:2], -1) for each in parts], 2)


def _dates(history: History, spec: Spec) -> Array:
    """(horizons, CALENDAR + SEASONS): the weekday, waves of the month, the calendar's marks, and waves of the year.

    The last are given as the change since the origin, as the level already holds the season until then.
    """
    length = 1 if spec.daily else 7
    days = history.day + np.arange(spec.horizons * length)
    date = np.datetime64(history.first_week) + days

    def waves(dates: np.ndarray, period: str, count: int) -> Array:
        start = dates.astype(f"datetime64[{period}]")
        share = (dates - start) / ((start + 1).astype(dates.dtype) - start)
        angles = 2 * np.pi * share[:, None] * np.arange(1, count + 1)
        return np.hstack([np.sin(angles), np.cos(angles)])

    then = waves(date[0] - np.arange(1, 2 * _LEVEL_DAYS), "Y", _YEAR_WAVES).mean(axis=0)
    marks = history.calendar.reshape(-1, 3)[days]
    columns = np.hstack(
        [np.eye(7)[days % 7], waves(date, "M", _MONTH_WAVES), marks, waves(date, "Y", _YEAR_WAVES) - then]
    )
    return np.asarray(columns.reshape(spec.horizons, length, -1).mean(axis=1), np.float32)


class Adapter(nn.Module):
    """Gives changes to a network's outputs, which start at 0. Like the network, it may add channels to the median."""

    names: Tensor

    def __init__(self, spec: Spec, names: Tensor, trials: int = 1, seed: int = 0) -> None:
        """`names` are the sorted hashes of the warehouses, SKUs and series that have habits."""
        super().__init__()
        self._channels = len(spec.channels)
        sizes = torch.tensor([self._channels, len(spec.static), STATE, CALENDAR + SEASONS, HABITS])
        inputs, outputs = int(sizes.sum()), self._channels + len(spec.all_levels) + 1
        start = torch.randn(inputs, HIDDEN, generator=torch.Generator().manual_seed(seed)) / STATE**0.5
        # Dates start with no say, so that they count only as far as the search lets them learn.
        start *= torch.tensor([1, STATIC_RATE, 1, 0, 1]).repeat_interleave(sizes)[:, None]
        self.register_buffer("names", names)
        self.habits = nn.Parameter(torch.zeros(trials, 1 + len(names), HABITS))  # the first is for an unknown name
        self.read = nn.Parameter(start.repeat(trials, 1, 1))
        self.bias = nn.Parameter(torch.zeros(trials, 1, HIDDEN))
        self.write = nn.Parameter(torch.zeros(trials, HIDDEN, outputs))
        self.direct = nn.Parameter(torch.zeros(trials, inputs, outputs))

    def places(self, names: Index) -> Tensor:
        """The rows of `habits` for a History's names."""
        known = self.names.cpu().numpy()
        return torch.from_numpy((np.searchsorted(known, names) + 1) * np.isin(names, known))

    def forward(self, inputs: Tensor, places: Tensor, weights: dict[str, Tensor] | None = None) -> Tensor:
        """(cells, ...) each, to (trials, cells, outputs). `weights` stand in for those that they name."""
        own = dict(self.named_parameters()) | (weights or {})
        both = torch.cat([own["read"], 0.2 * own["direct"]], 2)
        sums = inputs @ both[:, :-HABITS] + own["habits"][:, places].sum(dim=2) @ both[:, -HABITS:]
        found = nn.functional.silu(sums[..., :HIDDEN] + own["bias"]) @ own["write"] + sums[..., HIDDEN:]
        gates, median, others = found.tensor_split([self._channels, self._channels + 1], dim=2)
        return torch.cat([median + _GATE * (gates * inputs[:, : self._channels]).sum(dim=2, keepdim=True), others], 2)

    @torch.no_grad()
    def shrunk(self, spec: Spec, share: float) -> Self:
        """The first trial's, on the CPU, with this share of its correction."""
        alone = type(self)(spec, self.names.cpu())
        for name, values in self.named_parameters():
            alone.get_parameter(name).copy_(values[:1] * (share if name in ("write", "direct") else 1))
        return alone
