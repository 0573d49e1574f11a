"""The simulation by slots, against one that follows each lot."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldcast.planning import policy
from coldcast.planning.lots import Lots
from coldcast.planning.projection import expected_course

DAYS = 8
LOT = st.tuples(st.integers(0, 2), st.integers(1, 30), st.integers(-1, 6), st.sampled_from([1, 2, 3, 5, 7, np.inf]))


@given(st.lists(LOT, min_size=1, max_size=9), st.lists(st.integers(0, 15), min_size=3 * DAYS, max_size=3 * DAYS))
def test_stock_leaves_first_to_expire_first_out(lots, demand):
    row, quantity, arrives, spoils = np.array(lots).T
    demand = np.reshape(demand, (3, DAYS)).astype(float)
    course = expected_course(
        Lots(row=row.astype(int), quantity=quantity, arrives=arrives.astype(int), spoils=spoils), demand
    )
    left = quantity.copy()
    for (series, day), wanted in np.ndenumerate(demand):
        here = [lot for lot in np.argsort(spoils) if row[lot] == series and arrives[lot] <= day < spoils[lot]]
        for lot in here:
            taken = min(left[lot], wanted)
            left[lot], wanted = left[lot] - taken, wanted - taken
        waste = sum(left[lot] for lot in here if spoils[lot] == day + 1)
        assert [course[name][series, day] for name in ("unmet", "waste", "stock")] == [
            wanted,
            waste,
            left[here].sum() - waste,
        ]


@pytest.mark.parametrize(("level", "enough"), [(0.5, 50), (0.95, 95), (0.999, 100)])
def test_the_quantile_is_the_least_that_is_enough_so_often(level, enough):
    assert policy.quantile(np.arange(100.0, 0, -1)[None], np.array([level])) == enough
