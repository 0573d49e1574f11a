import numpy as np

from coldcast.imputation.online import Imputer
from coldcast.imputation.strides import Stride, run_together

HOURS = 200


def strides(imputers, readings, start):
    hours = range(500_000 + start, 500_000 + start + HOURS)
    own = (each[start : start + HOURS] for each in readings)
    flows = (
        {"ordered": np.ones((HOURS, each.shape[1])), "received": np.zeros((HOURS, each.shape[1]))} for each in readings
    )
    week = [hour % 168 for hour in hours]
    return [
        Stride(imputer=imputer, hours=hours, hours_of_week=week, readings=read, **flow)
        for imputer, read, flow in zip(imputers, own, flows, strict=True)
    ]


def test_imputers_that_run_together_give_and_keep_what_each_would_alone():
    rng = np.random.default_rng(0)
    readings = [np.where(rng.random((2 * HOURS, 3)) < 0.6, rng.poisson(50, (2 * HOURS, 3)), np.nan) for _ in "AB"]
    readings[1][:HOURS] = np.nan  # alone, it skips these hours
    alone, together = [Imputer(), Imputer()], [Imputer(), Imputer()]
    for imputer, sku in zip(alone + together, "ABAB", strict=True):
        imputer.track(warehouses=["north", "south", "west"], skus=[sku] * 3)
    for start in (0, HOURS):
        run_together(joined := strides(together, readings, start))
        for one, other in zip(strides(alone, readings, start), joined, strict=True):
            np.testing.assert_array_equal(one.run().estimates, other.filled.estimates)
            np.testing.assert_equal(vars(one.filled.revisions), vars(other.filled.revisions))
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_array_equal(
            one.estimates([0, 1, 2], joined[0].hours), other.estimates([0, 1, 2], joined[0].hours)
        )
