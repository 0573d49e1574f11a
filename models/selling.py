"""How recent weeks' demand came about: on which days, in how many lines and at what price."""

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models.history import History
from coldcast.models.scale import Scale, average, fading, last


def selling(history: History, days: Array, demand: Array, seen: Mask, scale: Scale) -> tuple[list[Array], list[Array]]:
    """Channels (series, weeks) and traits (series, 1), for the weeks of `demand`. `days` is (7, series, weeks)."""
    weeks = demand.shape[1]
    sold = days.sum(axis=0)
    daily = sold.any(axis=1, keepdims=True)
    shares = days / (sold + 1e-9)
    usual = shares.sum(axis=2, keepdims=True) + 0.05
    usual /= usual.sum(axis=0)

    def pace(part: slice) -> Array:
        """The change in score had the whole week gone like these days."""
        expected = usual[part].sum(axis=0)
        whole = (days[part].sum(axis=0) + 0.02 * sold) / (expected + 0.02)
        return scale.score(whole) - scale.score(sold)

    peak = shares.max(axis=0)
    but_peak = scale.score(sold * (1 - peak) * 7 / 6) - scale.score(sold)
    open_days = (days > 0).mean(axis=0, dtype=np.float32)
    paces = [pace(slice(6, 7)), pace(slice(4, 7)), pace(slice(0, 2))]

    normal, promoted, marked_down = last(history.price_types, weeks).transpose(2, 0, 1) * seen
    lines = normal + promoted + marked_down
    weights = fading(seen, 0.85)
    usual_lines = average(lines, weights)
    busy = np.log((lines + 0.3 * usual_lines + 0.1) / (1.3 * usual_lines + 0.1)) / (scale.spread + 0.1)

    price = last(history.price, weeks)
    priced = (price > 0) & (demand > 0)
    price = np.log(np.where(priced, price, 1))
    price = (price - average(price, priced)) * priced
    price_spread = average(np.abs(price), priced)

    channels = [*paces, but_peak, peak, open_days, busy, price / (price_spread + 0.02)]
    channels += [promoted / (lines + 1e-9), marked_down / (lines + 1e-9)]
    traits = [daily, np.log1p(usual_lines) / 2, price_spread * 8, usual[6] * 7, average(open_days, weights)]
    return channels, traits
