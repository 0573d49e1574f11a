"""A plan goes by the clock, so a day of 23 or 25 hours changes nothing in it."""

from datetime import date, datetime, time, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from coldcast.api.history import Buying, Site, Tuning, replay


@pytest.mark.slow
@pytest.mark.parametrize("sunday", [date(2026, 3, 29), date(2025, 10, 26)])
@pytest.mark.parametrize(("read", "planned"), [(14.5, 14.5), (10, 31), (0, 48)])
def test_the_plan_is_that_of_a_zone_whose_clocks_do_not_change(sunday, read, planned):
    """Hours count from Sunday's start. A has times of day, B only dates, and an order of A is due on Sunday."""
    midnight = datetime.combine(sunday, time())
    days = [midnight + timedelta(days=day) for day in range(-34, 3)]
    orders = [
        {"time": str(day + timedelta(hours=at)), "sku": "A", "quantity": 3} for day in days for at in range(8, 20)
    ]
    orders += [{"time": str(day.date()), "sku": "B", "quantity": 36} for day in days]
    orders += [{"time": str(days[-9] + timedelta(hours=9)), "sku": "A", "quantity": 20, "due": str(sunday)}]
    found = [
        replay(
            pl.DataFrame(orders, infer_schema_length=None),
            balances=[{"time": midnight + timedelta(hours=read), "sku": sku, "quantity": 110} for sku in "AB"],
            purchases=[{"sku": "A", "quantity": 10, "due": sunday + timedelta(days=2)}],
            as_of=midnight + timedelta(hours=planned),
            site=Site(time_zone=zone),
            tuning=Tuning(trials=0),
            buying=Buying(lead_time_days=3, shelf_life_days=5, case_size=1),
        ).outlook.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
        for zone in ("Europe/Berlin", "Africa/Lagos")
    ]
    assert found[0]["buy"].max() > 0
    assert_frame_equal(*(each.drop("note") for each in found), abs_tol=0.01)  # 49 hours are over two days
