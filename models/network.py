"""The networks. Past and coming weeks are one sequence, so the backward pass carries plans and holidays back."""

import torch
from torch import Tensor, nn

from coldcast.models.spec import WEEKLY, Spec

STATE = 96  # numbers that the starter hands the adapter for each coming week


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


class Starter(nn.Module):
    """The pretrained BiLSTM. Each coming week also looks up the states of the weeks most like it.

    The layers' names are those of the stored weights, so they stay.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, width, hidden = spec, 48, 48
        self.read_step = nn.Linear(len(spec.channels), width)
        self.read_traits = nn.Sequential(nn.Linear(len(spec.static), 64), nn.SiLU(), nn.Linear(64, width))
        self.lstm = nn.LSTM(width, hidden, batch_first=True, bidirectional=True)
        self.query = nn.Linear(2 * hidden, 2 * hidden)
        self.mix = nn.Linear(4 * hidden + len(spec.channels) + len(spec.static), STATE)
        self.refine = nn.Sequential(nn.SiLU(), nn.Linear(STATE, 2 * STATE), nn.SiLU(), nn.Linear(2 * STATE, STATE))
        self.head = nn.Linear(STATE, len(spec.all_levels))

    def forward(self, steps: Tensor, static: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs (batch, horizons, all levels) for `ordered`, and the states (batch, horizons, STATE) behind them."""
        read = nn.functional.silu(self.read_step(steps) + self.read_traits(static)[:, None])
        states, horizons = self.lstm(read)[0].contiguous(), self.spec.horizons
        coming = states[:, -horizons:]
        alike = (self.query(coming) @ states.mT).softmax(dim=2) @ states
        mixed = self.mix(torch.cat([coming, alike, steps[:, -horizons:], static[:, None].expand(-1, horizons, -1)], 2))
        mixed = mixed + self.refine(mixed)
        return self.head(mixed), mixed


class Adapter(BiLSTM):
    """What tuning trains: a second BiLSTM layer that reads the starter's states and corrects its outputs."""

    def __init__(self, hidden: int, seed: int = 0, spec: Spec = WEEKLY) -> None:
        super().__init__(STATE, hidden, len(spec.all_levels), seed=seed)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)


def ordered(outputs: Tensor, spec: Spec) -> Tensor:
    """Quantiles of the normalised target that cannot cross, from a median and the gaps from each to the next."""
    rising = (0.4 * nn.functional.softplus(outputs[..., 1:])).cumsum(dim=-1)
    rising = nn.functional.pad(rising, (1, 0))
    median = spec.published.start + spec.levels.index(0.5)
    return outputs[..., :1] + rising - rising[..., median, None]
