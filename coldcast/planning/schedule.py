"""When orders arrive: after the lead time, on the supplier's next delivery day on which the warehouse is open."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Index, Mask

REACH = 140  # days: the longest lead time and order interval, and six weeks for delivery days and closures


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The days at whose start orders arrive, counted from today. Arrays are (series,); REACH stands for any later."""

    previous: Index  # the order of the last chance
    arrival: Index  # an order placed now
    following: Index  # the order of the next chance


def schedule(delivers: Mask, lead_days: Index, every_days: int) -> Schedule:
    """`delivers` is (series, every_days + REACH), and begins `every_days` before today."""
    first, rows = next_day(delivers) - every_days, np.arange(len(delivers))
    previous, arrival, following = (first[rows, lead_days + chance * every_days] for chance in range(3))
    return Schedule(previous=previous, arrival=arrival, following=following)


def next_day(wanted: Mask) -> Index:
    """(series, days); the first wanted day from each day on, or the count of days if there is none."""
    days = np.where(wanted, np.arange(wanted.shape[1], dtype=np.int16), wanted.shape[1])
    return np.minimum.accumulate(days[:, ::-1], axis=1)[:, ::-1]
