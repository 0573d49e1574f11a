"""What the network reads: channels for each of the last WINDOW weeks and the coming ones, and traits of each series.

Nothing here looks across SKUs or at weeks before a series starts, so a forecast is the same in any batch.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import HORIZONS, History
from coldcast.models.scale import Scale, average, fading
from coldcast.models.seasons import likeness, past_years
from coldcast.models.smoothing import smooth

MEMORY = 160  # weeks read
WINDOW = 22  # weeks that the BiLSTM steps through, before the coming ones
STEPS = WINDOW + HORIZONS
CHANNELS, TRAITS = 40, 32


@dataclass(frozen=True)
class Features:
    steps: Array  # (series, STEPS, CHANNELS)
    traits: Array  # (series, TRAITS)
    scale: Scale


def features(history: History) -> Features:
    demand = _last(history.demand, MEMORY, np.nan)
    seen = ~np.isnan(demand)
    demand = np.fmax(demand, 0)
    scale = Scale.of(demand, seen)
    score = scale.score(demand) * seen
    known = np.concatenate([seen, np.ones((len(seen), HORIZONS), bool)], axis=1)
    calendar = _last(history.calendar[None], MEMORY + HORIZONS)[0]
    promotion = _last(history.promotion, MEMORY + HORIZONS)
    discount = _last(history.discount, MEMORY + HORIZONS)

    breaks, make_up, events = calendar.sum(axis=1).T / 3
    eve = np.append(calendar[1:, :4, 0].sum(axis=1), np.float32(0)) / 3
    effects, lifts = _effects(score, seen, [promotion, 4 * discount, breaks, eve, events])
    years, year_traits = past_years(score, seen, calendar, STEPS)
    recent, recent_seen = score[:, -WINDOW:], seen[:, -WINDOW:]
    sold, selling_traits = _selling(history, demand[:, -WINDOW:], recent_seen, scale)
    smoothed = np.nan_to_num(scale.score(smooth(np.where(seen, demand, np.nan)[:, -WINDOW - 4 :])[:, 4:]))

    shared = [recent, demand[:, -WINDOW:] == 0, promotion[:, -STEPS:], *years[:3], effects[0], effects[2] + effects[3]]
    plans = [discount * 4, breaks, make_up, events, calendar[:, :5, 0].sum(axis=1) / 3]
    own = [
        *shared,
        *years[3:],
        effects[1],
        effects[3],
        effects[4],
        *sold,
        smoothed,
        recent_seen,
        np.arange(1 - WINDOW, HORIZONS + 1).clip(0) / 2,
        *(plan[..., -STEPS:] for plan in plans),
    ]
    steps = np.zeros((len(seen), CHANNELS, STEPS), np.float32)
    for index, channel in enumerate(own):
        steps[:, index, : channel.shape[-1]] = channel
    steps *= known[:, None, -STEPS:]
    steps.clip(-8, 8, out=steps)
    others, company = _other_warehouses(steps[:, : len(shared)], known[:, -STEPS:], history.sku, scale.spread)
    steps[:, len(own) :] = others * known[:, None, -STEPS:]

    traits = [
        *_habits(demand, score, seen, scale),
        *lifts,
        *year_traits,
        *selling_traits,
        average(promotion[:, :MEMORY], fading(seen, 0.98)) * 3,
        company,
        likeness(np.diff(steps[:, 0, :WINDOW]), np.diff(steps[:, len(own), :WINDOW])),
    ]
    return Features(steps.transpose(0, 2, 1), np.hstack(traits, dtype=np.float32).clip(-8, 8), scale)


def _last(values: Array | Mask, weeks: int, fill: float = 0) -> Array:
    """The end of axis 1, filled at the front to a length of `weeks`."""
    kept = np.full((len(values), weeks, *values.shape[2:]), fill, np.float32)
    kept[:, -values.shape[1] :] = values[:, -weeks:]
    return kept


def _effects(score: Array, seen: Mask, causes: list[Array]) -> tuple[list[Array], list[Array]]:
    """Each cause's expected effect on each step, and its lift, by ridge regression of weekly changes on its own."""
    change, weights = np.diff(score), fading(seen[:, :-1], 0.995)
    effects, lifts = [], []
    for cause in causes:
        moved = np.diff(cause[..., :MEMORY])
        weighted = weights * moved
        lift = (np.vecdot(weighted, change) / (np.vecdot(weighted, moved) + 2))[:, None]
        effects.append(lift * cause[..., -STEPS:])
        lifts.append(lift)
    return effects, lifts


def _selling(history: History, demand: Array, seen: Mask, scale: Scale) -> tuple[list[Array], list[Array]]:
    """How each recent week's demand came about: on which days, in how many lines and at what price."""
    days = np.fmax(_last(history.days, WINDOW), 0).transpose(2, 0, 1).copy() * seen  # (7, series, WINDOW)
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

    normal, promoted, marked_down = _last(history.price_types, WINDOW).transpose(2, 0, 1) * seen
    lines = normal + promoted + marked_down
    weights = fading(seen, 0.85)
    usual_lines = average(lines, weights)
    busy = np.log((lines + 0.3 * usual_lines + 0.1) / (1.3 * usual_lines + 0.1)) / (scale.spread + 0.1)

    price = _last(history.price, WINDOW)
    priced = (price > 0) & (demand > 0)
    price = np.log(np.where(priced, price, 1))
    price = (price - average(price, priced)) * priced
    price_spread = average(np.abs(price), priced)

    channels = [*paces, but_peak, peak, open_days, busy, price / (price_spread + 0.02)]
    channels += [promoted / (lines + 1e-9), marked_down / (lines + 1e-9)]
    traits = [daily, np.log1p(usual_lines) / 2, price_spread * 8, usual[6] * 7, average(open_days, weights)]
    return channels, traits


def _habits(demand: Array, score: Array, seen: Mask, scale: Scale) -> list[Array]:
    """The long view of a series, which the window alone would miss."""
    slow = fading(seen, 0.98)
    usual = average(score, slow)
    apart = (score - usual).clip(-8, 8) * seen
    change = np.diff(score).clip(-8, 8) * seen[:, :-1]
    return [
        np.log(scale.level.clip(0.01, 1000)) / 3,
        np.log(scale.spread) + 1.5,
        scale.centre * 2,
        np.log(seen.sum(axis=1, keepdims=True)) - 3,
        usual,
        average(score, fading(seen, 0.92)),
        average(np.abs(apart), slow),
        average(apart, slow * (apart < 0)),
        average(np.sign(apart), slow) * 3,
        average(np.abs(change), slow[:, 1:]),
        average((demand == 0).astype(np.float32), slow) * 2,
        *(likeness(apart[:, lag:], apart[:, :-lag]) for lag in (1, 4, 13)),
        *(likeness(change[:, lag:], change[:, :-lag]) for lag in (1, 2)),
    ]


def _other_warehouses(channels: Array, known: Mask, sku: Index, spread: Array) -> tuple[Array, Array]:
    """The mean of (series, channels, STEPS) over the SKU's other series, and how much those count beside this one."""
    rows = np.arange(len(sku))
    members = csr_array((np.ones(len(sku)), (np.unique(sku, return_inverse=True)[1], rows)))

    def others(values: Array) -> Array:
        flat = values.reshape(len(sku), -1).astype(float)
        rest: Array = members.T @ (members @ flat) - flat
        return rest.astype(np.float32).reshape(values.shape)

    weights = known / (spread + 0.1)  # a steady series says more about the SKU than an erratic one
    total = others(weights)
    mean = others(channels * weights[:, None]) / (total[:, None] + 0.01)
    return mean, np.log1p(total[:, -1:] / weights[:, -1:])
