"""What is left of a replaced item's lots once its successor has taken its demand over."""

from dataclasses import replace

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.planning.lots import Lots, in_turn
from coldcast.planning.projection import EXPIRY_DAYS, expected_course

_FORESEEN_DAYS = 2 * EXPIRY_DAYS  # every plan reaches so far


def hand_over(lots: Lots, mean: Array, *, day: Array, sold_until: Array) -> tuple[Lots, Lots]:
    """The lots as their own item sees them, and what it leaves of them at mean demand: the last to come.

    `day` is the successor's first and `sold_until` the item's own last, each NaN where there is none. A lot that is
    handed over spoils in the successor's plan, and so not in this one.
    """
    spoils = np.fmin(lots.spoils, sold_until[lots.row] + 1)
    passes = (spoils > day[lots.row]) & (day[lots.row] < _FORESEEN_DAYS)
    if not passes.any():
        return lots, lots.where(passes)
    own = replace(lots, spoils=np.where(passes, np.inf, lots.spoils))
    later = own.where(passes & (own.arrives >= _FORESEEN_DAYS)).total(len(mean))
    left = expected_course(own, mean[:, :_FORESEEN_DAYS])["stock"][:, -1] + later
    passing = replace(lots, spoils=spoils).where(passes)
    passing = passing.where(np.lexsort((-passing.spoils, -passing.arrives, passing.row)))
    return own, replace(passing, quantity=in_turn(left, passing.row, passing.quantity))
