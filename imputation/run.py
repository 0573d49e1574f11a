"""Runs the online imputer over a whole matrix of readings, for pretraining, studies and tests."""

from dataclasses import dataclass

import numpy as np

from coldcast.domain.arrays import Array
from coldcast.imputation.online import Imputer


@dataclass(frozen=True, kw_only=True)
class Filled:
    """Arrays are (hours, series). `revised` is the reading where there is one."""

    live: Array
    low: Array
    high: Array
    revised: Array


def run(
    imputer: Imputer, readings: Array, *, ordered: Array | float = 0, received: Array | float = 0, first_hour: int = 0
) -> Filled:
    """`readings` is (hours, series), NaN where missing. Hour 0 is a Monday's 00:00."""
    live, low, high, revised = estimates = np.empty((4, *readings.shape))
    hours = zip(readings, *(np.broadcast_to(flow, readings.shape) for flow in (ordered, received)), strict=True)
    for row, (reading, out, into) in enumerate(hours):
        hour = first_hour + row
        step = imputer.step(hour=hour, hour_of_week=hour % 168, reading=reading, ordered=out, received=into)
        estimates[:, row] = step.live, step.low, step.high, np.where(np.isnan(reading), step.live, reading)
        here = step.revisions.hour >= first_hour
        revised[step.revisions.hour[here] - first_hour, step.revisions.series[here]] = step.revisions.quantity[here]
    return Filled(live=live, low=low, high=high, revised=revised)
