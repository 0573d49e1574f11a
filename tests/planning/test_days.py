import numpy as np
import pytest

from coldcast.models.history import HORIZONS, LEVELS, Forecast
from coldcast.planning.days import PAST_WEEKS, split


def split_one(weekly, past, today):
    forecast = Forecast(mean=np.full((1, HORIZONS), weekly), quantiles=np.tile(2 * weekly * LEVELS, (1, HORIZONS, 1)))
    past = np.pad(past, (7 * PAST_WEEKS + today - len(past), 7 - today), constant_values=np.nan).reshape(1, -1, 7)
    return split(forecast, past, np.zeros((1, PAST_WEEKS + HORIZONS, 7), bool), today, 28)


def test_days_follow_the_item_s_weekdays_and_a_change_within_the_week():
    week = np.array([5.0, 5, 5, 5, 10, 40, 0])
    assert split_one(70.0, np.tile(week, 8), 0).mean[0, :7] == pytest.approx(week, abs=0.01)
    assert split_one(70.0, np.array([10.0] * 56 + [30] * 4), 4).mean[0, 0] > 22
