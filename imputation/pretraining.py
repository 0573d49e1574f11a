"""Pretrains the imputer's network on simulated stock: `python -m coldcast.imputation.pretraining OUT`.

The network's estimates enter the history that its cues come from. So each round runs the imputer, with the weights
so far, on freshly simulated stock, records what the network saw, and trains on that.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn

from coldcast.domain.arrays import Array
from coldcast.imputation.cues import CUES, Plain
from coldcast.imputation.network import DENSE, OUTPUTS, UNITS, Network, Verdict
from coldcast.imputation.online import Imputer
from coldcast.imputation.revision import log_kept
from coldcast.imputation.run import run
from coldcast.simulator.pretraining.stock import Stock, simulate_stock

_SPAN_HOURS = 48  # gradients flow this far back
_SPANS = 20
_BATCH = 64
_EPOCHS = 2


class Trainee(nn.Module):
    """`Network` in torch's layers."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Linear(CUES, DENSE)
        self.lstm = nn.LSTM(DENSE, UNITS)
        self.head = nn.Linear(DENSE + UNITS, OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, cues: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`cues` is (hours, series, CUES), and `memory` (2, series, UNITS)."""
        dense = self.dense(cues).relu()
        hidden, after = self.lstm(dense, (memory[:1], memory[1:]))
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
    trainee = Trainee()
    optimiser = torch.optim.AdamW(trainee.parameters(), weight_decay=0.02, fused=True)
    for done in range(rounds):
        cues, facts = _record(trainee.export(), simulate_stock(rng, skus=skus, hours=_SPANS * _SPAN_HOURS))
        # Each span starts from the state in which the span before it last ended, so spans can come in any order.
        memory = torch.zeros(2, len(cues) + 1, UNITS)
        batches = torch.split(torch.cat([torch.randperm(len(cues)) for _ in range(_EPOCHS)]), _BATCH)
        total = 0.0
        for count, batch in enumerate(batches):
            progress = (done + count / len(batches)) / rounds
            optimiser.param_groups[0]["lr"] = 5e-3 * min(50 * progress, 1 - progress)
            shown = cues[batch].transpose(0, 1).contiguous().float()
            outputs, after = trainee(shown, memory[:, batch])
            memory[:, batch + 1] = after * ((batch + 1) % _SPANS > 0)[:, None]
            loss = _loss(outputs.movedim(-1, 0), shown.movedim(-1, 0), facts[batch].permute(2, 1, 0).contiguous())
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(trainee.parameters(), 0.5)
            optimiser.step()
            total += loss.item()
        yield trainee.export(), total / len(batches)


def _record(network: Network, stock: Stock) -> tuple[Tensor, Tensor]:
    """The cues, and the facts that `_loss` names. Both are (series * spans, hours, channels)."""
    shown, plains = [], []

    def watched(plain: Plain, cues: Array, memory: Array) -> Verdict[Array]:
        shown.append(torch.from_numpy(cues).T.contiguous().half())
        plains.append(np.array([plain.level, plain.scale, plain.reach, plain.gap, plain.level - plain.common[0]]))
        return network(plain, cues, memory)

    names = [str(each) for each in range(len(stock.sku))]
    imputer = Imputer(watched)
    imputer.track(warehouses=names, skus=[str(each) for each in stock.sku])
    imputer.place(dict(zip(names, map(tuple, stock.coordinates), strict=True)))
    filled = run(imputer, np.where(stock.dropped, np.nan, stock.level), ordered=stock.ordered, received=stock.received)

    level, scale, reach, gap, alone = np.stack(plains, 1)
    live = ~np.isnan(filled.live)
    weight = live * (0.1 + stock.dropped)
    # Every series counts about alike, whatever its size and however hard it is.
    size = np.sqrt((weight * np.square(stock.level - level.clip(0))).sum(0) / (weight.sum(0) + 1))
    size += 0.05 * np.sqrt(np.square(np.diff(stock.level, axis=0)).mean(0)) + 0.01
    surprise = np.clip((stock.level - alone) / scale, -4, 4)
    facts = [*np.array([stock.level, level, scale, reach]) / size, gap, surprise, live * stock.dropped, weight]
    by_series = torch.tensor(np.array(facts, np.float32)).permute(2, 1, 0)
    return torch.stack(shown, 1).reshape(-1, _SPAN_HOURS, CUES), by_series.reshape(-1, _SPAN_HOURS, len(facts))


def _loss(outputs: Tensor, cues: Tensor, facts: Tensor) -> Tensor:
    """Of the live estimate, the revised one, the interval and the hunch. Tensors are (channels, hours, series)."""
    truth, level, scale, reach, gap, surprise, dropped, weight = facts
    verdict = Verdict.of(outputs=outputs, cues=cues, level=level, scale=scale)
    error = truth - nn.functional.leaky_relu(verdict.level, 0.1)

    hours = len(gap)
    end = torch.where(dropped > 0, hours, torch.arange(hours)[:, None]).flip(0).cummin(0).values.flip(0)
    closed, end = dropped * (end < hours), end.clamp(max=hours - 1)
    kept = log_kept(fade=verdict.fade.clamp(-5, 5), log_growth=(gap / (gap - 1).clamp(min=1)).log()).cumsum(1)
    rise, fall = (kept.gather(1, end.expand(2, -1, -1)) - kept).clamp(max=1).exp()
    miss = error.gather(0, end)
    revised = error - miss * torch.where(miss < 0, fall, rise)

    # Quantiles survive a monotone map, and this one tames the tails.
    beyond = (torch.stack([error, -error]).detach() / reach).asinh() - verdict.log_width.clamp(max=10).exp().asinh()
    pinball = torch.maximum(0.95 * beyond, -0.05 * beyond).sum(0)
    hunch = (verdict.hunch[:-1] - surprise[1:]).square() * ((1 - dropped) * weight)[1:]
    return torch.mean(weight * (_cost(error) + pinball) + 2 * closed * _cost(revised)) + 0.3 * torch.mean(hunch)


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
