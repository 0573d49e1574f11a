"""What the same weeks were like in earlier years."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import convolve1d

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.scale import Named, Scale, average, correlation, decay

YEAR = 52
_LAGS = np.arange(YEAR - 4, YEAR + 6)  # Easter and the Lunar New Year move by up to five weeks


def past_years(target: Array, seen: Mask, calendar: Array, steps: int) -> tuple[Named, Named]:
    """Channels (series, steps) and static features, from a (series, weeks) target and a (span, 7, marks) calendar.

    A season has a slow part, the wave, and a sharp part, the peaks. The wave is given as the change since
    that year's origin, so that growth from year to year drops out.
    """
    horizons = len(calendar) - target.shape[1]
    kernel = np.array([1, 2, 2, 2, 1], np.float32)
    present = seen.astype(np.float32)
    wave = convolve1d(target, kernel, mode="constant") / (convolve1d(present, kernel, mode="constant") + 1e-9) * seen
    peaks = target - wave

    def ago(values: Array, years: int) -> Array:
        end = len(calendar) - years * YEAR
        return np.pad(values[:, max(end - steps, 0) : end], ((0, 0), (max(steps - end, 0), 0)))

    had = [ago(present, years) for years in (1, 2, 3)]
    # A year that starts among the steps is measured from its first weeks.
    ahead = np.arange(steps) - (steps - horizons - 1)
    near, past = decay(np.ones((1, steps), bool), 0.7)[0, ::-1][np.abs(ahead)], np.where(ahead > 0, 1e-3, 1)
    then = [average(ago(target, years), had[years - 1] * near * past) for years in (1, 2)]
    waves = [(ago(wave, years) - then[years - 1]) * had[years - 1] for years in (1, 2)]
    years_had = had[0] + had[1] + had[2]
    matched = (np.take_along_axis(target, _matching_weeks(seen, calendar, steps), axis=1) - then[0]) * had[0]

    both, swing = seen[:, :-YEAR], (wave[:, 4:] - wave[:, :-4]) * seen[:, :-4]
    return {
        "year_matched": matched,
        "year_wave": (waves[0] + waves[1]) / np.maximum(had[0] + had[1], 1),
        "year_peaks": (ago(peaks, 1) + ago(peaks, 2) + ago(peaks, 3)) / np.maximum(years_had, 1),
        "year_ago": (ago(target, 1) - then[0]) * had[0],
        "two_years_ago": (ago(target, 2) - then[1]) * had[1],
        "years_seen": years_had / 2,
    }, {
        "year_ago_level": then[0],
        "peaks_repeat": correlation(peaks[:, YEAR:] * both, peaks[:, :-YEAR]),
        "wave_repeats": correlation(swing[:, YEAR:] * both[:, :-4], swing[:, :-YEAR]),
    }


def unpromoted(target: Array, seen: Mask, promotion: Array) -> Array:
    """The target with each week on promotion like the other weeks near it, so that a promotion is no season.

    Where there are none, the week loses the mean lift, which is the slope of the target's changes on the promotion's.
    """
    moved = np.diff(promotion) * seen[:, :-1]
    lift = (np.vecdot(moved, np.diff(target)) / (np.vecdot(moved, moved) + 0.2)).clip(0)[:, None]
    off, kernel = (seen & (promotion == 0)).astype(np.float32), np.array([1, 2, 4, 0, 4, 2, 1], np.float32)
    near, count = (convolve1d(each, kernel, mode="constant") for each in (target * off, off))
    return np.where((promotion > 0) & seen, (near + target - lift * promotion) / (count + 1), target)


def site_years(
    index: Array, target: Array, seen: Mask, scale: Scale, calendar: Array, steps: int
) -> tuple[Named, Named]:
    """The same for the site's index (1, weeks, 7), in each series' own units, and how closely the series follows it.

    The loading is the slope of a series' changes over 2 and 6 weeks on the site's, shrunk toward 0.8.
    """
    known = np.asarray(~np.isnan(index).all(axis=2))
    weekly = np.nansum(index, axis=2) / np.maximum((~np.isnan(index)).sum(axis=2, dtype=np.float32), 1)
    logs = np.log((weekly + 0.3) / 1.3) * known
    channels, static = past_years(logs, known, calendar, steps)
    both = seen & known
    own, site = (
        np.hstack([(each[:, lag:] - each[:, :-lag]) * (both[:, lag:] & both[:, :-lag]) for lag in (2, 6)])
        for each in (target * scale.spread, logs)
    )
    prior = 8 * scale.spread**2 + 0.02
    loading = (np.vecdot(own, site)[:, None] + 0.8 * prior) / (np.vecdot(site, site)[:, None] + prior) * known.any()
    named = {f"site_{name}": channels[f"year_{name}"] / (scale.spread + 0.03) for name in ("matched", "wave", "peaks")}
    named["site_fitted"] = loading * (named["site_wave"] + named["site_peaks"])
    # What the series' long mean would be, had the site always been as busy as it last was.
    busier = (logs - average(logs, decay(known, 0.7))) * known / (scale.spread + 0.03)
    named["site_adjusted_mean"] = average(target - loading * busier, decay(seen, 0.96), prior=0.05).repeat(
        steps, axis=1
    )
    context = np.s_[:, len(calendar) - steps :]
    named |= {"site_target": busier[context], "site_known": 1.0 * known[context]}
    repeats = {f"site_{name}": static[name].repeat(len(target), axis=0) for name in ("peaks_repeat", "wave_repeats")}
    likeness = {"site_loading": loading, "site_correlation": correlation(10 * own, 10 * site)}
    return named | {"site_seen": channels["years_seen"]}, repeats | likeness


def _matching_weeks(seen: Mask, calendar: Array, steps: int) -> Index:
    """(series, steps): the week of a year before that lay most alike among holidays and events.

    A lag costs the squared difference in marked days, in its week and half in each neighbour, and more if not a year.
    """
    marked = np.pad(calendar[:, :, 0] + calendar[:, :, 2], ((1, 1), (0, 0)), constant_values=np.nan).ravel()
    around = sliding_window_view(marked, 21)[::7]  # (span, the days of three weeks)
    now = np.arange(len(calendar) - steps, len(calendar))
    candidates = now[:, None] - _LAGS
    apart = np.nan_to_num(around[now, None] - around[candidates]).reshape(steps, len(_LAGS), 3, 7).sum(axis=3)
    cost = apart**2 @ [0.5, 1, 0.5] + 6 * (_LAGS != YEAR) + 0.5 * np.abs(_LAGS - YEAR)
    # Only weeks after a series' first may match, since the calendar need not reach further back.
    starts = seen.argmax(axis=1)[:, None, None]
    allowed = np.minimum(candidates, now[:, None] - YEAR) > starts
    return np.asarray(now - _LAGS[np.where(allowed, cost, 1e9 + (_LAGS != YEAR)).argmin(axis=2)])
