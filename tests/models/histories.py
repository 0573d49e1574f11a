from datetime import date

import numpy as np

from coldcast.models.history import History
from coldcast.models.spec import WEEKLY


def weekly(demand, horizons=WEEKLY.horizons, **fields) -> History:
    """A history of weekly totals alone, with a SKU for each series."""
    demand = np.array(demand, float, ndmin=2)
    series, weeks = demand.shape
    bare = {
        "first_week": date(2025, 1, 6),
        "sku": np.arange(series),
        "days": np.full((series, weeks, 7), np.nan),
        "price_types": (demand > 0)[..., None] * np.array([1.0, 0, 0]),
        "price": np.full((series, weeks), np.nan),
        "promotion": np.zeros((series, weeks + horizons)),
        "discount": np.zeros((series, weeks + horizons)),
        "calendar": np.zeros((weeks + horizons, 7, 3), bool),
    }
    return History(demand=demand, **bare | fields)
