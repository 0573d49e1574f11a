"""How recent weeks' demand came about: on which days, in how many lines and at what price."""

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models.history import History
from coldcast.models.scale import FAST_DECAY, Named, Scale, average, decay, last


def sold_on_promotion(price_types: Array) -> Mask:
    """(series, weeks): whether a good share of the week's lines had that price type."""
    normal, promoted, marked_down = price_types.transpose(2, 0, 1)
    return np.asarray(promoted > 0.3 * (normal + promoted + marked_down))


def selling(history: History, days: Array, demand: Array, seen: Mask, scale: Scale) -> tuple[Named, Named]:
    """Channels (series, weeks) and static features, for the weeks of `demand`. `days` is (7, series, weeks)."""
    weeks = demand.shape[1]
    sold = days.sum(axis=0)
    shares = days / (sold + 1e-9)
    usual = shares.sum(axis=2, keepdims=True) + 0.05
    usual /= usual.sum(axis=0)

    def pace(part: slice) -> Array:
        """The change in the target had the whole week gone like these days."""
        whole = (days[part].sum(axis=0) + 0.02 * sold) / (usual[part].sum(axis=0) + 0.02)
        return scale.normalise(whole) - scale.normalise(sold)

    peak = shares.max(axis=0)
    but_peak = scale.normalise(sold * (1 - peak) * 7 / 6) - scale.normalise(sold)
    open_days = (days > 0).mean(axis=0, dtype=np.float32)

    normal, promoted, marked_down = last(history.price_types, weeks).transpose(2, 0, 1) * seen
    lines = normal + promoted + marked_down
    weights = decay(seen, FAST_DECAY)
    usual_lines = average(lines, weights)
    busy = np.log((lines + 0.3 * usual_lines + 0.1) / (1.3 * usual_lines + 0.1)) / (scale.spread + 0.1)

    price = last(history.price, weeks)
    priced = (price > 0) & (demand > 0)
    price = np.log(np.where(priced, price, 1))
    price = (price - average(price, priced)) * priced
    price_spread = average(np.abs(price), priced)

    channels = {"sunday_pace": pace(slice(6, 7)), "weekend_pace": pace(slice(4, 7)), "opening_pace": pace(slice(0, 2))}
    channels |= {"but_peak_pace": but_peak, "peak_share": peak, "selling_days": open_days, "lines": busy}
    channels |= {"promoted_lines": promoted / (lines + 1e-9), "markdown_lines": marked_down / (lines + 1e-9)}
    static = {"has_days": sold.any(axis=1, keepdims=True), "log_lines": np.log1p(usual_lines) / 2}
    static |= {"sunday_share": 7 * usual[6], "selling_day_share": average(open_days, weights)}
    return channels | {"price": price / (price_spread + 0.02)}, static | {"price_deviation": 8 * price_spread}
