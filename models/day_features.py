"""What the daily network reads, by name: channels for each recent and coming day, and static features of each series.

Most channels are rival forecasts of the day, on the target's own scale. The site's index goes through the same sums as
one more series, the last. Arrays have time first, as in day_effects.py, and factors only bring features to unit size.
"""

import numpy as np

from coldcast.domain.arrays import Array, Mask
from coldcast.models.cleaning import like_their_weekday, without_bulk_days
from coldcast.models.day_calendar import alike, always_shut, calendar_effects, day_kinds
from coldcast.models.day_effects import TINY, Effects, decayed
from coldcast.models.features import LIMIT, Features, other_warehouses, repeated_bulk
from coldcast.models.history import History
from coldcast.models.network import CONTEXT_DAYS
from coldcast.models.scale import DayScale, Named, in_whole_units, variogram
from coldcast.models.selling import sold_on_promotion
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import Spec

_FESTIVE_WEIGHT = np.array([1, 0.03, 0.1, 0.3, 0.3, 0.3, 0.5, 0.6], np.float32)  # by kind of day, in level and weekdays
_LEVEL_DECAY, _SPREAD_DECAY, _SLOW_DECAY = 0.94, 0.87, 0.98  # the first for each day of age, the others for each week
_PLANNED_WEEKS = 26  # the latest, in which only the plan says what was on promotion


def day_features(history: History, spec: Spec, site: SiteIndex | None = None) -> Features:
    days, bulk = without_bulk_days(history.daily(), history)
    days = like_their_weekday(days, bulk)
    series, steps = len(days), CONTEXT_DAYS + spec.horizons
    past = max(CONTEXT_DAYS, history.day + -history.day % 7)
    front, own = past - history.day, np.s_[..., :series]

    def planned(values: np.ndarray) -> np.ndarray:
        """From (span, 7, ...) to (the past and coming days, ...)."""
        values = values.reshape(-1, *values.shape[2:])[: history.day + spec.horizons]
        return np.concatenate([np.zeros((front, *values.shape[1:]), values.dtype), values])

    demand = np.full((past, series + 1), np.nan, np.float32)
    demand[front:, :series], demand[front:, series] = days.T, site.over(history) if site else np.nan
    size = np.fmax.reduce(demand[-2 * CONTEXT_DAYS :], initial=0)
    size = np.where(size > 0, size, np.fmax.reduce(demand, initial=TINY))  # so that no sum depends on the unit
    seen, sold = (
        each.reshape(-1, 7, series + 1).astype(np.float32) for each in (demand >= 0, np.fmax(demand / size, 0))
    )
    promoted = np.zeros((past + spec.horizons, series + 1), np.float32)
    promoted[own] = planned(_promoted(history).transpose(1, 2, 0))
    festival, calendar = planned(history.festival), planned(history.calendar)
    kinds = day_kinds(festival, calendar)
    ordinary, was_on = _FESTIVE_WEIGHT[kinds[:past]].reshape(-1, 7, 1), promoted[:past].reshape(sold.shape)

    effects = Effects.of(sold, seen, was_on, ordinary)
    weight = seen * ordinary
    level, spread, static = _level_and_spread(sold, weight, effects)
    weekday = np.tile(effects.weekday, (1, steps // 7, 1))
    base, on = level * weekday[1], promoted[-steps:]

    def scaled(values: Array) -> Array:
        return np.asarray(np.arcsinh((values - base) / spread))

    def recent(values: Array) -> Array:
        return values.reshape(past, -1)[-CONTEXT_DAYS:]

    def normalised(values: Array) -> Array:
        return np.asarray(np.arcsinh((values - base[:CONTEXT_DAYS]) / spread) * recent(seen))

    by_calendar, repeats = calendar_effects(sold, seen, effects, promoted, festival, kinds, steps)
    channels = {}
    for name, values in by_calendar.items():
        factor = not name.endswith(("zero", "seen"))
        floor = spread / 2 * (name == "year_wave")  # from which an item that is out of season can rise
        channels[name] = scaled((base + floor) * values - floor) if factor else values
        if f"site_{name}" in spec.channels:
            channels[f"site_{name}"] = scaled((base + floor) * values[:, -1:] - floor) if factor else values[:, -1:]
    lifts = [1 + on * (each - 1) for each in effects.lift]
    zero, miss = weight * (sold == 0), weight * np.abs(sold - effects.expected)
    count = decayed(weight, 0.92) + 0.02
    ahead = np.arange(1 - CONTEXT_DAYS, spec.horizons + 1)[:, None]
    weekdays = (history.day + ahead - 1) % 7
    holiday = kinds[-steps:, None] == 1
    channels |= _like_days(sold, weight, was_on, effects.weekday[1], on, weekday[1], base, spread)
    channels |= {
        "target": normalised(recent(sold)),
        "plain_target": normalised(recent(sold) / lifts[1][:CONTEXT_DAYS]),
        "relative": np.log((recent(sold) + 0.1 * spread) / (level + spread) + 0.2) * recent(seen),
        "zero": recent(seen * (sold == 0)),
        "seen": recent(seen),
        "horizon": np.sqrt(ahead.clip(0)) / 2.5,
        "nothing": scaled(np.zeros(1, np.float32)) / 2,
        "weekday": np.arcsinh((base - level) / spread),
        "recent_weekday": scaled(level * weekday[0]),
        "long_weekday": scaled(level * weekday[2]),
        "site_weekday": scaled(level * weekday[1, :, -1:]) * (site is not None),
        "weekday_zero": np.tile(2 * decayed(zero, 0.92) / count, (steps // 7, 1)),
        "weekday_deviation": np.tile(np.log(decayed(miss, 0.92) / count / spread + 0.2), (steps // 7, 1)),
        "weekend": 1.0 * (weekdays >= 5),
        "promotion": on,
        "discount": np.pad(4 * planned(history.depth.transpose(1, 2, 0))[-steps:], ((0, 0), (0, 1))),
        "fresh_promotion": on * (2 - _share_of_earlier(promoted, steps, 4) - _share_of_earlier(promoted, steps, 21)),
        "promotion_age": np.log1p(_days_running(promoted)[-steps:]) / 2,
        "promotion_left": np.log1p(_days_running(on[::-1])[::-1]) / 2,
        "long_level": scaled((level + spread * np.sinh(static["quarter_mean"])) * weekday[2] * lifts[1]),
        "recent_promotion_effect": scaled(base * lifts[0]),
        "promotion_effect": scaled(base * lifts[1]),
        **dict(zip(("break", "make_up", "event"), calendar[-steps:].T[..., None], strict=True)),
        "holiday": holiday,
        "eve": (kinds[-steps:, None] == 5) + 0.4 * (kinds[-steps:, None] == 7),
        "like_sunday": holiday * scaled(level * effects.weekday[1, (6 - history.day) % 7]),
    }
    pooled = np.stack([channels["target"][own].T, channels["zero"][own].T], axis=1)
    others, others_weight = other_warehouses(
        pooled, recent(seen)[own].T > 0, history.sku, (spread / (level + spread))[own][:, None]
    )
    channels |= {"others_target": others[:, 0].T, "others_zero": others[:, 1].T}

    whole, flat = in_whole_units(days[:, -2 * CONTEXT_DAYS :]), sold.reshape(past, -1)
    residual = ((sold - effects.expected) / effects.yardstick).reshape(past, -1)[-3 * CONTEXT_DAYS :]
    change = np.diff(effects.level, axis=0) / effects.yardstick[1:, 0] * (seen[1:, 0] * seen[:-1, 0])
    shape = effects.weekday[1] - 1
    idle = seen.reshape(past, -1)[::-1] * (flat[::-1].cumsum(axis=0) == 0)  # open days since the last sale
    static |= repeats | {f"site_{name}": values[-1:] for name, values in repeats.items()}
    static |= {
        "log_count": np.log(((level + spread) * size)[own].clip(0.03, 1000)) / 3 * whole,
        "whole_units": 1.0 * whole,
        "log_age": np.log1p(seen.sum(axis=(0, 1)) / 7) - 3,
        "idle": np.log1p(idle.sum(axis=0)) / 2,
        "zero_share": 2 * decayed(zero.sum(axis=1), _SLOW_DECAY) / (decayed(weight.sum(axis=1), _SLOW_DECAY) + TINY),
        "level_change": np.log(decayed(np.abs(change), 0.95) / (decayed(seen[1:, 0], 0.95) + 1) + 0.01) + 3,
        "acf_1": alike(residual[1:], residual[:-1]),
        "acf_7": alike(residual[7:], residual[:-7]),
        "bulk_orders": repeated_bulk(bulk.sum(axis=1)),
        "promotion_lift": np.log(effects.lift[1]),
        "promotion_share": 2 * decayed(recent(seen * was_on), 0.98) / (decayed(recent(seen), 0.98) + TINY),
        "promotion_days": np.log1p((seen * was_on).sum(axis=(0, 1))) / 3,
        "others_weight": others_weight[:, 0],
        "others_correlation": alike(np.diff(pooled[:, 0]).T, np.diff(others[:, 0]).T),
        "site_breadth": np.array([np.log1p(site.breadth) / 2 if site else 0]),
        "site_correlation": alike(residual, residual[:, -1:]),
        "site_loading": alike(change, change[:, -1:]),
        "site_years_seen": by_calendar["years_seen"][CONTEXT_DAYS:, -1:].mean(axis=0),
        "weekday_likeness": 2 * alike(shape, shape[:, -1:]),
    }
    stack = np.zeros((len(spec.channels), steps, series), np.float32)
    for index, name in enumerate(spec.channels):
        stack[index, : len(channels[name])] = channels[name][own]
    stack[:, :CONTEXT_DAYS] *= np.maximum.accumulate(seen.reshape(past, -1)[own])[-CONTEXT_DAYS:]  # 0 before the start
    columns = np.stack([np.broadcast_to(static[name][own], series) for name in spec.static], axis=1, dtype=np.float32)
    scale = DayScale((base[CONTEXT_DAYS:] * size)[own].T, (spread * size)[own][:, None])
    latest = (sold[-4:].sum(axis=(0, 1)) / (seen[-4:].sum(axis=(0, 1)) + TINY) * size)[own]
    peak = (flat.max(axis=0) * size)[own]
    shut = always_shut(sold, seen, effects, festival, spec.horizons)
    stack, columns = stack.clip(-LIMIT, LIMIT, out=stack).T, columns.clip(-LIMIT, LIMIT)
    return Features(
        stack, columns, scale, peak, latest, whole, (shut[own] | shut[:, -1:]).T, np.ones(spec.horizons, np.float32)
    )


def _promoted(history: History) -> Mask:
    """The plan, and older weeks of which only the order lines tell, so that those are not taken for a season."""
    old, promoted = max(history.weeks - _PLANNED_WEEKS, 0), history.promoted.copy()
    unplanned = sold_on_promotion(history.price_types[:, :old]) & (history.promotion[:, :old] == 0)
    promoted[:, :old] |= unplanned[..., None]
    return promoted


def _level_and_spread(sold: Array, weight: Array, effects: Effects) -> tuple[Array, Array, Named]:
    """The level now, a day's mean absolute deviation from what was expected, and static features. All are (series,)."""
    counted, exposure = ((each * weight).reshape(-1, sold.shape[2]) for each in (sold, effects.factor))
    rates = {"week": 0.8, "now": _LEVEL_DECAY, "month": 0.975, "quarter": 0.99, "long": 0.997}
    means = {name: decayed(counted, rate) / (decayed(exposure, rate) + 1e-20) for name, rate in rates.items()}
    level, miss, days = means.pop("now"), sold - effects.expected, weight.sum(axis=1)

    def mean(values: Array, rate: float, prior: Array | float = 0) -> Array:
        """The prior counts as half a day, for a young series that has shown little of its range."""
        total = decayed(days, rate)
        unsure = 0.5 * np.minimum(total, 1)  # nor does a long closure make a series young
        return np.asarray((decayed((values * weight).sum(axis=1), rate) + unsure * prior) / (total + unsure + 1e-20))

    size = np.abs(miss)
    slow = mean(size, _SLOW_DECAY, 0.5 * level)
    spread = mean(np.minimum(size, 5 * slow), _SPREAD_DECAY, 0.5 * level)
    spread = np.maximum(spread, 0.2 * slow) + 0.004 * (level + means["long"]) + 1e-6
    static = {f"{name}_mean": np.arcsinh((values - level) / spread) for name, values in means.items()}
    static |= {
        "log_spread": np.log(spread / (level + 0.3 * spread)) + 1,
        "long_spread": np.log(slow / spread + 0.05),
        "tails": np.log(np.sqrt(mean(size**2, _SLOW_DECAY)) / (slow + TINY) + 0.1) * 2,
        "skew": 3 * mean(np.sign(miss) * (size > 1e-3 * spread), _SLOW_DECAY),
    }
    weeks = (sold * weight).sum(axis=1) / ((effects.factor * weight).sum(axis=1) + 1e-20)
    wandering = variogram(2 * np.arcsinh((weeks - level) / spread).T, days.T > 2)
    return level, spread, static | {name: values[:, 0] for name, values in wandering.items()}


def _like_days(
    sold: Array, weight: Array, was_on: Array, week: Array, on: Array, weekday: Array, base: Array, spread: Array
) -> Named:
    """The mean, zero share and deviation of the latest days that were, like each step, on promotion or off."""
    sold, weight, was_on = sold[-52:], weight[-52:], was_on[-52:]
    found = []
    for like, rate in ((weight * was_on, 0.88), (weight * (1 - was_on), 0.7)):
        days = decayed(like.sum(axis=1), rate) + 1e-12
        level = decayed((like * sold).sum(axis=1), rate) / (decayed((like * week).sum(axis=1), rate) + 1e-12)
        zero, miss = (decayed((like * each).sum(axis=1), rate) / days for each in (sold == 0, abs(sold - level * week)))
        known = like.any(axis=(0, 1))
        mean = np.arcsinh((level * weekday - base) / spread)
        found.append([mean * known, 2 * zero, np.log(miss / spread + 0.2) * known])
    names = "like_mean", "like_zero", "like_deviation"
    return {name: np.where(on > 0, *pair) for name, *pair in zip(names, *found, strict=True)}


def _days_running(promoted: Array) -> Array:
    """(days, series): for how many days on end each has been on promotion, itself included."""
    total = promoted.cumsum(axis=0)
    return np.asarray(total - np.maximum.accumulate(total * (promoted == 0)))


def _share_of_earlier(promoted: Array, steps: int, days: int) -> Array:
    """(steps, series): of so many days before each step, the share that was on promotion."""
    sums = np.pad(promoted[-steps - days :], ((1 + max(steps + days - len(promoted), 0), 0), (0, 0))).cumsum(axis=0)
    return np.asarray((sums[days:-1] - sums[:steps]) / days)
