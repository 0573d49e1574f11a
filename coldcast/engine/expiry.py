"""Series that have died leave a live shard, so that its memory and its limit serve those that are alive."""

import numpy as np
import polars as pl

from coldcast.domain.arrays import Mask
from coldcast.domain.events import Kind
from coldcast.domain.strays import FAR_DAYS
from coldcast.domain.time import REVISABLE_WEEKS
from coldcast.engine.holders import Holders


def alive(state: Holders) -> Mask:
    """(series,); those with an order that a season could repeat or that can change, or with stock, held or coming."""
    kept = np.zeros(len(state.catalog), bool)
    kept[state.weeks.ordered(since=state.last_week - FAR_DAYS // 7)] = True
    kept[np.setdiff1d(state.history.started(state.complete_weeks), state.weeks.ordered())] = True  # new successors
    kept[state.balances.still_read()] = True
    kept[state.receipts.open_purchases(np.arange(len(kept)))["series"].to_numpy()] = True
    recent = pl.col("week") >= state.last_week - REVISABLE_WEEKS
    for kind, journal in state.lines.journals.items():
        for entries in journal.entries():
            kept[entries.filter(recent | (kind is Kind.ORDERS))["series"].to_numpy()] = True
    return kept
