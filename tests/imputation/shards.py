"""Small helpers that the imputer's tests share."""

import numpy as np

from coldcast.imputation.online import Imputer
from coldcast.imputation.run import run


def imputer_of(skus, warehouses=None):
    imputer = Imputer()
    names = range(len(skus)) if warehouses is None else warehouses
    imputer.track(warehouses=[f"w{name}" for name in names], skus=[str(sku) for sku in skus])
    return imputer


def fill(readings, **flows):
    """All series are one SKU."""
    return run(imputer_of([0] * readings.shape[1]), readings, **flows)


def step(imputer, hour, reading, ordered=0.0, received=0.0):
    reading = np.array(reading, float)
    ordered, received = (np.broadcast_to(flow, reading.shape) for flow in (ordered, received))
    return imputer.step(hour=hour, hour_of_week=hour % 168, reading=reading, ordered=ordered, received=received)


def correct(imputer, *readings):
    """From (series, hour, reading) triples to {(series, hour): revised}."""
    series, hour, reading = np.array(readings, float).reshape(-1, 3).T
    found = imputer.correct(series=series.astype(int), hour=hour.astype(int), reading=reading)
    return dict(zip(zip(found.series.tolist(), found.hour.tolist(), strict=True), found.quantity, strict=True))


def rmse(estimate, truth, where):
    return np.sqrt(np.mean(np.square(estimate - truth)[where]))
