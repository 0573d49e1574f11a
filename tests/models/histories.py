from datetime import date

import numpy as np

from coldcast.domain.calendar import day_marks, festivals
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History, hashed
from coldcast.models.spec import WEEKLY


def weekly(demand, horizons=WEEKLY.horizons, promotion=0, **fields) -> History:
    """A history of weekly totals alone, with a SKU for each series. `promotion` marks whole weeks from the first."""
    demand = np.array(demand, float, ndmin=2)
    series, weeks = demand.shape
    span, sku, promotion = (series, weeks + horizons, 7), fields.get("sku", np.arange(series)), np.atleast_2d(promotion)
    promoted = np.zeros(span, bool)
    promoted[:, : promotion.shape[1]] = promotion[..., None]
    bare = {
        "first_week": date(2025, 1, 6),
        "sku": sku,
        "names": hashed((f"{row}", f"{each}") for row, each in enumerate(sku)),
        "days": np.full((series, weeks, 7), np.nan),
        "open_days": np.zeros((series, 0)),
        "price_types": (demand > 0)[..., None] * np.array([1.0, 0, 0]),
        "price": np.full((series, weeks), np.nan),
        "promoted": promoted,
        "depth": np.zeros(span),
        "closed": np.zeros(span, bool),
        "calendar": np.zeros((weeks + horizons, 7, 3), bool),
        "festival": np.zeros((weeks + horizons, 7), int),
    }
    return History(demand=demand, **bare | fields)


def daily(days, **fields) -> History:
    """The same from days, the first of which is a Monday."""
    days = np.array(days, float, ndmin=2)
    weeks = days.shape[1] // 7
    whole = days[:, : 7 * weeks].reshape(len(days), weeks, 7)
    return weekly(whole.sum(axis=2), days=whole, open_days=days[:, 7 * weeks :], **fields)


def calendar(site, first, weeks):
    """The fields for a History of so many complete weeks."""
    days = 7 * (weeks + WEEKLY.horizons)
    marks, names = day_marks(site, first, days), festivals(site, first, days)
    return {"first_week": first, "calendar": marks.reshape(-1, 7, 3), "festival": names.reshape(-1, 7)}


def days_of(history, model=None):
    model = model or Forecaster.starter()
    return model.days(history, model.forecast(history), np.ones(len(history.sku), bool))
