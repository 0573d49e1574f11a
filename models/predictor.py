"""One network with its adapter, if it has one: from a history to the distribution of each coming week or day."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from coldcast.domain.arrays import Array
from coldcast.models.adapter import Adapter, adapter_inputs
from coldcast.models.features import Features
from coldcast.models.history import NEAR_WEEKS, Distribution, History
from coldcast.models.network import BiLSTM, Head, Network, mean_of, ordered
from coldcast.models.site_index import SiteIndex
from coldcast.models.training import inputs_of

_BATCH = 256  # series; their arrays stay in the processor's cache


@dataclass(frozen=True)
class Predictor:
    network: Network
    adapter: Adapter | BiLSTM | None = None  # 0.1.0 tuned a second BiLSTM layer
    mean_factor: float = 1

    def predict(self, history: History, site: SiteIndex | None) -> Distribution:
        if not len(history.sku):
            return Distribution.nothing(0, self.network.spec.horizons)
        batches = list(history.batches(_BATCH))
        parts = (history.select(rows) for rows in batches)
        found = [self.distribution(each, inputs_of(each, self.network.spec, site)) for each in parts]
        return Distribution.stack(found).select(np.argsort(np.concatenate(batches)))

    @torch.no_grad()
    def read(self, inputs: Features) -> tuple[Tensor, Tensor]:
        """The pretrained network's outputs and states."""
        arrays = np.ascontiguousarray(inputs.steps), inputs.static_in_any_unit(self.network.spec)
        batches = (torch.split(torch.from_numpy(each), _BATCH) for each in arrays)
        outputs, states = zip(*map(self.network, *batches), strict=True)
        return torch.cat(outputs), torch.cat(states)

    @torch.no_grad()
    def distribution(self, history: History, inputs: Features) -> Distribution:
        spec, head, (outputs, states) = self.network.spec, self.network.head, self.read(inputs)
        if isinstance(self.adapter, Adapter):
            cells = adapter_inputs(states, inputs, history, spec).flatten(0, 1)
            places = self.adapter.places(history.names).repeat_interleave(spec.horizons, dim=0)
            outputs = outputs + self.adapter(cells, places).reshape(outputs.shape)
        elif self.adapter:
            outputs = outputs + self.adapter(states)
        knots = inputs.scale.demand(ordered(outputs, spec).numpy()) * ~inputs.shut[..., None]
        if isinstance(head, Head):
            mean = _within_reason(mean_of(torch.from_numpy(knots), outputs).numpy(), knots, inputs)
            mean *= self.mean_factor
            dependence = head.dependence(states).numpy()
        else:
            mean, dependence = _area(knots, spec.all_levels, inputs), np.zeros((len(knots), 2))
        mean, knots = mean * inputs.season, knots * inputs.season[:, None]
        near = mean.reshape(len(mean), NEAR_WEEKS, 7).sum(axis=2) if spec.daily else mean[:, :NEAR_WEEKS]
        return Distribution(mean=mean, knots=knots, dependence=dependence, whole=inputs.whole, by_days=near)


def _within_reason(mean: Array, knots: Array, inputs: Features) -> Array:
    """The mean may not rest on what is unlikely and was never seen, nor on the return of an item that has stopped."""
    q10, median, q90, top = (knots[..., place] for place in (1, 5, -3, -1))
    ever, lately = np.maximum(1.5 * inputs.peak[:, None], 1.1 * median), np.maximum(q90, 1.5 * inputs.recent[:, None])
    return np.asarray(np.maximum(np.minimum(np.minimum(mean, top), np.minimum(ever, lately + 0.01 * top)), q10))


def _area(knots: Array, levels: Array, inputs: Features) -> Array:
    """The mean of revision 1: the area under the quantile function, by the trapezium rule with flat ends."""
    ceiling = np.maximum(2 * inputs.peak[:, None, None], 1.5 * knots[..., -3:-2])
    return np.asarray(np.minimum(knots, ceiling) @ np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1]))
