"""The LSTM that all sites share: the temporal prior. Each hour it weighs the candidates among a site's features.

It runs on numpy, since importing torch takes longer than most replays. `pretraining.py` trains it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from coldcast.domain.arrays import Array
from coldcast.domain.errors import ColdcastError
from coldcast.imputation.columns import product
from coldcast.imputation.features import CANDIDATES, BaseEstimate

DENSE = 64
UNITS = 24
OUTPUTS = CANDIDATES + 5
SHIPPED = Path(__file__).with_name("network.safetensors")
_FORMAT = {"format": "1"}
_CHUNK = 480  # series whose layers fit in the processor's cache together; a sixth off a step of 40,000

Tensor = TypeVar("Tensor", bound=Any)


@dataclass(frozen=True)
class Output(Generic[Tensor]):
    """The meaning of the outputs, in numpy or in torch. Outputs of zero leave the base estimate as it is."""

    level: Tensor
    log_width: Tensor  # (2, ...); to the interval's upper and lower end
    decay: Tensor  # (2, ...); see `revision.log_kept`; for a reading that turns out higher, and lower
    prior_mean: Tensor  # the next hour's innovation, from which comes the factors' prior mean

    @classmethod
    def of(cls, *, outputs: Tensor, features: Tensor, level: Tensor, scale: Tensor) -> Self:
        shift: Any = sum(outputs[:CANDIDATES] * features[:CANDIDATES])
        return cls(level + 0.25 * scale * shift, outputs[-5:-3], outputs[-3:-1], outputs[-1])


@dataclass(frozen=True, kw_only=True)
class Network:
    """A dense layer, an LSTM on that, and a head on both. Each matrix has its bias as the last column."""

    dense: Array  # (DENSE, FEATURES + 1)
    gates: Array  # (4 * UNITS, DENSE + UNITS + 1); input, forget, cell and output
    head: Array  # (OUTPUTS, DENSE + UNITS + 1)

    def __call__(self, base: BaseEstimate, features: Array, lstm_state: Array) -> Output[Array]:
        """`lstm_state`, (2, UNITS, series), holds the hidden and cell states, and is moved on by an hour."""
        chunks = (slice(start, start + _CHUNK) for start in range(0, features.shape[1], _CHUNK))
        outputs = np.concatenate([self._outputs(features[:, chunk], *lstm_state[..., chunk]) for chunk in chunks], 1)
        return Output.of(outputs=outputs, features=features, level=base.level, scale=base.scale)

    def _outputs(self, features: Array, hidden: Array, cell: Array) -> Array:
        ones = np.ones((1, features.shape[1]), np.float32)
        dense = product(self.dense, np.concatenate([features, ones])).clip(0, np.inf)
        inputs = np.concatenate([dense, hidden, ones])
        gates = product(self.gates, inputs).reshape(4, UNITS, -1)
        gates[2] *= 2  # tanh(x) = 2 sigmoid(2x) - 1, and exp is much the quicker
        input_gate, forget_gate, update, output_gate = _sigmoid(gates)
        cell[:] = forget_gate * cell + input_gate * (2 * update - 1)
        hidden[:] = inputs[DENSE:-1] = output_gate * (2 * _sigmoid(2 * cell) - 1)
        return product(self.head, inputs)

    def save(self, path: Path) -> None:
        save_file({"dense": self.dense, "gates": self.gates, "head": self.head}, path, _FORMAT)

    @classmethod
    @cache
    def load(cls, path: Path = SHIPPED) -> Self:
        with safe_open(path, "numpy") as file:
            if file.metadata() != _FORMAT:
                raise ColdcastError(f"{path} holds an imputer of another format; reinstall coldcast.")
            return cls(dense=file.get_tensor("dense"), gates=file.get_tensor("gates"), head=file.get_tensor("head"))


@np.errstate(over="ignore")
def _sigmoid(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))
