"""Which change invalidates which result, and the series that must be worked out again."""

from enum import Enum, Flag, auto

import numpy as np

from coldcast.domain.arrays import Index
from coldcast.domain.inputs import Kind
from coldcast.engine.by_week import padded
from coldcast.engine.reference.catalog import Catalog


class Result(Flag):
    COMPUTED_FORECAST = auto()
    PUBLISHED_FORECAST = auto()
    COMPUTED_DAYS = auto()
    PUBLISHED_DAYS = auto()
    WEEKS_SPLIT = auto()  # the days' shares of their weeks, which matter where a plan holds on some of them
    OUTLOOK = auto()
    BEQUEST = auto()  # the history that a successor starts from
    HANDOVER = auto()  # the lots that it is left
    WEIGHT = auto()  # in the split of a quantity that was given to a category or a warehouse
    PLAN = OUTLOOK | HANDOVER
    DAYS = COMPUTED_DAYS | PUBLISHED_DAYS | WEEKS_SPLIT
    EVERYTHING = COMPUTED_FORECAST | PUBLISHED_FORECAST | DAYS | PLAN | BEQUEST | WEIGHT


class Change(Enum):
    COMPLETE_WEEK = auto()  # the demand of one changed, or another became complete
    PAST_DAY = auto()  # the demand of a day of the open week
    BOOKING = auto()  # an order that is due on a day to come
    STOCK = auto()  # a reading or a receipt
    NEW_DAY = auto()
    NEW_HOUR = auto()
    INHERITANCE = auto()  # a predecessor's history or promotions came
    WEIGHTS = auto()  # those of other items came
    REPUBLISH = auto()


# An input of keyed rows invalidates everything of the SKUs that it names, unless it has an entry here.
INVALIDATES: dict[Change | Kind, Result] = {
    Change.COMPLETE_WEEK: Result.EVERYTHING,
    Change.PAST_DAY: Result.DAYS | Result.PLAN | Result.BEQUEST,
    Change.NEW_DAY: Result.DAYS | Result.PLAN | Result.BEQUEST,
    Change.INHERITANCE: Result.EVERYTHING & ~Result.BEQUEST,
    Change.BOOKING: Result.PUBLISHED_FORECAST | Result.PUBLISHED_DAYS | Result.PLAN,
    Change.WEIGHTS: Result.PUBLISHED_FORECAST | Result.PUBLISHED_DAYS | Result.PLAN,
    Change.STOCK: Result.PLAN,
    Change.NEW_HOUR: Result.PLAN,
    Change.REPUBLISH: Result.EVERYTHING,
    Kind.SUPPLIERS: Result.PLAN,
    Kind.PURCHASES: Result.PLAN,
    Kind.WAREHOUSES: Result(0),
}


class DirtySets:
    """One for each result. A series brings the other warehouses of its SKU with it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._dirty = catalog, {result: np.zeros(0, bool) for result in Result}

    def invalidate(self, change: Change | Kind, series: Index | None = None) -> None:
        """These series, or all."""
        for result in INVALIDATES.get(change, Result.EVERYTHING):
            self._of(result)[slice(None) if series is None else series] = True

    def take(self, result: Result, among: Index) -> Index:
        if not (dirty := self._of(result)).any():
            return among[:0]
        skus = self._catalog.sku_numbers()[among]
        taken: Index = among[np.isin(skus, skus[dirty[among]])]
        dirty[taken] = False
        return taken

    def _of(self, result: Result) -> np.ndarray:
        self._dirty[result] = padded(self._dirty[result], len(self._catalog), False)
        return self._dirty[result]
