"""What the same weeks were like in earlier years."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import convolve1d

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import HORIZONS
from coldcast.models.scale import average, fading

YEAR = 52
_LAGS = np.arange(YEAR - 4, YEAR + 6)  # Easter and the Lunar New Year move by up to five weeks


def past_years(score: Array, seen: Mask, calendar: Array, steps: int) -> tuple[list[Array], list[Array]]:
    """Channels (series, steps) and traits (series, 1), from (series, weeks) scores and a (span, 7, marks) calendar.

    A season has a slow part, the wave, and a sharp part, the peaks. The wave is given as the change since
    that year's origin, so that growth from year to year drops out.
    """
    weeks = score.shape[1]
    kernel = np.array([1, 2, 2, 2, 1], np.float32)
    present = seen.astype(np.float32)
    wave = convolve1d(score, kernel, mode="constant") / (convolve1d(present, kernel, mode="constant") + 1e-9) * seen
    peaks = score - wave

    def ago(values: Array, years: int) -> Array:
        end = weeks + HORIZONS - years * YEAR
        return np.pad(values[:, max(end - steps, 0) : end], ((0, 0), (max(steps - end, 0), 0)))

    had = [ago(present, years) for years in (1, 2, 3)]
    # A year that starts inside the window is measured from its first weeks.
    near = fading(np.ones((1, steps), bool), 0.7)[0, ::-1][np.abs(np.arange(steps) - (steps - HORIZONS - 1))]
    then = [
        average(ago(score, years), had[years - 1] * near * np.where(np.arange(steps) < steps - HORIZONS, 1, 1e-3))
        for years in (1, 2)
    ]
    waves = [(ago(wave, years) - then[years - 1]) * had[years - 1] for years in (1, 2)]
    years_had = had[0] + had[1] + had[2]
    usual_peaks = (ago(peaks, 1) + ago(peaks, 2) + ago(peaks, 3)) / np.maximum(years_had, 1)
    matched = (np.take_along_axis(score, _matching_weeks(seen, calendar, steps), axis=1) - then[0]) * had[0]

    channels: list[Array] = [matched, (waves[0] + waves[1]) / np.maximum(had[0] + had[1], 1), usual_peaks]
    channels += [(ago(score, 1) - then[0]) * had[0], (ago(score, 2) - then[1]) * had[1], years_had / 2]
    both = seen[:, :-YEAR]
    swing = (wave[:, 4:] - wave[:, :-4]) * seen[:, :-4]
    repeats = [
        likeness(peaks[:, YEAR:] * both, peaks[:, :-YEAR]),
        likeness(swing[:, YEAR:] * both[:, :-4], swing[:, :-YEAR]),
    ]
    return channels, [then[0], *repeats]


def likeness(first: Array, second: Array) -> Array:
    """(series, weeks) to (series, 1): twice the correlation about 0, shrunk when there is little to go on."""
    agreement: Array = np.vecdot(first, second) / np.sqrt(
        (np.vecdot(first, first) + 1) * (np.vecdot(second, second) + 1)
    )
    return 2 * agreement[:, None]


def _matching_weeks(seen: Mask, calendar: Array, steps: int) -> Index:
    """(series, steps): the week of a year before that lay most alike among holidays and events."""
    marked = np.pad(calendar[:, :, 0] + calendar[:, :, 2], ((1, 1), (0, 0)), constant_values=np.nan).ravel()
    around = sliding_window_view(marked, 21)[::7]  # (span, the days of three weeks)
    now = np.arange(len(calendar) - steps, len(calendar))
    candidates = now[:, None] - _LAGS
    apart = np.nan_to_num(around[now, None] - around[candidates]).reshape(steps, len(_LAGS), 3, 7).sum(axis=3)
    cost = apart**2 @ [0.5, 1, 0.5] + 6 * (_LAGS != YEAR) + 0.5 * np.abs(_LAGS - YEAR)
    # Only weeks after a series' first may match, since the calendar need not reach further back.
    starts, which = np.unique(seen.argmax(axis=1), return_inverse=True)
    allowed = (candidates > starts[:, None, None]) & (now[:, None] - YEAR > starts[:, None, None])
    lags = _LAGS[np.where(allowed, cost, 1e9 + (_LAGS != YEAR)).argmin(axis=2)]
    weeks: Index = (now - lags)[which]
    return weeks
