"""What the network reads, by name: channels for each recent and coming week, and static features of each series.

Nothing here looks across SKUs or at weeks before a series starts, so a forecast is the same in any batch.
Factors such as `3 * share` only bring a feature to about unit size. Weights were trained on them, so they stay.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.models.cleaning import filled, without_bulk
from coldcast.models.history import History
from coldcast.models.scale import (
    SLOW_DECAY,
    DayScale,
    Named,
    Scale,
    average,
    correlation,
    decay,
    in_whole_units,
    last,
    variogram,
)
from coldcast.models.seasons import YEAR, past_years, site_years, unpromoted
from coldcast.models.selling import selling, sold_on_promotion
from coldcast.models.site_index import SiteIndex
from coldcast.models.smoothing import SMOOTHING_WEEKS, smooth
from coldcast.models.spec import Spec

HISTORY_WEEKS = 160  # three years, and the weeks by which festivals move
CONTEXT_WEEKS = 22  # that the BiLSTM steps through, before the coming ones
LIMIT = 8  # of any feature's size, so that no odd series takes the network far from what it was trained on
_PLAIN_PEAK = 20  # a weekly total from which an item no longer looks rare
_MONTH_RADIANS = 2 * np.pi * 7 * 12 / 365.25  # that a month-long wave turns in a week
# These channels are also read from the SKU's other warehouses.
_POOLED = ("target", "zero", "promotion", "year_matched", "year_wave", "year_peaks", "promotion_effect", "break_effect")


@dataclass(frozen=True)
class Features:
    steps: Array  # (series, the recent and coming weeks or days, the spec's channels)
    static: Array  # (series, the spec's static features)
    scale: Scale | DayScale
    peak: Array  # (series,); the largest week or day
    recent: Array  # (series,); the mean of the last four weeks, for a week or a day
    whole: Mask  # (series,); sold in whole units
    shut: Mask  # (series, horizons); days on which it has never sold in earlier years
    season: Array  # (horizons,); factors on the forecast, which were taken out of all the above

    def static_in_any_unit(self, spec: Spec) -> Array:
        """Revision 1 learnt that a small level means a rare item. A fractional one may just be sold by the tonne."""
        if "log_level" not in spec.static or not isinstance(self.scale, Scale):
            return self.static
        small = (self.peak < _PLAIN_PEAK) & (self.peak % 1 > 0)
        level = _log_level(self.scale.level[small] * _PLAIN_PEAK / self.peak[small, None])
        static = self.static.copy()
        static[np.ix_(small, np.equal(spec.static, "log_level"))] = level
        return static


def features(history: History, spec: Spec, site: SiteIndex | None = None) -> Features:
    if history.horizons < spec.horizons:
        raise ColdcastError(f"The model forecasts {spec.horizons} weeks, and plans reach only {history.horizons}.")
    history = history.select(slice(None), history.weeks, spec.horizons)
    bulk_orders: Array = np.zeros(len(history.sku))
    whole = in_whole_units(history.demand)
    if spec.revision > 1:
        history, bulk_orders = without_bulk(history)
    season = site.season(history) if site else np.ones(len(history.calendar), np.float32)
    history, past = filled(history), season[: history.weeks]
    history = replace(history, demand=history.demand / past, days=history.days / past[:, None])
    span, steps = HISTORY_WEEKS + spec.horizons, CONTEXT_WEEKS + spec.horizons
    demand, promotion = last(history.demand, HISTORY_WEEKS, np.nan), last(history.promotion, span)
    seen, recent = ~np.isnan(demand), np.s_[:, -CONTEXT_WEEKS:]
    days = np.fmax(last(history.days, CONTEXT_WEEKS), 0).transpose(2, 0, 1).copy() * seen[recent]
    demand, days = _cap_outliers(np.fmax(demand, 0), days, promotion[:, :HISTORY_WEEKS] > 0)
    scale = Scale.of(demand, seen)
    target = scale.normalise(demand) * seen
    calendar = last(history.calendar[None], span)[0]

    plan = _plan(promotion, last(history.discount, span), calendar)
    lift = _lifts(target, seen, plan)
    effect = {name: lift[name] * plan[name][..., -steps:] for name in lift}
    plain = target
    if spec.revision > 1:
        declared = sold_on_promotion(last(history.price_types, HISTORY_WEEKS))
        plain = unpromoted(target, seen, np.maximum(promotion[:, :HISTORY_WEEKS], declared))
    year_channels, year_static = past_years(plain, seen, calendar, steps)
    index = np.full(history.day, np.nan) if site is None else site.over(history) / past.repeat(7)
    site_channels, site_static = site_years(
        last(index.reshape(1, -1, 7), HISTORY_WEEKS, np.nan), plain, seen, scale, calendar, steps
    )
    closed = last(history.closed[:, : history.weeks] @ np.full(7, 1 / 7, np.float32), HISTORY_WEEKS)
    selling_channels, selling_static = selling(history, days, demand[recent], seen[recent], scale)
    smoothed = smooth(np.where(seen, demand, np.nan)[:, 1 - SMOOTHING_WEEKS - CONTEXT_WEEKS :])[recent]
    channels = {name: values[..., -steps:] for name, values in plan.items()} | year_channels | selling_channels
    channels |= _like_weeks(target, seen, promotion, steps) | {f"{name}_effect": effect[name] for name in effect}
    channels |= {
        **site_channels,
        "closed": closed[recent],
        "nothing": scale.normalise(np.zeros((1, steps), np.float32)) / 2,
        "year_promotion": (target - plain)[:, span - YEAR - steps : span - YEAR] * (promotion[:, -steps:] > 0),
        "target": target[recent],
        "smoothed": np.nan_to_num(scale.normalise(smoothed)),
        "zero": demand[recent] == 0,
        "seen": seen[recent].astype(np.float32),
        "horizon": np.interp(np.arange(steps) + 1 - CONTEXT_WEEKS, [0, 4, 52], [0, 2, 10]),
        "break_effect": effect["holiday"] + effect["eve"],
        "month_effect": effect["month_sine"] + effect["month_cosine"],
    }
    known = np.pad(seen[recent], ((0, 0), (0, spec.horizons)), constant_values=True)
    others, others_weight = other_warehouses(_stacked(channels, _POOLED, known), known, history.sku, scale.spread)
    channels |= {f"others_{name}": others[:, index] for index, name in enumerate(_POOLED)}

    changes = np.diff(_stacked(channels, ("target", "others_target"), known)[..., :CONTEXT_WEEKS])
    static = _summary(demand, target, seen, scale) | year_static | selling_static | variogram(plain, seen)
    static |= {f"{name}_lift": lift[name] for name in lift}
    static["promotion_share"] = 3 * average(promotion[:, :HISTORY_WEEKS], decay(seen, SLOW_DECAY))
    static |= site_static | {"site_breadth": np.full_like(scale.level, np.log1p(site.breadth) / 2 if site else 0)}
    static |= {"whole_units": 1.0 * whole[:, None], "closed_share": 3 * average(closed, decay(seen, 0.93))}
    static["log_count"] = static["log_level"] * whole[:, None]
    static["bulk_orders"] = repeated_bulk(bulk_orders)[:, None]
    static |= {"others_weight": others_weight, "others_correlation": correlation(changes[:, 0], changes[:, 1])}
    columns = np.hstack([static[name] for name in spec.static], dtype=np.float32).clip(-LIMIT, LIMIT)
    stack, latest = _stacked(channels, spec.channels, known).mT, average(demand[:, -4:], seen[:, -4:])[:, 0]
    shut = np.zeros((len(whole), spec.horizons), bool)
    return Features(stack, columns, scale, demand.max(axis=1), latest, whole, shut, season[history.weeks :])


def repeated_bulk(count: Array) -> Array:
    """One bulk order says nothing of the next."""
    return np.asarray(np.log(np.maximum(count, 1)))


def _stacked(channels: Named, names: tuple[str, ...], known: Mask) -> Array:
    """(series, names, steps). A channel is 0 before its series starts, and one of past weeks is 0 in the coming."""
    stack = np.zeros((len(known), len(names), known.shape[1]), np.float32)
    for index, name in enumerate(names):
        stack[:, index, : channels[name].shape[-1]] = channels[name]
    stack *= known[:, None]
    return stack.clip(-LIMIT, LIMIT, out=stack)


def _cap_outliers(demand: Array, days: Array, promoted: Mask) -> tuple[Array, Array]:
    """So that one vast order sets no scale. `days` is (7, series, CONTEXT_WEEKS).

    cap = max(6 * the third largest week, or 40 * on promotion; 20 * the week's own second largest day), so a rise
    that fills several days stays. With under 8 selling weeks the second largest stands in, and under 3 have no cap.
    """
    third, second = np.sort(demand, axis=1)[:, -3:-1].T
    active = np.count_nonzero(demand, axis=1)
    usual = np.select([active >= 8, active >= 3], [third, second], np.float32(1e30))
    cap = usual[:, None] * np.where(promoted, np.float32(40), np.float32(6))
    second_day = np.where(days < days.max(axis=0), days, days.min(axis=0)).max(axis=0)
    cap[:, -CONTEXT_WEEKS:] = np.maximum(cap[:, -CONTEXT_WEEKS:], 20 * second_day)
    return np.minimum(demand, cap), np.minimum(days, cap[:, -CONTEXT_WEEKS:])


def _plan(promotion: Array, discount: Array, calendar: Array) -> Named:
    """What is known of each week beforehand, as (series, span) or (span,)."""
    plan = dict(zip(("break_days", "make_up_days", "event"), calendar.sum(axis=1).T / 3, strict=True))
    plan["holiday"] = calendar[:, :5, 0].sum(axis=1) / 2  # days off from Monday to Friday
    plan["eve"] = np.append(plan["holiday"][1:], np.float32(0))
    month = np.arange(len(calendar), dtype=np.float32) * _MONTH_RADIANS  # pay days; the regression finds their phase
    plan |= {"month_sine": np.sin(month), "month_cosine": np.cos(month), "discount": 4 * discount}
    return plan | {"promotion": promotion, "continued": promotion * np.roll(promotion, 1, axis=1)}


def _lifts(target: Array, seen: Mask, plan: Named) -> Named:
    """Ridge regression of the target's weekly changes dy on each cause's dx: sum(w dx dy) / (sum(w dx^2) + 2)."""
    change, weights, lifts = np.diff(target), decay(seen[:, :-1], 0.995), {}
    for name in ("promotion", "discount", "holiday", "eve", "event", "continued", "month_sine", "month_cosine"):
        moved = np.diff(plan[name][..., :HISTORY_WEEKS])
        weighted = weights * moved
        lifts[name] = (np.vecdot(weighted, change) / (np.vecdot(weighted, moved) + 2))[:, None]
    return lifts


def _like_weeks(target: Array, seen: Mask, promotion: Array, steps: int) -> Named:
    """The target's mean and mean absolute deviation in past weeks that were, like each step, on promotion or off."""
    past, on = promotion[:, :HISTORY_WEEKS] > 0, promotion[:, -steps:] > 0
    found: Named = {}
    # Promotions are few, so they are kept longer.
    for name, rates in (("like", (0.985, 0.93)), ("recent_like", (0.92, 0.75)), ("long_like", (0.998, 0.985))):
        weights = decay(seen & past, rates[0]), decay(seen & ~past, rates[1])
        means = [average(target, each, prior=0.05) for each in weights]
        apart = [average(np.abs(target - mean), each, prior=0.05) for mean, each in zip(means, weights, strict=True)]
        found |= {f"{name}_mean": np.where(on, *means), f"{name}_deviation": np.where(on, *apart)}
    return found


def _log_level(level: Array) -> Array:
    return np.asarray(np.log(level.clip(0.01, 1000)) / 3)


def _summary(demand: Array, target: Array, seen: Mask, scale: Scale) -> Named:
    """The long view of a series, which its recent weeks alone would miss. acf is the autocorrelation at a lag."""
    slow = decay(seen, SLOW_DECAY)
    mean = average(target, slow)
    apart = (target - mean).clip(-LIMIT, LIMIT) * seen
    change = np.diff(target).clip(-LIMIT, LIMIT) * seen[:, :-1]
    return {
        "log_level": _log_level(scale.level),
        "log_spread": np.log(scale.spread) + 1.5,
        "centre": 2 * scale.centre,
        "log_age": np.log(seen.sum(axis=1, keepdims=True)) - 3,
        "long_mean": mean,
        "short_mean": average(target, decay(seen, 0.92)),
        "deviation": average(np.abs(apart), slow),
        "downside": average(apart, slow * (apart < 0)),
        "skew": 3 * average(np.sign(apart), slow),
        "change": average(np.abs(change), slow[:, 1:]),
        "zero_share": 2 * average((demand == 0).astype(np.float32), slow),
        "spikes": 3 * average(np.maximum(target - 2, 0), slow),
        "year_max": target[:, -YEAR:].max(axis=1, keepdims=True) / 2,
        **{f"acf_{lag}": correlation(apart[:, lag:], apart[:, :-lag]) for lag in (1, 4, 13)},
        **{f"change_acf_{lag}": correlation(change[:, lag:], change[:, :-lag]) for lag in (1, 2)},
    }


def other_warehouses(channels: Array, known: Mask, sku: Index, spread: Array) -> tuple[Array, Array]:
    """The weighted mean of (series, channels, steps) over the SKU's other series, and log(1 + their weight / own)."""
    members = csr_array((np.ones(len(sku)), (np.unique(sku, return_inverse=True)[1], np.arange(len(sku)))))

    def others(values: Array) -> Array:
        flat = values.reshape(len(sku), -1).astype(float)
        return np.asarray(members.T @ (members @ flat) - flat, np.float32).reshape(values.shape)

    weights = known / (spread + 0.1)  # a steady series says more about the SKU than an erratic one
    total = others(weights)
    mean = others(channels * weights[:, None]) / (total[:, None] + 0.01)
    return mean, np.log1p(total[:, -1:] * (spread + 0.1))
