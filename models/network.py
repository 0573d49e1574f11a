"""The networks. Past and coming weeks are one sequence, so the backward pass carries plans and holidays back."""

import torch
from torch import Tensor, nn

from coldcast.models.dependence import HIGHEST, LOWEST
from coldcast.models.quantile_function import AREA
from coldcast.models.spec import Spec

STATE = 96  # numbers that a network hands its adapter for each coming week or day
CONTEXT_DAYS = 84
_MEAN_REACH = 0.05  # of the range of the knots


class BiLSTM(nn.Module):
    """(batch, steps, inputs) to (batch, steps, outputs). One way only, it is the paper's plain LSTM."""

    def __init__(self, inputs: int, hidden: int, outputs: int, *, seed: int, both_ways: bool = True) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=both_ways)
        self.head = nn.Linear(hidden * (1 + both_ways), outputs)
        # PyTorch's own rule, from a generator that no other thread draws on.
        generator = torch.Generator().manual_seed(seed)
        for weights in self.parameters():
            nn.init.uniform_(weights, -(hidden**-0.5), hidden**-0.5, generator)

    def forward(self, steps: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.lstm(steps)[0])
        return outputs


class Head(nn.Module):
    """From states to the outputs for `ordered`, and last the one for `mean_of`.

    Many channels are forecasts in their own right, such as last year's change. So the median adds the channels up,
    with weights that the state gives.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.outputs = nn.Linear(STATE, len(spec.all_levels) + 1)
        self.gates = nn.Linear(STATE, len(spec.channels))
        self.errors = nn.Sequential(nn.Linear(2 * STATE, 32), nn.SiLU(), nn.Linear(32, 2))
        nn.init.zeros_(self.gates.weight)
        nn.init.zeros_(self.gates.bias)

    def forward(self, states: Tensor, channels: Tensor) -> Tensor:
        states = states.float()
        with torch.autocast("cpu", enabled=False):  # a steady item's forecast needs every digit
            sums = 0.3 * (self.gates(states) * channels).sum(dim=2, keepdim=True)
            outputs = self.outputs(states)
        return torch.cat([outputs[..., :1] + sums, outputs[..., 1:]], 2)

    def dependence(self, states: Tensor) -> Tensor:
        """(batch, 2); see models/dependence.py."""
        share = self.errors(torch.cat([states[:, :2].mean(dim=1), states.mean(dim=1)], 1).float()).sigmoid()
        return torch.lerp(share.new_tensor(LOWEST), share.new_tensor(HIGHEST), share)


class WeeklyNetwork(nn.Module):
    """The pretrained BiLSTM by week. Each coming week also looks up the states of the weeks most like it.

    The layers' names are those of the stored weights, so they stay.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, width = spec, 64 if spec.revision > 1 else 48
        self.read_step = nn.Linear(len(spec.channels), width)
        self.read_traits = nn.Sequential(nn.Linear(len(spec.static), 64), nn.SiLU(), nn.Linear(64, width))
        self.lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.query = nn.Linear(2 * width, 2 * width)
        self.mix = nn.Linear(4 * width + len(spec.channels) + len(spec.static), STATE)
        self.refine = nn.Sequential(nn.SiLU(), nn.Linear(STATE, 2 * STATE), nn.SiLU(), nn.Linear(2 * STATE, STATE))
        self.head = Head(spec) if spec.revision > 1 else nn.Linear(STATE, len(spec.all_levels))

    def forward(self, steps: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs (batch, horizons, outputs), and the states (batch, horizons, STATE) behind them."""
        read = nn.functional.silu(self.read_step(steps) + self.read_traits(static)[:, None])
        states, horizons = self.lstm(read)[0].contiguous(), self.spec.horizons
        coming = states[:, -horizons:]
        alike = (self.query(coming) @ states.mT).softmax(dim=2) @ states
        mixed = self.mix(torch.cat([coming, alike, steps[:, -horizons:], static[:, None].expand(-1, horizons, -1)], 2))
        mixed = mixed + self.refine(mixed)
        return self.head(mixed, steps[:, -horizons:]) if isinstance(self.head, Head) else self.head(mixed), mixed


class DailyNetwork(nn.Module):
    """The pretrained BiLSTM by day. A step is seven days counted from the origin, so a place in it is a weekday.

    Each coming day also looks up the past days most like it.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, channels, width, hidden, day = spec, len(spec.channels), 80, 56, 32
        self.read_static = nn.Sequential(nn.Linear(len(spec.static), 96), nn.SiLU(), nn.Linear(96, width + STATE))
        self.read_step, self.read_day = nn.Linear(7 * channels, width), nn.Linear(channels, day)
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.to_days, self.to_week = nn.Linear(2 * hidden, 7 * day), nn.Linear(4 * hidden, STATE)
        self.query = nn.Linear(day + channels, 2 * day)
        lag = torch.arange(spec.horizons)[:, None] + torch.arange(CONTEXT_DAYS, 0, -1)
        self.lags = nn.Parameter(torch.stack([3.0 * (lag % 7 == 0) - lag / 40, -lag / 20]))  # a bias for each head
        self.mix = nn.Linear(3 * day + channels, STATE)
        self.refine = nn.Sequential(nn.SiLU(), nn.Linear(STATE, 128), nn.SiLU(), nn.Linear(128, STATE))
        self.head = Head(spec)

    def forward(self, days: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        """As WeeklyNetwork's."""
        batch, weeks, coming = len(days), CONTEXT_DAYS // 7, days[:, CONTEXT_DAYS:]
        for_steps, for_days = self.read_static(static)[:, None].tensor_split([-STATE], dim=2)
        steps = self.read_step(days.reshape(batch, days.shape[1] // 7, -1)) + for_steps
        states = self.lstm(nn.functional.silu(steps))[0]
        ahead = states[:, weeks:]
        own = torch.cat([self.to_days(ahead).reshape(batch, self.spec.horizons, -1), coming.to(steps.dtype)], 2)
        past = nn.functional.silu(self.read_day(days[:, :CONTEXT_DAYS]))
        queries = self.query(own).reshape(batch, 2 * self.spec.horizons, -1)
        alike = (queries @ past.mT + self.lags.transpose(0, 1).flatten(0, 1).to(past.dtype)).softmax(dim=2) @ past
        week = self.to_week(torch.cat([ahead, states[:, weeks - 1, None].expand_as(ahead)], 2)) + for_days
        mixed = self.mix(torch.cat([own, alike.reshape(batch, self.spec.horizons, -1)], 2))
        mixed = (mixed.unflatten(1, (-1, 7)) + week[:, :, None]).flatten(1, 2)
        mixed = mixed + self.refine(mixed)
        return self.head(mixed, coming), mixed


Network = WeeklyNetwork | DailyNetwork


def network_of(spec: Spec) -> Network:
    return DailyNetwork(spec) if spec.daily else WeeklyNetwork(spec)


def ordered(outputs: Tensor, spec: Spec) -> Tensor:
    """Quantiles of the normalised target that cannot cross, from a median and the gaps from each to the next."""
    rising = (0.4 * nn.functional.softplus(outputs[..., 1 : len(spec.all_levels)])).cumsum(dim=-1)
    rising = nn.functional.pad(rising, (1, 0))
    median = spec.published.start + spec.levels.index(0.5)
    return outputs[..., :1] + rising - rising[..., median, None]


def mean_of(knots: Tensor, outputs: Tensor) -> Tensor:
    """mean = area + reach * (q99 - q3) * tanh(the last output), for knots in units of demand.

    What lies between the knots and beyond them is learnt. A mean with an output of its own, free of the quantiles,
    strays far from them on a history unlike the simulator's.
    """
    knots = knots.detach().clamp(min=0)
    return knots @ knots.new_tensor(AREA) + _MEAN_REACH * (knots[..., -1] - knots[..., 0]) * outputs[..., -1].tanh()
