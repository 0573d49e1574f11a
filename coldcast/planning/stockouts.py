"""Sales lost while stock was empty or the order feed was down.

Demand in an hour is the day's rate times the hour's share of a day. Both are fitted in turn, to the hours that had
stock, over the last WEEKS weeks. A day's exposure is the share of its traffic that found stock, and

    rate = (sold + k usual) / (exposure + k)        lost = rate (1 - exposure)        k = _PRIOR_LINES, in days

`usual` leans likewise on recent weeks, so a sell-out in the first hour is not multiplied into a day of such hours.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.planning.ratio import ratio

WEEKS = 8
_BRIDGED_HOURS = 26  # two empty readings this close vouch for the hours between; daily counts are not punctual
_DELISTED_DAYS = 14  # without a sale; an empty shelf is then a choice
_WEEK_WEIGHTS = 0.7 ** np.arange(WEEKS - 1, -1, -1, dtype=np.float32)  # a half-life of two weeks
_PRIOR_LINES = 24  # a day's rate trusts its week's, and a week's the recent ones, as much as so many order lines
_PRIOR_WEEKDAYS = 0.2  # a weekday's factor leans on 1 by so many days, enough for one that never had stock
_THIN_DAYS = 2  # an hour that had stock on fewer days is not scaled up any further
_LINES_PER_WEEK_LOST = 15  # the cap: each so many lines in the window allow one mean week of uplift
_BULK = 2  # a day counts for at most so many times the third best
_MAX_DEVIATIONS = 3  # a day's demand is at most so many standard deviations above both its sales and the usual


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The last WEEKS weeks. The loss is wanted for the last of them."""

    sold: Array  # (series, WEEKS, 7)
    lines: Array  # (series, WEEKS)
    by_hour: Array  # (series, WEEKS, 24); sold in each hour of the day
    empty: Array  # (series, WEEKS, 7, 24); share of each hour without stock
    sellouts: Array  # (series, WEEKS, 7); times that a sale took the last of the stock
    known: Mask  # (series, WEEKS, 7); days from the series' first sale that are over
    silent: Mask  # (series, WEEKS, 7); days on which the order feed was down


def empty_hours(*, empty: Mask, stocked: Mask, selling: Mask) -> tuple[Array, Mask]:
    """The share of each hour without stock, and the hours in which a sale took the last of it.

    All are (series, hours). `empty` and `stocked` are measurements at the hour's end; `selling` hours hold a sale.
    """
    before, after = _previous(empty | stocked), _next(empty | stocked)
    bridged = _at(empty, before) & _at(empty, after) & (after - before <= _BRIDGED_HOURS)
    # Where sales go on at zero, the zero stops nobody: a stuck sensor, back orders or goods that only pass through.
    # So a spell between two readings with stock is believed only if at most one of its bridged hours holds a sale.
    sales_so_far = np.cumsum(np.pad(bridged & selling, ((0, 0), (1, 1))), axis=1, dtype=np.int16)
    believed = _at(sales_so_far, _next(stocked) + 1) - _at(sales_so_far, _previous(stocked) + 1) <= 1
    edge = (empty | np.pad(empty[:, :-1], ((0, 0), (1, 0)))) & ~bridged  # empty at one end only, so for half the hour
    return ((bridged & ~selling) + np.float32(0.5) * edge) * believed, empty & edge & selling & believed


def lost_sales(evidence: Evidence) -> Array:
    """(series, 7), for the last week."""
    usable = evidence.known & ~evidence.silent
    third_best = np.sort(evidence.sold.reshape(len(usable), -1), axis=1)[:, -3, None, None]
    ordinary = np.where(third_best > 0, np.minimum(evidence.sold, _BULK * third_best), evidence.sold)
    sold = ordinary * usable
    lines = evidence.lines.sum(axis=1)
    # Stock that is bought to order always sells out, so sell-outs count only as far as other lines outnumber them.
    sellouts = evidence.sellouts.sum(axis=(1, 2))
    credit = np.where(evidence.sellouts > 0, ratio(lines - sellouts, sellouts).clip(0, 1)[:, None, None], 1)
    # The line that takes the last of the stock is cut short, by half of what it asks beyond one unit.
    line_size = ratio(ordinary.sum(axis=(1, 2)), lines)
    truncated = evidence.sellouts * credit * usable * np.maximum(line_size - 1, 0)[:, None, None] / 2
    rate, usual, exposure = _fit(evidence, sold + truncated, usable)

    lost = np.minimum(rate * (1 - exposure) * credit + truncated, _most_lost(sold, usable & (exposure > 0.99)))
    lost *= usable & _listed(sold, evidence.silent)
    weeks = np.maximum(usable.sum(axis=(1, 2)) / 7, 1)
    cap = sold.sum(axis=(1, 2)) / weeks * lines / _LINES_PER_WEEK_LOST
    capped = lost[:, -1] * np.minimum(ratio(cap, lost[:, -1].sum(axis=1)), 1)[:, None]
    in_outages = np.maximum(usual - evidence.sold, 0) * (evidence.known & evidence.silent)
    return np.asarray(capped + in_outages[:, -1])


def _most_lost(sold: Array, stocked: Mask) -> Array:
    """What the days that had stock make credible, so that a steady item which sold its usual has lost nothing."""
    days = stocked.sum(axis=(1, 2), keepdims=True, dtype=np.float32)
    usual = _usual_rate(sold * stocked, stocked.astype(np.float32), np.ones_like(days[..., 0]))
    mean = ratio((sold * stocked).sum(axis=(1, 2), keepdims=True), days)
    deviation = np.sqrt(ratio(((sold - mean) ** 2 * stocked).sum(axis=(1, 2), keepdims=True), days))
    return np.where(days >= 7, np.maximum(usual - sold, 0) + _MAX_DEVIATIONS * deviation, np.inf)


def _fit(evidence: Evidence, demand: Array, usable: Mask) -> tuple[Array, Array, Array]:
    """Each day's rate, its week's rate for that weekday, and the share of its traffic that found stock."""
    complete = evidence.known[..., -1:]  # the hours of an open week hold sales of a day that is not over
    # The hours also hold bulk orders and slips that the till took back, and a week swollen by them says little.
    kept = np.minimum(ratio(demand.sum(axis=2), evidence.by_hour.sum(axis=2)), 1)[..., None]
    by_hour = (evidence.by_hour * kept**2 * complete).sum(axis=1)
    timed = (evidence.by_hour * complete).sum(axis=(1, 2)) > 0.5 * (demand * complete).sum(axis=(1, 2))
    # Orders with only a date do not say when traffic comes, so only days that are nearly all empty count.
    whole_days = (evidence.empty.mean(axis=-1) > 0.75) & (demand == 0)
    prior_days = ratio(_PRIOR_LINES * usable.sum(axis=(1, 2), dtype=np.float32), evidence.lines.sum(axis=1))
    prior_days = prior_days.clip(1, 7)[:, None, None]
    rate = usable.astype(np.float32)
    for _ in range(3):
        weights = rate * (usable & complete)
        offered = weights.sum(axis=(1, 2))[:, None] - np.einsum("swdh,swd->sh", evidence.empty, weights)
        pattern = ratio(by_hour, np.maximum(offered, _THIN_DAYS * rate.mean(axis=(1, 2))[:, None]))
        missed = np.einsum("swdh,sh->swd", evidence.empty, ratio(pattern, pattern.sum(axis=1, keepdims=True)))
        exposure = usable * (1 - np.where(timed[:, None, None], missed, whole_days))
        usual = _usual_rate(demand, exposure, prior_days[..., 0])
        rate = (demand + prior_days * usual) / (exposure + prior_days)
    return rate, usual, exposure


def _usual_rate(demand: Array, exposure: Array, prior_days: Array) -> Array:
    """A week's level times the weekday's factor, (series, WEEKS, 7)."""
    mean = ratio(demand.sum(axis=(1, 2)), exposure.sum(axis=(1, 2)))[:, None]
    weekday = ratio(demand.sum(1) + _PRIOR_WEEKDAYS * mean, (exposure.sum(1) + _PRIOR_WEEKDAYS) * mean)[:, None]
    total, days = demand.sum(axis=2), (exposure * weekday).sum(axis=2)
    recent = ratio(total @ _WEEK_WEIGHTS, days @ _WEEK_WEIGHTS)[:, None]
    return np.asarray(((total + prior_days * recent) / (days + prior_days))[..., None] * weekday)


def _listed(sold: Array, silent: Mask) -> Mask:
    selling = ((sold > 0) | silent).reshape(len(sold), -1)
    unsold_days = np.arange(selling.shape[1]) - _previous(selling)
    return (unsold_days <= _DELISTED_DAYS).reshape(sold.shape)


def _previous(flags: Mask) -> Index:
    """The place of the last flag before each place, or -1."""
    places = np.where(flags[:, :-1], np.arange(flags.shape[1] - 1, dtype=np.int16), -1)
    return np.maximum.accumulate(np.pad(places, ((0, 0), (1, 0)), constant_values=-1), axis=1)


def _next(flags: Mask) -> Index:
    """The place of the first flag at or after each place, or the length."""
    places = np.where(flags, np.arange(flags.shape[1], dtype=np.int16), flags.shape[1])
    return np.minimum.accumulate(places[:, ::-1], axis=1)[:, ::-1]


def _at(values: NDArray[Any], places: Index) -> NDArray[Any]:
    """Places just outside either end give 0."""
    return np.take_along_axis(np.pad(values, ((0, 0), (0, 1))), places, axis=1)
