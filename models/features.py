"""What the network reads: channels for each of the last WINDOW weeks and the coming ones, and traits of each series.

Nothing here looks across SKUs or at weeks before a series starts, so a forecast is the same in any batch.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.models.history import HORIZONS, History
from coldcast.models.scale import Scale, average, fading, last
from coldcast.models.seasons import likeness, past_years
from coldcast.models.selling import selling
from coldcast.models.smoothing import smooth

MEMORY = 160  # weeks read
WINDOW = 22  # weeks that the BiLSTM steps through, before the coming ones
STEPS = WINDOW + HORIZONS
CHANNELS, TRAITS = 44, 35
_PLAIN_PEAK = 20
# Pay days: a wave a month long, whose phase the regression finds.
_MONTHS = [
    wave(np.arange(MEMORY + HORIZONS, dtype=np.float32) * (2 * np.pi * 7 * 12 / 365.25)) for wave in (np.sin, np.cos)
]


@dataclass(frozen=True)
class Features:
    steps: Array  # (series, STEPS, CHANNELS)
    traits: Array  # (series, TRAITS)
    scale: Scale
    peak: Array  # (series,); the largest week

    def traits_in_any_unit(self) -> Array:
        """The starter learnt that a small level means a rare item. A fractional one may just be sold by the tonne."""
        small = (self.peak < _PLAIN_PEAK) & (self.peak % 1 > 0)
        traits = self.traits.copy()
        traits[small, 0] = _size(self.scale.level[small, 0] * _PLAIN_PEAK / self.peak[small])
        return traits


def features(history: History) -> Features:
    demand = last(history.demand, MEMORY, np.nan)
    seen = ~np.isnan(demand)
    promotion = last(history.promotion, MEMORY + HORIZONS)
    days = np.fmax(last(history.days, WINDOW), 0).transpose(2, 0, 1).copy() * seen[:, -WINDOW:]
    demand, days = _without_freaks(np.fmax(demand, 0), days, promotion[:, :MEMORY] > 0)
    scale = Scale.of(demand, seen)
    score = scale.score(demand) * seen
    known = np.concatenate([seen, np.ones((len(seen), HORIZONS), bool)], axis=1)
    calendar = last(history.calendar[None], MEMORY + HORIZONS)[0]
    discount = last(history.discount, MEMORY + HORIZONS)

    breaks, make_up, events = calendar.sum(axis=1).T / 3
    weekdays_off = calendar[:, :5, 0].sum(axis=1) / 2
    eve = np.append(weekdays_off[1:], np.float32(0))
    continued = promotion * np.roll(promotion, 1, axis=1)
    effects, lifts = _effects(score, seen, [promotion, 4 * discount, weekdays_off, eve, events, continued])
    of_promotion, of_discount, of_holiday, of_eve, of_event, _ = effects
    years, year_traits = past_years(score, seen, calendar, STEPS)
    recent, recent_seen = score[:, -WINDOW:], seen[:, -WINDOW:]
    sold, selling_traits = selling(history, days, demand[:, -WINDOW:], recent_seen, scale)
    smoothed = np.nan_to_num(scale.score(smooth(np.where(seen, demand, np.nan)[:, -WINDOW - 4 :])[:, 4:]))

    # A channel of WINDOW weeks is 0 in the coming ones. The shared ones are also read from the other warehouses.
    shared = [recent, demand[:, -WINDOW:] == 0, promotion[:, -STEPS:], *years[:3], of_promotion, of_holiday + of_eve]
    plans = [discount * 4, breaks, make_up, events, weekdays_off]
    own = [
        *shared,
        *years[3:],
        of_discount,
        of_eve,
        of_event,
        np.add(*_effects(score, seen, _MONTHS)[0]),
        *_like_planned(score, seen, promotion),
        *sold,
        continued[:, -STEPS:],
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
        _size(scale.level),
        *_habits(demand, score, seen, scale),
        *lifts,
        *year_traits,
        *selling_traits,
        average(promotion[:, :MEMORY], fading(seen, 0.98)) * 3,
        company,
        average(np.maximum(score - 2, 0), fading(seen, 0.98)) * 3,
        score[:, -52:].max(axis=1, keepdims=True) / 2,
        likeness(np.diff(steps[:, 0, :WINDOW]), np.diff(steps[:, len(own), :WINDOW])),
    ]
    return Features(
        steps.transpose(0, 2, 1), np.hstack(traits, dtype=np.float32).clip(-8, 8), scale, demand.max(axis=1)
    )


def _without_freaks(demand: Array, days: Array, promoted: Mask) -> tuple[Array, Array]:
    """Cap a week that dwarfs the others, so that one vast order sets no scale. `days` is (7, series, WINDOW).

    A promotion may go higher, and so may a rise that fills several days.
    """
    third, second = np.sort(demand, axis=1)[:, -3:-1].T
    active = np.count_nonzero(demand, axis=1)
    usual = np.select([active >= 8, active >= 3], [third, second], np.float32(1e30))
    cap = usual[:, None] * np.where(promoted, np.float32(40), np.float32(6))
    second_day = np.where(days < days.max(axis=0), days, days.min(axis=0)).max(axis=0)
    cap[:, -WINDOW:] = np.maximum(cap[:, -WINDOW:], 20 * second_day)
    return np.minimum(demand, cap), np.minimum(days, cap[:, -WINDOW:])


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


def _like_planned(score: Array, seen: Mask, promotion: Array) -> list[Array]:
    """The mean and the spread of the score in past weeks that were, like each step, on promotion or off it."""
    on = promotion > 0
    moments = []
    for weights in (fading(seen & on[:, :MEMORY], 0.985), fading(seen & ~on[:, :MEMORY], 0.93)):
        mean = average(score, weights, prior=0.05)
        moments.append((mean, average(np.abs(score - mean), weights, prior=0.05)))
    return [np.where(on[:, -STEPS:], promoted, plain) for promoted, plain in zip(*moments, strict=True)]


def _size(level: Array) -> Array:
    size: Array = np.log(level.clip(0.01, 1000)) / 3
    return size


def _habits(demand: Array, score: Array, seen: Mask, scale: Scale) -> list[Array]:
    """The long view of a series, which the window alone would miss."""
    slow = fading(seen, 0.98)
    usual = average(score, slow)
    apart = (score - usual).clip(-8, 8) * seen
    change = np.diff(score).clip(-8, 8) * seen[:, :-1]
    return [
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
