"""The LSTM that all sites share: the temporal prior. Each hour it reads a site's cues, and weighs the hints among them.

It runs on numpy, since importing torch takes longer than most replays. `pretraining.py` trains it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from coldcast.domain.arrays import Array
from coldcast.domain.errors import ColdcastError
from coldcast.imputation.columns import product
from coldcast.imputation.cues import HINTS, Plain

DENSE = 64
UNITS = 24
OUTPUTS = HINTS + 5
SHIPPED = Path(__file__).with_name("network.safetensors")
_FORMAT = {"format": "1"}
_CHUNK = 480  # series whose layers fit in the processor's cache together

Tensor = TypeVar("Tensor", bound=Any)


@dataclass(frozen=True)
class Verdict(Generic[Tensor]):
    """The meaning of the outputs, in numpy or in torch. Outputs of zero leave the plain filter as it is."""

    level: Tensor
    log_width: Tensor  # (2, ...); to the interval's upper and lower end
    fade: Tensor  # (2, ...); see `revision.log_kept`; for a reading that turns out higher, and one that turns out lower
    hunch: Tensor  # the next hour's surprise, from which comes the factors' prior mean

    @classmethod
    def of(cls, *, outputs: Tensor, cues: Tensor, level: Tensor, scale: Tensor) -> Self:
        shift: Any = sum(outputs[:HINTS] * cues[:HINTS])
        return cls(level + 0.25 * scale * shift, outputs[-5:-3], outputs[-3:-1], outputs[-1])


@dataclass(frozen=True, kw_only=True)
class Network:
    """A dense layer, an LSTM on that, and a head on both. Each matrix has its bias as the last column."""

    dense: Array  # (DENSE, CUES + 1)
    gates: Array  # (4 * UNITS, DENSE + UNITS + 1); input, forget, cell and output
    head: Array  # (OUTPUTS, DENSE + UNITS + 1)

    def __call__(self, plain: Plain, cues: Array, memory: Array) -> Verdict[Array]:
        """`memory`, (2, UNITS, series), holds the hidden and cell states, and is moved on by an hour."""
        chunks = (slice(start, start + _CHUNK) for start in range(0, cues.shape[1], _CHUNK))
        outputs = np.concatenate([self._outputs(cues[:, chunk], *memory[..., chunk]) for chunk in chunks], 1)
        return Verdict.of(outputs=outputs, cues=cues, level=plain.level, scale=plain.scale)

    def _outputs(self, cues: Array, hidden: Array, cell: Array) -> Array:
        ones = np.ones((1, cues.shape[1]), np.float32)
        dense = product(self.dense, np.concatenate([cues, ones])).clip(0, np.inf)
        inputs = np.concatenate([dense, hidden, ones])
        gates = product(self.gates, inputs).reshape(4, UNITS, -1)
        gates[2] *= 2  # tanh(x) = 2 sigmoid(2x) - 1, and exp is much the quicker
        write, keep, news, show = _sigmoid(gates)
        cell[:] = keep * cell + write * (2 * news - 1)
        hidden[:] = inputs[DENSE:-1] = show * (2 * _sigmoid(2 * cell) - 1)
        return product(self.head, inputs)

    def save(self, path: Path) -> None:
        save_file(vars(self), path, _FORMAT)

    @classmethod
    @cache
    def load(cls, path: Path = SHIPPED) -> Self:
        with safe_open(path, "numpy") as file:
            if file.metadata() != _FORMAT:
                raise ColdcastError(f"{path} holds an imputer of another format; reinstall coldcast.")
        return cls(**load_file(path))


@np.errstate(over="ignore")
def _sigmoid(values: Array) -> Array:
    result = np.exp(-values)
    result += 1
    return np.divide(1, result, out=result)
