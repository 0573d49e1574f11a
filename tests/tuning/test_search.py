import numpy as np
from skopt.space import Integer, Real, Space

from coldcast.models.metadata import Trial
from coldcast.tuning.search import DIVERGED, best, search

SPACE = Space([Real(0, 1, transform="normalize", name="x"), Integer(1, 100, transform="normalize", name="size")])


def bowl(settings):
    return (settings["x"] - 0.3) ** 2 + (settings["size"] / 100 - 0.6) ** 2, 1


def test_the_search_beats_random_points():
    found = [best(search(bowl, SPACE, trials=14, seed=seed)).loss for seed in range(3)]
    blind = [min(bowl({"x": x, "size": size})[0] for x, size in SPACE.rvs(14, seed)) for seed in range(30)]
    assert np.mean(found) < np.mean(blind) / 3


def test_diverging_trials_are_recorded_and_avoided():
    trials = search(lambda settings: (np.nan, 1) if settings["x"] > 0.6 else bowl(settings), SPACE, trials=14, seed=0)
    assert DIVERGED in [each.loss for each in trials]
    assert best(trials).loss < 0.02


def test_a_search_in_which_everything_diverges_ends():
    assert [each.loss for each in search(lambda _: (np.inf, 1), SPACE, trials=7, seed=0)] == [DIVERGED] * 7


def test_cheap_trials_are_preferred_where_size_buys_nothing():
    trials = search(lambda settings: ((settings["x"] - 0.3) ** 2, settings["size"]), SPACE, trials=14, seed=0)
    assert np.median([each.settings["size"] for each in trials[5:]]) < 15


def test_the_best_earlier_trial_that_fits_is_tried_first():
    good, poor = {"x": 0.3, "size": 60.0}, {"x": 0.9, "size": 2.0}
    earlier = [Trial(poor, 0.7, 1), Trial({"x": 5.0, "size": 1.0}, 0, 1), Trial({"y": 0.5}, 0, 1), Trial(good, 0.1, 1)]
    assert [each.settings for each in search(bowl, SPACE, trials=2, seed=0, earlier=earlier)] == [good, poor]
