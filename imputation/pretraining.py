"""Pretrains the imputer's network on simulated stock: `python -m coldcast.imputation.pretraining OUT`.

The network's estimates enter the history that its features come from. So each round runs the imputer, with the weights
so far, on freshly simulated stock, records what the network saw, and trains on that.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn

from coldcast.domain.arrays import Array
from coldcast.imputation.features import FEATURES, BaseEstimate
from coldcast.imputation.network import DENSE, OUTPUTS, UNITS, Network, Output
from coldcast.imputation.online import Imputer
from coldcast.imputation.revision import log_kept
from coldcast.imputation.run import run
from coldcast.simulator.pretraining.stock import SimulatedStock, simulate_stock

_SPAN_HOURS = 48  # gradients flow this far back
_SPANS = 20
_BATCH = 64
_EPOCHS = 2


class TorchNetwork(nn.Module):
    """`Network` in torch's layers."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Linear(FEATURES, DENSE)
        self.lstm = nn.LSTM(DENSE, UNITS)
        self.head = nn.Linear(DENSE + UNITS, OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor, lstm_state: Tensor) -> tuple[Tensor, Tensor]:
        """`features` is (hours, series, FEATURES), and `lstm_state` (2, series, UNITS)."""
        dense = self.dense(features).relu()
        hidden, after = self.lstm(dense, (lstm_state[:1], lstm_state[1:]))
        return self.head(torch.cat([dense, hidden], -1)), torch.cat(after).detach()

    def export(self) -> Network:
        def join(*parts: Tensor) -> Array:
            return torch.column_stack(parts).detach().numpy()

        input_weight, hidden_weight, input_bias, hidden_bias = self.lstm.parameters()
        return Network(
            dense=join(self.dense.weight, self.dense.bias),
            gates=join(input_weight, hidden_weight, input_bias + hidden_bias),
            head=join(self.head.weight, self.head.bias),
        )


def pretrain(*, rounds: int, skus: int, seed: int) -> Iterator[tuple[Network, float]]:
    """Yields the network and its mean loss after each round."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    module = TorchNetwork()
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0.02, fused=True)
    for done in range(rounds):
        features, targets = _record(module.export(), simulate_stock(rng, skus=skus, hours=_SPANS * _SPAN_HOURS))
        # Each span starts from the state in which the span before it last ended, so spans can come in any order.
        lstm_state = torch.zeros(2, len(features) + 1, UNITS)
        batches = torch.split(torch.cat([torch.randperm(len(features)) for _ in range(_EPOCHS)]), _BATCH)
        total = 0.0
        for count, batch in enumerate(batches):
            progress = (done + count / len(batches)) / rounds
            optimiser.param_groups[0]["lr"] = 5e-3 * min(50 * progress, 1 - progress)
            shown = features[batch].transpose(0, 1).contiguous().float()
            outputs, after = module(shown, lstm_state[:, batch])
            lstm_state[:, batch + 1] = after * ((batch + 1) % _SPANS > 0)[:, None]
            loss = _loss(outputs.movedim(-1, 0), shown.movedim(-1, 0), targets[batch].permute(2, 1, 0).contiguous())
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(module.parameters(), 0.5)
            optimiser.step()
            total += loss.item()
        yield module.export(), total / len(batches)


def _record(network: Network, stock: SimulatedStock) -> tuple[Tensor, Tensor]:
    """The features, and the targets that `_loss` names. Both are (series * spans, hours, channels)."""
    shown, bases = [], []

    def recording(base: BaseEstimate, features: Array, lstm_state: Array) -> Output[Array]:
        shown.append(torch.from_numpy(features).T.contiguous().half())
        bases.append(np.array([base.level, base.scale, base.width_scale, base.gap, base.level - base.common[0]]))
        return network(base, features, lstm_state)

    names = [str(each) for each in range(len(stock.sku))]
    imputer = Imputer(recording)
    imputer.track(warehouses=names, skus=[str(each) for each in stock.sku])
    imputer.place(dict(zip(names, map(tuple, stock.coordinates), strict=True)))
    filled = run(imputer, np.where(stock.dropped, np.nan, stock.level), ordered=stock.ordered, received=stock.received)

    level, scale, width_scale, gap, alone = np.stack(bases, 1)
    active = ~np.isnan(filled.live)
    weight = active * (0.1 + stock.dropped)
    # Every series counts about alike, whatever its size and however hard it is.
    size = np.sqrt((weight * np.square(stock.level - level.clip(0))).sum(0) / (weight.sum(0) + 1))
    size += 0.05 * np.sqrt(np.square(np.diff(stock.level, axis=0)).mean(0)) + 0.01
    innovation = np.clip((stock.level - alone) / scale, -4, 4)
    scaled = np.array([stock.level, level, scale, width_scale]) / size
    targets = [*scaled, gap, innovation, active * stock.dropped, weight]
    by_series = torch.tensor(np.array(targets, np.float32)).permute(2, 1, 0)
    return torch.stack(shown, 1).reshape(-1, _SPAN_HOURS, FEATURES), by_series.reshape(-1, _SPAN_HOURS, len(targets))


def _loss(outputs: Tensor, features: Tensor, targets: Tensor) -> Tensor:
    """Of the live estimate, the revised one, the interval and the prior mean. Tensors are (channels, hours, series)."""
    truth, level, scale, width_scale, gap, innovation, dropped, weight = targets
    output = Output.of(outputs=outputs, features=features, level=level, scale=scale)
    error = truth - nn.functional.leaky_relu(output.level, 0.1)

    hours = len(gap)
    end = torch.where(dropped > 0, hours, torch.arange(hours)[:, None]).flip(0).cummin(0).values.flip(0)
    closed, end = dropped * (end < hours), end.clamp(max=hours - 1)
    kept = log_kept(decay=output.decay.clamp(-5, 5), log_growth=(gap / (gap - 1).clamp(min=1)).log()).cumsum(1)
    rise, fall = (kept.gather(1, end.expand(2, -1, -1)) - kept).clamp(max=1).exp()
    miss = error.gather(0, end)
    revised = error - miss * torch.where(miss < 0, fall, rise)

    # Quantiles survive a monotone map, and this one tames the tails.
    width = output.log_width.clamp(max=10).exp()
    beyond = (torch.stack([error, -error]).detach() / width_scale).asinh() - width.asinh()
    pinball = torch.maximum(0.95 * beyond, -0.05 * beyond).sum(0)
    prior = (output.prior_mean[:-1] - innovation[1:]).square() * ((1 - dropped) * weight)[1:]
    return torch.mean(weight * (_cost(error) + pinball) + 2 * closed * _cost(revised)) + 0.3 * torch.mean(prior)


def _cost(error: Tensor) -> Tensor:
    """Mostly squared. The absolute part keeps stock that seldom moves from being nudged."""
    return 2 * nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=4) + 0.3 * error.abs()


def main(out: Path, rounds: int = 100, skus: int = 300, seed: int = 0) -> None:
    torch.set_num_threads(1)
    out.parent.mkdir(parents=True, exist_ok=True)
    for done, (network, loss) in enumerate(pretrain(rounds=rounds, skus=skus, seed=seed), 1):
        print(f"round {done} of {rounds}: loss {loss:.4f}", flush=True)
        if done == rounds:
            network.save(out)


if __name__ == "__main__":
    typer.run(main)
