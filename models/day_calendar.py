"""What the calendar did to earlier days that were like each recent and coming one."""

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.day_effects import TINY, Effects
from coldcast.models.scale import Named

_YEAR, _WEEKS_YEAR = 365.25, 364
_FESTIVE_DAYS = 7  # so near a festival, a day is matched by its distance from it
_MOVES_DAYS = 40  # the most that a festival moves from year to year
_PRIOR_DAYS = 0.15  # of no effect, beside the days that were seen
_YEAR_WEIGHTS = np.array([1, 0.8, 0.6], np.float32)
_MONTH_PARTS = 10
_CHANCES = 0.01, 0.0005  # below which days with no sale are no accident: of a festival, and of any other date


def day_kinds(festival: Index, calendar: Mask) -> Index:
    """(days,): 0 for an ordinary day, and a number for each way in which a day may lie at a break or an event."""
    off, make_up, event = calendar.T

    def shifted(marks: Mask, days: int) -> Mask:
        return np.roll(np.pad(marks, 3), -days)[3:-3]

    kinds = [off & (festival > 0), event, make_up, off, shifted(off | event, 1), shifted(off, -1)]
    kinds.append(shifted(off | event, 2) | shifted(off | event, 3))
    return np.select(kinds, list(range(1, len(kinds) + 1)), 0)


def calendar_effects(
    sold: Array, seen: Array, effects: Effects, promoted: Array, festival: Index, kinds: Index, steps: int
) -> tuple[Named, Named]:
    """Channels (steps, series), which are factors on demand or shares of it that came to nothing, and static features.

    `sold` and `seen` are as for Effects. The others run on through the coming days, and `promoted` is (days, series).
    """
    past, series = 7 * len(sold), sold.shape[2]
    actual, expected = ((each / effects.yardstick).reshape(past, series) for each in (sold, effects.expected))
    parts = actual, expected * (actual == 0), expected
    days = np.arange(len(kinds) - steps, len(kinds))

    def ratios(name: str, sums: list[Array], prior: float) -> Named:
        return {name: (sums[0] + prior) / (sums[2] + prior), f"{name}_zero": sums[1] / (sums[2] + prior)}

    def by_group(groups: Index, count: int) -> list[Array]:
        members = (groups[:past] == np.arange(count)[:, None]) * 0.999 ** np.arange(past, 0, -1)
        return [(members.astype(np.float32) @ each)[groups[days]] for each in parts]

    def by_year(then: Index, usable: Mask) -> list[Array]:
        """A promotion that is not repeated says nothing."""
        at = then.clip(0, past - 1)
        weights = (_YEAR_WEIGHTS[:, None] * (usable & (then >= 0)))[..., None] * (promoted[at] <= promoted[days])
        return [(each[at] * weights).sum(axis=0) for each in parts]

    sums = [each * (kinds[days, None] > 0) for each in by_group(kinds, 8)]
    festive = ratios("festive", sums, 0.5)
    month = by_group((np.arange(-past, len(kinds) - past) * 12 / _YEAR % 1 * _MONTH_PARTS).astype(int), _MONTH_PARTS)
    years = np.arange(1, len(_YEAR_WEIGHTS) + 1)[:, None]
    matched = by_year(*_matching_days(festival, days, years))
    dated = days - np.rint(years * _YEAR).astype(int)
    channels = ratios("year_matched", matched, _PRIOR_DAYS)
    channels |= ratios("year_dated", by_year(dated, festival[dated.clip(0)] == festival[days]), _PRIOR_DAYS)
    channels |= {"festive_effect": festive["festive"], "festive_zero": festive["festive_zero"]}
    channels |= {"month_effect": (month[0] + 15) / (month[2] + 15), "years_seen": np.minimum(matched[2], 3) / 1.5}

    wave, wave_repeats = _yearly_wave(effects.level, seen.sum(axis=1) > 0, days // 7)
    repeats = {"days_repeat": _repeats((actual - expected).clip(-1, 1), _WEEKS_YEAR), "wave_repeats": wave_repeats}
    return channels | {"year_wave": wave}, repeats


def always_shut(sold: Array, seen: Array, effects: Effects, festival: Index, horizons: int) -> Mask:
    """(horizons, series): the coming days on whose like nothing sold in any earlier year, and not by chance.

    The chance is the weekday's usual share of days with no sale, to the power of the years. A network hedges such a
    day, since most holidays are not alike, and a buyer should not.
    """
    past, series = 7 * len(sold), sold.shape[2]
    days, years = np.arange(past, past + horizons), np.arange(1, len(_YEAR_WEIGHTS) + 1)[:, None]
    trading = seen * (effects.expected > 0.1 * effects.yardstick)
    empty = trading * (sold == 0)
    usual = ((empty.sum(axis=0) + 0.5) / (trading.sum(axis=0) + 1))[days % 7]
    matched, usable = _matching_days(festival, days, years)
    dated = days - np.rint(years * _YEAR).astype(int)
    festive = festival[days] > 0
    then, usable = np.where(festive, matched, dated), np.where(festive, usable, festival[dated.clip(0)] == 0)
    counts, zeros = (
        (each.reshape(past, series)[then.clip(0, past - 1)] * (usable & (then >= 0))[..., None]).sum(axis=0)
        for each in (trading, empty)
    )
    return np.asarray((counts >= 2) & (zeros == counts) & (usual**counts < np.where(festive, *_CHANCES)[:, None]))


def _yearly_wave(level: Array, seen: Mask, weeks: Index) -> tuple[Array, Array]:
    """The factor by which the level moved from the origin to each of these weeks, one and two years before.

    Growth from year to year drops out of that. Also how well such moves have repeated.
    """
    usual = (level * seen).sum(axis=0) / (seen.sum(axis=0, dtype=np.float32) + TINY) + TINY
    logs = np.log(level / usual + 0.1)
    moves = []
    for lag in (52, 104):
        then, origin = weeks - lag, max(len(level) - 2 - lag, 0)
        had = seen[then.clip(0)] & (then >= 0)[:, None] & seen[origin]
        moves.append(((logs[then.clip(0)] - logs[origin]) * had, had.astype(np.float32)))
    total, years = np.sum(moves, axis=0)
    return np.exp(total / np.maximum(years, 1)), _repeats((logs[4:] - logs[:-4]) * (seen[4:] & seen[:-4]), 52)


def alike(x: Array, y: Array) -> Array:
    """Twice the correlation about 0 of (time, series) arrays, shrunk where they share few places."""
    both = (x != 0) & (y != 0)
    x, y, count = x * both, y * both, both.sum(axis=0, dtype=np.float32)
    products = [np.einsum("ts,ts->s", *pair) for pair in ((x, y), (x, x), (y, y))]
    return np.asarray(2 * products[0] / np.sqrt((products[1] + 1e-3) * (products[2] + 1e-3)) * count / (count + 10))


def _repeats(values: Array, lag: int) -> Array:
    return alike(values[lag:], values[:-lag]) if len(values) > lag else np.zeros(values.shape[1], np.float32)


def _matching_days(festival: Index, days: Index, years: Index) -> tuple[Index, Mask]:
    """(years, days): the day as far from the same festival in each earlier year, or else that year's same weekday.

    The second is of no use where a festival lay then, and has since moved away.
    """
    then = days - _WEEKS_YEAR * years
    starts = np.flatnonzero((festival > 0) & (festival != np.append(0, festival[:-1])))
    usable = (festival[then.clip(0)] > 0) == (festival[days] > 0)
    near = starts[starts >= days[0] - _FESTIVE_DAYS]
    if not len(near):
        return then, usable
    lags = near[:, None] - starts
    miss = np.where(festival[near, None] == festival[starts], np.abs(lags - _YEAR * years[..., None]), np.inf)
    lag = np.take_along_axis(lags[None], miss.argmin(axis=2)[..., None], axis=2)[..., 0]  # (years, near)
    # A long break's later days belong to it, and not to a festival that follows.
    distance = np.abs(days[:, None] - near) * np.where(festival[days, None] == festival[near], 0.1, 1)
    distance = np.where(miss.min(axis=2)[:, None] <= _MOVES_DAYS, distance, np.inf)
    festive = distance.min(axis=2) <= _FESTIVE_DAYS
    return np.where(festive, days - np.take_along_axis(lag, distance.argmin(axis=2), axis=1), then), usable | festive
