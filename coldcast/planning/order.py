"""The figures of each series' order, as arrays: its quantity, the parts that it is made of, and what is at risk."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.planning import policy
from coldcast.planning.demand import Demand
from coldcast.planning.lots import ON_HAND, Lots
from coldcast.planning.projection import Cycle, project, sampled_days

_SERIES_AT_ONCE = 128  # their sample paths stay in the processor's cache
FIGURES = (
    *("run_out_chance", "shortfall", "expiring", "buy", "held_back"),
    *("cover_demand", "safety_stock", "expected_waste", "arriving"),
)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Arrays are (series,)."""

    service_level: Array
    case_size: Array
    minimum: Array
    waste_cost: Array


def order(lots: Lots, demand: Demand, cycle: Cycle, terms: Terms, *, wanted: Index, known: Mask) -> dict[str, Array]:
    """FIGURES of the wanted rows, and NaN for the others. `known` says whether `lots` holds all that is on its way.

    Before it is rounded up to cases, and where it is above 0,
    buy = cover_demand + safety_stock + expected_waste - on hand - arriving - shortfall.
    """
    mean, count = demand.mean, len(cycle.end)
    figures = {name: np.full(count, np.nan) for name in FIGURES}
    on_hand = lots.where(lots.arrives == ON_HAND).total(count)
    arriving = lots.where((lots.arrives >= 0) & (lots.arrives < cycle.end[lots.row])).total(count)
    alike = wanted[np.lexsort((cycle.arrival[wanted], sampled_days(lots, cycle)[wanted]))]
    for start in range(0, len(alike), _SERIES_AT_ONCE):
        rows = alike[start : start + _SERIES_AT_ONCE]
        own = Cycle(**{name: values[rows] for name, values in vars(cycle).items()})
        projection = project(lots.of(rows, count), demand, rows, own, mean[rows])
        level, sizes = terms.service_level[rows], {"case_size": terms.case_size[rows], "minimum": terms.minimum[rows]}
        need = policy.quantile(projection.needed, level)
        asked = policy.whole_cases(need, **sizes)
        cases = policy.worthwhile(asked, projection, **sizes, waste_cost=terms.waste_cost[rows])
        buy, cover = cases * terms.case_size[rows], projection.demand.mean(axis=1, dtype=float)
        position = on_hand[rows] + arriving[rows] + projection.shortfall - projection.waste
        target = np.where(
            known[rows] & (need > 0), position + np.minimum(need, buy), policy.quantile(projection.demand, level)
        )
        found = {"buy": buy, "held_back": cases < asked, "cover_demand": cover, "safety_stock": target - cover}
        found |= {"expected_waste": projection.waste, "arriving": arriving[rows]}
        for name in FIGURES:
            figures[name][rows] = found[name] if name in found else getattr(projection, name)
    return figures
