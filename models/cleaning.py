"""What is set right before a network reads a history: a lone bulk order, and the days that were closed."""

from dataclasses import replace

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models.history import History

# A day or week is bulk from so many times the third largest around it; the second where a peak is to be expected.
_BULK_DAY, _BULK_WEEK = (2.5, 6), (1.8, 6)
_QUARTER_DAYS, _YEAR_WEEKS = 91, 52
_RUSH_DAYS = 4  # before a holiday or an event
_FILL_DECAY = 0.7  # for each week of age, of the open days that stand in for a closed one


def without_bulk_days(days: Array, history: History) -> tuple[Array, Mask]:
    """(series, days) from the history's first, and which of them were cut down."""
    count = days.shape[1]
    festive = np.convolve(history.festival.ravel() > 0, np.ones(_RUSH_DAYS + 1))[_RUSH_DAYS:][:count] > 0
    expected = history.promoted.reshape(len(days), -1)[:, :count] | festive
    tolerance = np.where(expected, np.float32(_BULK_DAY[1]), np.float32(_BULK_DAY[0]))
    return _without_bulk(days, tolerance, _QUARTER_DAYS, (364, 365, 366))


def like_their_weekday(days: Array, bulk: Mask) -> Array:
    """Days that were cut down, cut further to the most that their weekday sold in the three weeks before."""
    rows, at = np.nonzero(bulk)
    before = at[:, None] - [7, 14, 21]
    most = np.fmax.reduce(np.where(before >= 0, days[rows[:, None], before.clip(0)], np.nan), axis=1)
    days[rows, at] = np.fmin(days[rows, at], most)
    return days


def without_bulk(history: History) -> tuple[History, Array]:
    """The complete weeks, and how many bulk orders each series had."""
    series, weeks = history.demand.shape
    demand, counts = history.demand.astype(np.float32), np.zeros(series, np.float32)
    totals = np.isnan(history.days[:, -1, 0])
    if not totals.all():
        before = history.days.reshape(series, -1)
        days, bulk = without_bulk_days(before, history)
        rows, at = np.nonzero(bulk)
        history = replace(history, days=days.reshape(series, weeks, 7))
        demand[rows, at // 7] = history.days[rows, at // 7].sum(axis=1)
        counts += np.bincount(rows, minlength=series)
    if totals.any():
        festive = np.asarray(history.festival[: weeks + 1].any(axis=1))
        tolerance = np.where(festive[:-1] | festive[1:], *_BULK_WEEK[::-1])
        tolerance = np.where(history.promoted[totals, :weeks].any(axis=2), np.inf, tolerance)
        demand[totals], bulk = _without_bulk(demand[totals], tolerance, _YEAR_WEEKS, (51, 52, 53))
        counts[totals] = bulk.sum(axis=1)
    return replace(history, demand=demand), counts


def _without_bulk(values: Array, tolerance: Array, block: int, year: tuple[int, ...]) -> tuple[Array, Mask]:
    """A value is bulk if it exceeds tolerance * max(the third largest of its block, its neighbours).

    It then counts as that third largest. So a rise that lasts stays, and so does a peak that comes every year.
    """
    series, count = values.shape
    padded = np.zeros((series, count + -count % block), np.float32)
    known = np.fmax(values, 0, out=padded[:, -count:])
    third = np.sort(padded.reshape(series, -1, block), axis=2)[..., -3]
    third[:, :-1] = np.where(third[:, :-1] > 0, third[:, :-1], third[:, 1:])  # the block in which a series starts
    usual = third.repeat(block, axis=1)[:, -count:]
    rows, at = np.nonzero((known / tolerance > usual) & (usual > 0))
    around = np.pad(known, ((0, 0), (1, 1)))
    lone = known[rows, at] > 2 * np.maximum(around[rows, at], around[rows, at + 2])
    rows, at = rows[lone], at[lone]
    flat = rows * (count + 2 * year[-1]) + at
    yearly = np.isin(flat[:, None] + np.outer([-1, 1], year).ravel(), flat).any(axis=1)
    bulk, cut = np.zeros(values.shape, bool), values.astype(np.float32)
    cells = rows[~yearly], at[~yearly]
    bulk[cells], cut[cells] = True, usual[cells]
    return cut, bulk


def filled(history: History) -> History:
    """Each closed day of the complete weeks as weekday's factor * level, both from the open days up to its week."""
    closed = history.closed[:, : history.weeks] & ~np.isnan(history.demand)[..., None]
    rows = np.flatnonzero(closed.any(axis=(1, 2)))
    if not len(rows):
        return history
    closed, totals, by_day = closed[rows], np.nan_to_num(history.demand[rows]), ~np.isnan(history.days[rows])
    open_ = ~closed & ~np.isnan(history.demand[rows])[..., None]
    spread = totals[..., None] * open_ / np.maximum(open_.sum(axis=2, keepdims=True), 1)
    sold = np.where(by_day, history.days[rows], spread).astype(float)
    level = (sold * open_).sum(axis=2, keepdims=True) / np.maximum(open_.sum(axis=2, keepdims=True), 1)
    prior = 0.05 * level.max(axis=1, keepdims=True) + 1e-9
    factors = ((sold * open_).cumsum(axis=1) + prior) / ((level * open_).cumsum(axis=1) + prior)
    age = np.subtract.outer(np.arange(history.weeks), np.arange(history.weeks)).T
    decay = _FILL_DECAY ** age.clip(0) * (age >= 0)
    rate = ((sold * open_).sum(axis=2) @ decay) / ((factors * open_).sum(axis=2) @ decay + 1e-40)
    whole = np.where(closed, np.maximum(sold, factors * rate[..., None]), sold)

    demand, days, types = (each.astype(np.float32) for each in (history.demand, history.days, history.price_types))
    touched = closed.any(axis=2)
    demand[rows] = np.where(touched, np.maximum(whole.sum(axis=2), totals), demand[rows])
    days[rows] = np.where(by_day, whole, np.nan)
    lines = (types[rows].sum(axis=2) @ decay) / (totals @ decay + 1e-40)  # for each unit of demand
    types[rows, :, 0] += np.where(touched, lines * (demand[rows] - totals), 0)
    return replace(history, demand=demand, days=days, price_types=types)
