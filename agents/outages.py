"""Tells a warehouse whose order feed is down from one that is merely shut or slow."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.settings import Site
from coldcast.domain.time import REVISABLE_WEEKS, date_of
from coldcast.domain.watermark import Outage

WINDOW_DAYS = 2 * 7 * REVISABLE_WEEKS  # the weeks that can be revised, and as many before them to learn from
MAX_SILENT_DAYS = 28  # after that the warehouse is taken to have closed
_UNLIKELY = 0.005


def outages(order_days: Mapping[str, set[int]], today: int, site: Site) -> tuple[Outage, ...]:
    """Runs of whole days with no order that are unlikely, given how often each weekday had one before."""
    start = today - WINDOW_DAYS
    holiday = day_marks(site, date_of(start), WINDOW_DAYS)[:, MARKS.index("break")]
    found = []
    for warehouse, seen in sorted(order_days.items()):
        days = [day for day in range(max(start, min(seen)), today) if day in seen or not holiday[day - start]]
        empty, total = np.zeros((2, 7))
        for ordered, group in groupby(days, seen.__contains__):
            run = np.array(list(group))
            # Half a day either way keeps a short record from making anything certain.
            if not ordered and np.prod((empty[run % 7] + 0.5) / (total[run % 7] + 1)) < _UNLIKELY and total.sum() >= 7:
                found.append(Outage(warehouse, int(run[0]), int(min(run[-1], run[0] + MAX_SILENT_DAYS - 1))))
            else:
                np.add.at(total, run % 7, 1)
                np.add.at(empty, run % 7, not ordered)
    return tuple(found)
