import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter

from coldcast.models.smoothing import smooth

totals = st.lists(st.floats(0, 1e6), min_size=1, max_size=30).map(np.array)


@given(totals)
def test_each_week_is_the_end_of_scipys_filter_on_the_weeks_so_far(values):
    expected = [
        savgol_filter(values[:end], 5, 2)[-1] if end >= 5 else values[end - 1] for end in range(1, len(values) + 1)
    ]
    np.testing.assert_allclose(smooth(values[None])[0], np.maximum(expected, 0), atol=1e-6)


@given(totals, st.integers(1, 8))
def test_weeks_before_a_series_starts_stay_unknown_and_change_nothing(values, late):
    smoothed = smooth(np.append([np.nan] * late, values)[None])[0]
    assert np.isnan(smoothed[:late]).all()
    np.testing.assert_array_equal(smoothed[late:], smooth(values[None])[0])
