"""Stock by lot, on hand and on its way, and its simulation: first to expire first out, and unmet demand is lost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask

ON_HAND = -1  # the `arrives` of a lot that is here


@dataclass(frozen=True, kw_only=True)
class Lots:
    """Arrays are (lots,), and days count from today."""

    row: Index  # of its series
    quantity: Array
    arrives: Index  # the day at whose start it does
    spoils: Array  # the first day on which it cannot be sold; infinite if there is none

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: np.concatenate([own, vars(other)[name]]) for name, own in vars(self).items()})

    def where(self, wanted: Mask | Index) -> Self:
        return type(self)(**{name: values[wanted] for name, values in vars(self).items()})

    def of(self, rows: Index, count: int) -> Self:
        """Those of some of `count` rows, which are numbered anew in the order given."""
        place = np.full(count, -1)
        place[rows] = np.arange(len(rows))
        own = self.where(place[self.row] >= 0)
        return type(self)(**vars(own) | {"row": place[own.row]})

    def total(self, count: int) -> Array:
        return np.bincount(self.row, self.quantity, count).astype(float)


def in_turn(wanted: Array, row: Index, quantity: Array) -> Array:
    """What each lot gives of its series' wanted quantity. `row` is sorted."""
    before = quantity.cumsum() - quantity
    given: Array = np.clip(wanted[row] - (before - before[np.searchsorted(row, row)]), 0, quantity)
    return given


class Day(NamedTuple):
    """How a day ended. The arrays are (rows, paths), and the next day overwrites `left`."""

    demand: Array
    unmet: Array
    left: Array  # (slots, rows, paths), before the night's waste
    spoiling: Mask  # (slots, rows); whether what is left is thrown out tonight


class Shelf:
    """A row's lots share a slot if they spoil on one day, and its slots are in order of expiry."""

    def __init__(self, lots: Lots, count: int) -> None:
        lots = lots.where(np.lexsort((lots.spoils, lots.row)))
        new = np.ones(len(lots.row), bool)
        new[1:] = (lots.row[1:] != lots.row[:-1]) | (lots.spoils[1:] != lots.spoils[:-1])
        number = new.cumsum()
        self._lots, self._slot = lots, number - number[np.searchsorted(lots.row, lots.row)]
        self.spoils = np.full((self._slot.max(initial=0) + 1, count), np.inf)  # (slots, rows), like the next
        self.spoils[self._slot, lots.row] = lots.spoils
        self.on_hand = self._arriving(lots.arrives == ON_HAND)
        self.total = self._arriving(lots.arrives < lots.spoils)

    def simulate(self, demand: Callable[[int], Array], days: int, paths: int) -> Iterator[Day]:
        left, stocked = self.on_hand[..., None].repeat(paths, axis=2), self.on_hand > 0
        for day in range(days):
            if (due := (self._lots.arrives == day) & (self._lots.spoils > day)).any():
                arriving = self._arriving(due)
                stocked |= arriving > 0
                for slot in np.flatnonzero(arriving.any(axis=1)):
                    left[slot] += arriving[slot, :, None]
            unmet = (wanted := demand(day)).copy()
            for slot in np.flatnonzero(stocked.any(axis=1)):
                taken = np.minimum(left[slot], unmet)
                left[slot] -= taken
                unmet -= taken
            spoiling = self.spoils == day + 1
            yield Day(wanted, unmet, left, spoiling)
            left[spoiling], stocked[spoiling] = 0, False

    def _arriving(self, wanted: Mask) -> Array:
        sums = np.zeros(self.spoils.shape, np.float32)
        np.add.at(sums, (self._slot[wanted], self._lots.row[wanted]), self._lots.quantity[wanted].astype(np.float32))
        return sums
