import doctest

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from coldcast.imputation import online
from coldcast.imputation.online import STALE_HOURS
from coldcast.research.peers.simple import carry_forward
from tests.imputation.shards import correct, fill, imputer_of, rmse, step

NONE = np.nan
pytestmark = pytest.mark.filterwarnings("error")


def hide(truth, seed=0, rate=0.2):
    """Drops readings at random, and for 12 hours in every 100. Returns what is left, and the later hidden cells."""
    hour, site = np.indices(truth.shape)
    hidden = (np.random.default_rng(seed).random(truth.shape) < rate) | ((hour + 25 * site) % 100 > 87)
    hidden[0] = False
    return np.where(hidden, NONE, truth), hidden & (hour >= len(truth) // 2)


def sawtooth(hours=600, sites=4):
    """Sells by day, and is filled up at 05:00 when under half full. Returns the level, orders and receipts."""
    hour = np.arange(hours)[:, None]
    ordered = np.random.default_rng(1).poisson(np.where(hour % 24 > 7, 6, 0), (hours, sites)).astype(float)
    level, received = np.full((hours, sites), 400.0), np.zeros((hours, sites))
    for at in range(1, hours):
        received[at] = (at % 24 == 5) * (level[at - 1] < 200) * (400 - level[at - 1])
        level[at] = level[at - 1] + received[at] - ordered[at]
    return level, ordered, received


def test_the_example_in_the_module_runs():
    assert doctest.testmod(online) == (0, 5)


def test_the_first_gap_follows_the_ledger_and_neither_zero_nor_a_straight_line():
    filled = fill(np.array([[30, NONE, NONE, 26]]).T, ordered=np.array([[0, 0, 4, 0]]).T)
    np.testing.assert_allclose(filled.revised[:, 0], [30, 30, 26, 26], atol=0.1)
    assert filled.low[1, 0] < 29 < 31 < filled.high[1, 0]


def test_zero_is_a_reading():
    assert 35 < fill(np.array([[0, 40, NONE, 40]]).T).revised[2, 0] < 45
    assert fill(np.array([[40, 0, NONE, 0]]).T).revised[2, 0] < 5


def test_an_exact_ledger_gives_the_exact_level():
    level, ordered, received = sawtooth()
    filled = fill(hide(level)[0], ordered=ordered, received=received)
    assert np.abs(filled.live - level)[1:].max() < 0.5


def test_orders_help_without_receipts():
    level, ordered, _ = sawtooth(sites=24)  # enough for many deliveries to fall in gaps
    readings, scored = hide(level)
    error = np.abs(fill(readings, ordered=ordered).live - level)[scored]
    assert error.mean() < 0.6 * np.abs(carry_forward(readings) - level)[scored].mean()
    assert error.mean() < np.abs(fill(readings).live - level)[scored].mean()


def test_a_feed_that_never_moves_the_stock_loses_its_trust():
    readings, scored = hide(np.full((300, 1), 50.0))
    filled = fill(readings, ordered=np.random.default_rng(0).poisson(3, readings.shape))
    assert rmse(filled.live, 50, scored) < 0.5


def test_a_daily_rhythm_carries_on_while_every_sensor_is_silent():
    hour = np.arange(400)[:, None]
    level = 100 + 50 * np.sin(hour * np.pi / 12 + np.arange(3)) + np.random.default_rng(0).normal(size=(400, 3))
    silent = np.broadcast_to(hour >= 350, level.shape)
    assert rmse(fill(np.where(silent, NONE, level)).live, level, silent) < 5


@pytest.mark.parametrize("sites", [4, 100])
def test_sites_that_move_together_fill_each_other(sites):
    rng = np.random.default_rng(0)
    level = 1000 + (5 * rng.normal(size=(520, 1)) * rng.choice([-1, 1], sites) + rng.normal(size=(520, sites))).cumsum(
        0
    )
    readings, scored = hide(level, rate=0.1)
    scored[:400] = False  # two weekly refits have been made by then
    assert rmse(fill(readings).live, level, scored) < 0.6 * rmse(carry_forward(readings), level, scored)


def test_stock_that_stands_still_is_left_still_before_and_after_a_jump():
    level = np.repeat([[80.0], [200], [170]], 200, 0)
    readings, _ = hide(level)
    error = np.abs(fill(readings).live - level)[np.isnan(readings) & (carry_forward(readings) == level)]
    assert error[:40].max() < 0.1
    assert error.mean() < 1


@pytest.mark.parametrize("wild", ["readings", "received"])
def test_one_wild_number_does_no_lasting_harm(wild):
    level = sawtooth()[0]
    readings, scored = hide(level)
    inputs = {"readings": readings, "received": np.zeros_like(level)}
    clean = rmse(fill(**inputs).live, level, scored)
    inputs[wild][250] = 9e8
    assert rmse(fill(**inputs).live, level, scored) < 1.25 * clean


def test_the_unit_of_stock_does_not_matter():
    readings, scored = hide(sawtooth(300)[0])
    assert rmse(fill(readings * 1000).live / 1000, fill(readings).live, scored) < 0.1


def test_live_estimates_do_not_see_their_own_hour_or_any_later():
    readings = hide(sawtooth(260)[0])[0]
    other = readings.copy()
    other[250, 0], other[251:] = 7, 7
    np.testing.assert_allclose(fill(other).live[:251, 0], fill(readings).live[:251, 0], rtol=1e-5)


def test_a_series_is_filled_from_its_first_reading_until_it_is_stale():
    imputer = imputer_of([0, 0])
    assert not imputer.active
    step(imputer, 0, [5, NONE])
    for hour in range(1, STALE_HOURS + 1):
        assert imputer.active
        np.testing.assert_allclose(step(imputer, hour, [NONE, NONE]).live, [5, NONE], atol=0.01)
    assert not imputer.active
    after = step(imputer, STALE_HOURS + 1, [9, NONE])
    assert np.isnan(after.live).all()
    assert not len(after.revisions.hour)


QUANTITIES = st.sampled_from([0, -3, 1e-6, 0.1, 7, 1e5, 9e8, 1e12])


@settings(max_examples=12, phases=[Phase.generate])
@given(arrays(float, (80, 3), elements=QUANTITIES | st.just(NONE)), arrays(float, (2, 80, 3), elements=QUANTITIES))
def test_any_readings_and_flows_give_finite_ordered_estimates_that_are_not_negative(readings, flows):
    readings[0] = 1
    filled = fill(readings, ordered=flows[0], received=flows[1], first_hour=STALE_HOURS - 40)
    assert (np.diff([0 * filled.low, filled.low, filled.live, filled.high], axis=0)[:, 1:] >= 0).all()
    assert np.isfinite([filled.high[1:], filled.revised[1:]]).all()
    assert (filled.revised[np.isnan(readings)] >= 0).all()


def test_a_feed_that_is_always_late_ends_as_well_informed_as_one_on_time():
    level, ordered, _ = sawtooth(200, sites=1)
    readings, late = hide(level)[0], imputer_of([0])
    for hour in range(200):
        if hour >= 3 and not np.isnan(readings[hour - 3, 0]):
            correct(late, (0, hour - 3, readings[hour - 3, 0]))
        live = step(late, hour, [NONE], ordered[hour] * (hour > 3)).live
    readings[197:], ordered[:4] = NONE, 0
    np.testing.assert_array_equal(live, fill(readings, ordered=ordered).live[-1])


def test_a_late_reading_in_an_open_gap_moves_the_hours_on_both_sides_and_the_next_estimate():
    imputer = imputer_of([0])
    for hour, reading in enumerate([10, NONE, NONE, NONE]):
        step(imputer, hour, [reading], ordered=hour == 3)
    revised = correct(imputer, (0, 2, 12))
    assert revised.keys() == {(0, 1), (0, 3)}
    assert 10 < revised[0, 1] < 12
    assert revised[0, 3] == pytest.approx(11, abs=0.7)
    assert step(imputer, 4, [NONE]).live == pytest.approx(11, abs=1)


def test_late_readings_in_a_closed_gap_bend_it_and_leave_the_present_alone():
    imputer = imputer_of([0])
    for hour, reading in enumerate([10, *[NONE] * 6, 10]):
        step(imputer, hour, [reading])
    revised = correct(imputer, (0, 4, 16), (0, 2, 16))
    assert revised == pytest.approx({(0, 1): 13, (0, 3): 16, (0, 5): 14, (0, 6): 12}, abs=0.05)
    assert step(imputer, 8, [NONE]).live == pytest.approx(10, abs=0.05)


def test_a_replaced_last_reading_is_built_on():
    imputer = imputer_of([0])
    step(imputer, 0, [10])
    step(imputer, 1, [NONE])
    assert correct(imputer, (0, 0, 20)) == pytest.approx({(0, 1): 20}, abs=0.05)
    assert step(imputer, 2, [NONE]).live == pytest.approx(20, abs=0.05)


def test_a_first_reading_may_be_late_and_come_before_any_step():
    imputer = imputer_of([0])
    assert correct(imputer, (0, 100, 10), (0, 102, 10)).keys() == {(0, 101)}
    assert step(imputer, 110, [NONE]).live == pytest.approx(10, abs=0.05)


def test_late_readings_in_skipped_hours_give_what_they_would_in_stepped_ones():
    stepped, skipped = imputer_of([0, 1]), imputer_of([0, 1])
    for hour in range(110):
        step(stepped, hour, [NONE, NONE])
    for imputer in (stepped, skipped):
        for reading in [(0, 100, 10), (1, 101, 50), (0, 103, 8), (1, 106, 44)]:
            correct(imputer, reading)
    np.testing.assert_array_equal(step(skipped, 110, [NONE, NONE]).high, step(stepped, 110, [NONE, NONE]).high)


def test_the_longest_gap_stays_near_the_truth_and_mostly_inside_its_interval():
    level = sawtooth(500 + STALE_HOURS)[0]
    silent = np.broadcast_to(np.arange(len(level))[:, None] >= 500, level.shape)
    filled = fill(np.where(silent, NONE, level))
    assert rmse(filled.live, level, silent) < 1.2 * level.std()
    assert ((filled.low <= level) & (level <= filled.high))[silent].mean() > 0.7


def test_a_large_stock_that_only_drifts_is_not_given_a_rhythm():
    level = 1000 + np.random.default_rng(0).normal(size=(520, 8)).cumsum(0)
    readings, scored = hide(level)
    assert rmse(fill(readings).live, level, scored) < 1.15 * rmse(carry_forward(readings), level, scored)
