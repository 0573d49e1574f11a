"""How many cases to order, given what each sample path would need and could sell."""

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.planning.paths import PATHS
from coldcast.planning.projection import Projection

_MOST_CASES = 2**50  # doubles count exactly up to here
_WASTE_WEIGHT = 8  # at a service level of 0.95, a sale saved is then worth 2.4 units thrown out


def order(projection: Projection, case_size: Array, service_level: float) -> tuple[Array, Mask]:
    """The quantity to buy, and whether the service level asked for more, which would have risked too much waste."""
    case = case_size[:, None].astype(np.float32)
    asked = np.ceil(np.sort(projection.needed, axis=1)[:, int(service_level * PATHS), None] / case - 1e-4)
    asked = asked.clip(0, _MOST_CASES) + 0.0
    cases = _worthwhile(asked, projection.needed / case, projection.sellable / case, service_level)
    return cases[:, 0] * case_size, (cases < asked)[:, 0]


def _worthwhile(asked: Array, needed: Array, sellable: Array, service_level: float) -> Array:
    """The most cases, up to those asked for, of which the last saves enough sales for the waste that it risks.

    Everything is in cases. `needed` is the demand until the next delivery, and `sellable` that within this one's life.
    """
    low, high = np.zeros(asked.shape), asked.astype(float)
    tried = high
    while len(rows := np.flatnonzero(low < high)):
        case = tried[rows].astype(np.float32)
        saved, spoiled = (each.clip(0, 1).mean(axis=1) for each in (needed[rows] - case + 1, case - sellable[rows]))
        worth = saved * service_level >= spoiled * (1 - service_level) * _WASTE_WEIGHT
        low[rows[worth]], high[rows[~worth]] = tried[rows[worth]], tried[rows[~worth]] - 1
        tried = np.ceil((low + high) / 2)
    return low
