"""What the network is shown of one series in one hour. Nothing here has a unit, so any scale of stock looks the same.

Hints are corrections that some simple rule would make to the plain estimate, over the scale of its error. The other
cues tell the network which of them to believe. Changing either needs a new pretraining.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.columns import soften
from coldcast.imputation.habits import SCORED, Habits
from coldcast.imputation.ledger import Ledger
from coldcast.imputation.precedents import ALL_DAYS, DAY_TYPE, Usual

HINTS = SCORED + 8
CUES = HINTS + SCORED + 31


@dataclass(frozen=True, kw_only=True)
class Plain:
    """The estimate before the network corrects it: the last reading, the ledger, the clock and the factors."""

    level: Array
    last_reading: Array
    gap: Array  # hours since then
    expected: Array  # the clock's part
    common: Array  # (2, series); the factors' part: all of it, and that of the last few hours
    shared: Array  # this hour's surprise, as the other sites imply it
    explained: Array  # the share of its variance that they explain
    unit: Array  # the size of an hour's move
    scale: Array  # of the error
    hour_scale: Array  # of the error that one hour adds
    reach: Array  # the unit of the interval's widths


def cues(plain: Plain, usual: Usual, ledger: Ledger, habits: Habits, sku_record: Array) -> Array:
    """(CUES, series), hints first. `sku_record` is the mean of `habits.record` over the SKU's sites."""
    scale, unit = plain.scale, plain.unit
    drift, size, rising, still = habits.manner
    bottom, top = habits.bounds()
    span = top - bottom + unit
    room = np.array([top - plain.level, plain.level - bottom, plain.level])
    offset = usual.offset[DAY_TYPE]

    move, offsets = usual.move - usual.move[DAY_TYPE], usual.offset - offset
    move[DAY_TYPE], offsets[DAY_TYPE] = plain.expected, offset
    scored = [move, offsets, usual.pull * offset, habits.lately[:3], ledger.reported * ledger.trust]
    others = [plain.common[0], offset - habits.lately[4], plain.common[1], usual.hour_move, drift * plain.gap]
    near_bounds = np.minimum(room[:2] - 2 * scale, 0)
    hints = soften(np.concatenate([*scored, [*others, ledger.unfilled, scale], near_bounds]) / scale, 8)

    # How much more of each hint would have paid lately: the one part of the weighing that is learned while running.
    record = habits.record + 2 * sku_record
    slopes = record[0] / (record[1] + 30 / habits.memory())
    advised = soften(np.asarray(sum(slopes * hints[:SCORED])), 4)

    spreads = np.sqrt([usual.variance[ALL_DAYS], usual.offset_variance, habits.variances[1]])
    ratios: list[Any] = [
        [plain.gap, scale / unit, plain.hour_scale / scale, span / unit, 1 + plain.last_reading / span],
        [
            size / unit + 0.01,
            spreads[2] / unit + 0.01,
            1 + np.minimum(habits.readings, 500) / 24,
            0.1 + habits.lately[3],
        ],
        spreads[:2] / scale + 0.1,
        usual.days[1:] + 0.2,
    ]
    shares = np.concatenate([room / span, [(plain.last_reading - bottom) / span, ledger.booked / span]])
    signs = [plain.gap == 1, rising, still, 2 * plain.explained, plain.shared, np.minimum(ledger.evidence[1], 1)]
    parts: list[Any] = [hints, [advised], 2 * slopes, 0.7 * np.log(np.concatenate(ratios)), soften(shares, 2), signs]
    return np.concatenate([*parts, 2 * usual.pull, ledger.trust - 1], dtype=np.float32)
