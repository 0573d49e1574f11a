"""What the imputer saves. `state-0.1.0.safetensors` holds the state in which coldcast 0.1.0 ended `warmed`."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from coldcast.domain.errors import ColdcastError
from tests.imputation.shards import imputer_of, step

RELEASED = Path(__file__).with_name("state-0.1.0.safetensors")
FIRST, LAST = 490_000, 490_200
SKUS = ["a", "a", "a", "b"]


def play(imputer, hours):
    """Three sites that move together, each with gaps, and a series that is never read."""
    for hour in hours:
        sites = np.arange(3)
        level = 100 + 20 * np.sin(hour * np.pi / 12 + sites) + hour**2 % 23 + hour * (sites + 2) % 5
        reading = np.where((hour + 5 * sites) % 16 < 3, np.nan, level.round())
        last = step(imputer, hour, [*reading, np.nan], ordered=hour % 3, received=5 * (hour % 7 == 0))
    return last


def warmed():
    imputer = imputer_of(SKUS)
    play(imputer, range(FIRST, LAST))
    return imputer


def test_every_stored_array_has_the_name_layout_and_meaning_that_it_had_in_0_1_0():
    """If this fails, checkpoints would be misread: raise the format, and migrate."""
    released, today = load_file(RELEASED), warmed().state()
    assert {k: (v.dtype, v.shape) for k, v in today.items()} == {k: (v.dtype, v.shape) for k, v in released.items()}
    for name, array in released.items():
        # Another processor may round a packed value the other way, or give a factor the other sign.
        sized = np.abs if name == "loadings" else np.asarray
        slack = 1 if array.dtype == np.int8 else 0.05
        np.testing.assert_allclose(sized(today[name]).astype(float), sized(array), rtol=0, atol=slack, err_msg=name)


def test_a_state_of_0_1_0_goes_on_as_an_imputer_that_never_stopped():
    restored, hours = imputer_of(SKUS), range(LAST, LAST + 30)
    restored.restore(load_file(RELEASED))
    found, expected = play(restored, hours), play(warmed(), hours)
    np.testing.assert_allclose([found.live, found.high], [expected.live, expected.high], rtol=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [lambda array: None, lambda array: array[1:], lambda array: array[..., :0], lambda array: array.astype(float)],
    ids=["missing", "shorter", "no series", "another type"],
)
def test_any_spoiled_array_is_refused_by_name_and_nothing_changes(spoil):
    released, imputer = load_file(RELEASED), imputer_of(SKUS)
    before = save(imputer.state())
    for name in released.keys() - {"format"}:
        state = {key: array for key, array in (released | {name: spoil(released[name])}).items() if array is not None}
        with pytest.raises(ColdcastError, match=f"'{name}'"):
            imputer.restore(state)
    assert save(imputer.state()) == before


def test_the_state_of_one_series_is_not_spread_over_many():
    with pytest.raises(ColdcastError, match=r"float32\(2, 1\) as 'at_anchor.common', where float32\(2, 4\) belongs"):
        imputer_of(SKUS).restore(imputer_of(["a"]).state())


@pytest.mark.parametrize(
    ("change", "message"),
    [({"filter.new": np.zeros(4)}, "'filter.new'"), ({"format": np.array([2])}, "another version")],
)
def test_an_unknown_array_or_format_is_refused(change, message):
    with pytest.raises(ColdcastError, match=message):
        imputer_of(SKUS).restore(load_file(RELEASED) | change)


def test_state_is_a_copy_of_bounded_size():
    imputer = imputer_of(SKUS)
    before = imputer.state()
    untouched = save(before)
    play(imputer, range(30))
    assert save(before) == untouched
    assert len(save(imputer.state())) == len(untouched) < len(SKUS) * 11_000
