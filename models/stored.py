"""A model's file: safetensors, with a header that names its features and holds its digest."""

import json
from dataclasses import dataclass
from hashlib import sha256

import msgspec
import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from coldcast.domain.errors import ColdcastError
from coldcast.models.adapter import Adapter
from coldcast.models.metadata import Metadata
from coldcast.models.network import STATE, BiLSTM, network_of
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import DAILY, FORMAT_1, WEEKLY, Spec

FORMAT = 2  # changes with the meaning of any weight. Format 1 had a weekly network alone, and no spec
MAX_BYTES = 4_000_000
_MAX_HIDDEN = 256  # of format 1's adapter, so that no stored shape can ask for all the memory
_WEEKLY, _DAILY = ("starter.", "adapter."), ("daily.", "daily_adapter.")  # before a network's and an adapter's weights
_MEAN = "mean_of_"  # before a network's prefix: its mean_factor
_SITE, _UNKNOWN = "site", -1  # the index's values, and what stands in them for NaN
_Site = tuple[int, float, float]  # the index's first day, breadth and seasonality


class _Header(msgspec.Struct):
    format: int
    digest: str
    metadata: Metadata = msgspec.field(name="about")
    spec: Spec = FORMAT_1
    daily: Spec | None = None
    site: _Site | None = None


@dataclass(frozen=True)
class Parts:
    weekly: Predictor
    daily: Predictor | None
    site: SiteIndex | None

    def weights(self) -> dict[str, Tensor]:
        weights = {_SITE: torch.from_numpy(np.nan_to_num(self.site.values, nan=_UNKNOWN))} if self.site else {}
        for predictor, prefixes in ((self.weekly, _WEEKLY), (self.daily, _DAILY)):
            for module, prefix in (
                zip((predictor.network, predictor.adapter), prefixes, strict=True) if predictor else ()
            ):
                weights |= module.state_dict(prefix=prefix) if module else {}
            if predictor and predictor.mean_factor != 1:
                weights[_MEAN + prefixes[0]] = torch.tensor([predictor.mean_factor])
        return weights

    def described(self) -> tuple[Spec, Spec | None, _Site | None]:
        site = (self.site.first_day, self.site.breadth, self.site.seasonality) if self.site else None
        return self.weekly.network.spec, self.daily.network.spec if self.daily else None, site

    def digest(self) -> str:
        """A model that format 1 can hold keeps the name that it had there."""
        described = b"" if self.described() == (FORMAT_1, None, None) else msgspec.json.encode(self.described())
        return sha256(safetensors.torch.save(self.weights()) + described).hexdigest()


def encode(parts: Parts, metadata: Metadata) -> bytes:
    header = msgspec.json.encode(_Header(FORMAT, parts.digest(), metadata, *parts.described())).decode()
    return safetensors.torch.save(parts.weights(), {"coldcast": header})


def decode(data: bytes) -> tuple[Parts, Metadata]:
    header, weights = _opened(data)
    for spec, offered in ((header.spec, WEEKLY if header.spec.revision > 1 else FORMAT_1), (header.daily, DAILY)):
        if spec and (unknown := {*spec.channels} - {*offered.channels} | {*spec.static} - {*offered.static}):
            names = ", ".join(sorted(unknown))
            raise ColdcastError(f"The model reads features that this coldcast does not have: {names}.")
        if spec and msgspec.structs.replace(spec, channels=offered.channels, static=offered.static) != offered:
            raise ColdcastError("The model is corrupt, or has other horizons or levels than this coldcast gives.")
    # Weights that are finite but vast would still overflow in use.
    numbers = (each for name, each in weights.items() if not name.endswith(".names"))
    if not all(each.dtype == torch.float32 and (each.abs() < 1e4).all() for each in numbers):
        raise ColdcastError("The model has weights that are not finite numbers of a usable size.")
    try:
        with torch.random.fork_rng(devices=()):  # the caller's random numbers stay as they were
            weekly = _predictor(header.spec, weights, _WEEKLY)
            daily = _predictor(header.daily, weights, _DAILY) if header.daily else None
        site = None
        if header.site:
            values = weights[_SITE].numpy().reshape(-1)
            site = SiteIndex(header.site[0], np.where(values == _UNKNOWN, np.nan, values), *header.site[1:])
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ColdcastError("The model's weights do not fit this coldcast's network.") from error
    parts = Parts(weekly, daily, site)
    if parts.digest() != header.digest:
        raise ColdcastError("The model is corrupt: it does not match its digest.")
    return parts, header.metadata


def _opened(data: bytes) -> tuple[_Header, dict[str, Tensor]]:
    if len(data) > MAX_BYTES:
        raise ColdcastError(f"The model is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        weights = safetensors.torch.load(data)
        # safetensors reads metadata only from a file; in bytes, it follows its own length.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        if (found := json.loads(metadata["coldcast"])["format"]) not in (1, FORMAT):
            raise ColdcastError(f"The model has format {found}, and this coldcast reads formats 1 to {FORMAT}.")
        return msgspec.json.decode(metadata["coldcast"], type=_Header), weights
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ColdcastError("The model is corrupt, or was not written by coldcast.") from error


def _predictor(spec: Spec, weights: dict[str, Tensor], prefixes: tuple[str, str]) -> Predictor:
    own, tuned = (
        {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}
        for prefix in prefixes
    )
    network = network_of(spec)
    network.load_state_dict(own, assign=True)
    factor = float(weights.get(_MEAN + prefixes[0], 1))
    if not tuned:
        return Predictor(network, None, factor)
    adapter: Adapter | BiLSTM
    if spec.revision > 1:
        adapter = Adapter(spec, tuned["names"])
    else:
        adapter = BiLSTM(STATE, min(tuned["head.weight"].shape[1] // 2, _MAX_HIDDEN), len(spec.all_levels), seed=0)
    adapter.load_state_dict(tuned, assign=True)
    return Predictor(network, adapter, factor)
