"""How much to order: the fewest cases that reach the service level, less any that would waste more than they sell.

The last case of an order saves sales only on the paths where it is opened before the following delivery. It stays if

    E[sold of it, where it is opened in time] >= waste cost * E[spoilt of it]

The waste cost is what a unit thrown out costs, in lost sales: cost / (price - cost), as in the newsvendor problem.
"""

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.planning.projection import TRACE, Projection
from coldcast.planning.ratio import ratio
from coldcast.planning.settings import Buying

_MOST_CASES = 2**50  # doubles count exactly up to here


def waste_cost(*, cost: Array, price: Array, service_level: Array) -> Array:
    """With no margin to go by, waste weighs as much as a lost sale at the usual service level, and less at a higher."""
    margin = price - cost
    return np.where(margin > 0, ratio(cost, margin), _odds(Buying.service_level) / _odds(service_level))


def _odds(chance: Array | float) -> Array | float:
    return chance / (1 - chance)


def quantile(paths: Array, level: Array) -> Array:
    """(rows,); the least quantity that is enough on this share of each row's paths."""
    rank = np.minimum(np.ceil(level * paths.shape[1]).astype(int), paths.shape[1]) - 1
    found: Array = np.sort(paths, axis=1)[np.arange(len(paths)), rank].astype(float)
    return found


def whole_cases(quantity: Array, *, case_size: Array, minimum: Array) -> Array:
    """The fewest that hold it, and no fewer than the minimum order unless none is needed."""
    cases = np.ceil(quantity / case_size - TRACE).clip(0, _MOST_CASES) + 0.0
    return np.where(cases > 0, np.maximum(cases, np.ceil(minimum / case_size - TRACE)), 0)


def worthwhile(asked: Array, projection: Projection, *, case_size: Array, minimum: Array, waste_cost: Array) -> Array:
    """The most cases, up to those asked for, of which the last is worth its waste. A minimum order is one lump."""
    least = whole_cases(case_size, case_size=case_size, minimum=minimum)
    low, high = np.where(asked > 0, least - 1, 0), asked.copy()
    tried = high
    while len(rows := np.flatnonzero(low < high)):
        top = (tried * case_size)[rows, None].astype(np.float32)
        size = np.where(tried > least, case_size, tried * case_size)[rows, None].astype(np.float32)
        sold = (projection.sellable[rows] - (top - size)).clip(0, size)
        saved = (sold * (projection.needed[rows] > top - size)).mean(axis=1)
        worth = saved >= waste_cost[rows] * (size - sold).mean(axis=1)
        low[rows[worth]], high[rows[~worth]] = tried[rows[worth]], tried[rows[~worth]] - 1
        tried = np.ceil((low + high) / 2)
    return np.where(low < least, 0, low)
