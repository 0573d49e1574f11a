"""A trained model: it forecasts, and goes to and from bytes."""

import json
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Self

import msgspec
import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from coldcast.domain.arrays import Array
from coldcast.domain.errors import ColdcastError
from coldcast.models.features import Features, features
from coldcast.models.history import Forecast, History
from coldcast.models.metadata import Metadata
from coldcast.models.network import Adapter, Starter, ordered
from coldcast.models.spec import FORMAT_1, WEEKLY, Spec

FORMAT = 2  # changes with the meaning of any weight. Format 1 had no spec
MAX_BYTES = 3_000_000
_MAX_HIDDEN = 256  # of an adapter, so that no stored shape can ask for all the memory
_BATCH = 256  # series; their arrays stay in the processor's cache


class _Header(msgspec.Struct):
    format: int
    digest: str
    metadata: Metadata = msgspec.field(name="about")
    spec: Spec = FORMAT_1


class Forecaster:
    """The starter network and, once tuned, an adapter on top. It never changes, so threads may share it."""

    def __init__(self, network: Starter, adapter: Adapter | None = None, metadata: Metadata | None = None) -> None:
        self.network, self.adapter, self.metadata = network, adapter, metadata or Metadata()
        self.spec, self._weights = network.spec, _joined(network, adapter).state_dict()
        # A model that format 1 can hold keeps the name that it had there.
        spec = b"" if self.spec == FORMAT_1 else msgspec.json.encode(self.spec)
        self._digest = sha256(safetensors.torch.save(self._weights) + spec).hexdigest()
        self.name = f"{'tuned' if adapter else 'starter'}-{self._digest[:12]}"

    @staticmethod
    @cache
    def starter() -> "Forecaster":
        return Forecaster.from_bytes(files("coldcast.models").joinpath("starter.safetensors").read_bytes())

    def forecast(self, history: History) -> Forecast:
        series, levels = len(history.sku), self.spec.all_levels
        quantiles, peak = np.empty((series, self.spec.horizons, len(levels))), np.empty(series)
        for rows in history.batches(_BATCH):
            inputs = features(history.select(rows), self.spec)
            quantiles[rows], peak[rows] = self.quantiles(inputs), inputs.peak
        published = quantiles[..., self.spec.published]
        # The far tail is the least sure part, and must not carry the mean beyond anything yet seen.
        ceiling = np.maximum(2 * peak[:, None, None], 1.5 * published[..., -1:])
        # The mean is the area under the quantile function, by the trapezium rule with flat ends.
        widths = np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])
        return Forecast(mean=np.minimum(quantiles, ceiling) @ widths, quantiles=published)

    @torch.no_grad()
    def quantiles(self, inputs: Features) -> Array:
        """Demand, (series, horizons, all levels)."""
        outputs, states = self.read(inputs)
        if self.adapter:
            outputs += self.adapter(states)
        return inputs.scale.demand(ordered(outputs, self.spec).numpy())

    @torch.no_grad()
    def read(self, inputs: Features) -> tuple[Tensor, Tensor]:
        """The starter network's outputs and states."""
        arrays = inputs.steps, inputs.static_in_any_unit(self.spec)
        batches = (torch.split(torch.from_numpy(each), _BATCH) for each in arrays)
        outputs, states = zip(*map(self.network, *batches), strict=True)
        return torch.cat(outputs), torch.cat(states)

    def to_bytes(self) -> bytes:
        header = msgspec.json.encode(_Header(FORMAT, self._digest, self.metadata, self.spec)).decode()
        return safetensors.torch.save(self._weights, {"coldcast": header})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if len(data) > MAX_BYTES:
            raise ColdcastError(f"The model is larger than the limit of {MAX_BYTES:,} bytes.")
        try:
            weights = safetensors.torch.load(data)
            # safetensors reads metadata only from a file; in bytes, it follows its own length.
            metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
            if (found := json.loads(metadata["coldcast"])["format"]) not in (1, FORMAT):
                raise ColdcastError(f"The model has format {found}, and this coldcast reads formats 1 to {FORMAT}.")
            header = msgspec.json.decode(metadata["coldcast"], type=_Header)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ColdcastError("The model is corrupt, or was not written by coldcast.") from error
        spec = header.spec
        if unknown := sorted({*spec.channels} - {*WEEKLY.channels} | {*spec.static} - {*WEEKLY.static}):
            raise ColdcastError(f"The model reads features that this coldcast does not have: {', '.join(unknown)}.")
        # Weights that are finite but vast would still overflow in use.
        if not all(each.dtype == torch.float32 and (each.abs() < 1e4).all() for each in weights.values()):
            raise ColdcastError("The model has weights that are not finite numbers of a usable size.")
        try:
            head = weights.get("adapter.head.weight")
            with torch.random.fork_rng(devices=()):  # the caller's random numbers stay as they were
                network = Starter(spec)
                adapter = None if head is None else Adapter(min(head.shape[1] // 2, _MAX_HIDDEN), spec=spec)
            _joined(network, adapter).load_state_dict(weights, assign=True)
        except (IndexError, RuntimeError, ValueError) as error:
            raise ColdcastError("The model's weights do not fit this coldcast's network.") from error
        model = cls(network, adapter, header.metadata)
        if model._digest != header.digest:
            raise ColdcastError("The model is corrupt: it does not match its digest.")
        return model


def _joined(network: Starter, adapter: Adapter | None) -> nn.Module:
    return nn.ModuleDict({"starter": network} | ({"adapter": adapter} if adapter else {}))
