import json
from datetime import date
from importlib.resources import files

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.models import forecaster, pretrain
from coldcast.models.forecaster import Forecaster
from coldcast.models.metadata import Metadata, Trial
from coldcast.models.network import Adapter, Starter
from coldcast.models.spec import FORMAT_1, WEEKLY
from tests.golden.stored import stored
from tests.models.histories import weekly


def tuned(bias=0.5):
    adapter = Adapter(64)
    torch.nn.init.constant_(adapter.head.bias, bias)
    about = Metadata(settings={"hidden": 64}, chosen_through=date(2026, 1, 5), trials=(Trial({"l2": 0.1}, 0.9, 2),))
    return Forecaster(Forecaster.starter().network, adapter, about)


def test_a_model_comes_back_from_its_bytes():
    model, history = tuned(), weekly([5, 9, 7, 8])
    copy = Forecaster.from_bytes(model.to_bytes())
    assert (copy.name, copy.metadata) == (model.name, model.metadata)
    assert copy.name.startswith("tuned-")
    assert copy.name != tuned(0.6).name
    np.testing.assert_array_equal(copy.forecast(history).quantiles, model.forecast(history).quantiles)


def test_a_model_of_format_1_keeps_its_name_and_its_forecasts():
    name = "tuned-acb0f4a09959"
    model = Forecaster.from_bytes(stored("models")[name])
    assert (model.name, model.spec) == (name, FORMAT_1)
    history = pretrain.simulated_history(np.random.default_rng(0), series=40, weeks=170)
    history = history.select(np.flatnonzero(~np.isnan(history.demand[:, -1])))
    for each in (model, Forecaster.from_bytes(model.to_bytes())):
        assert each.name == name
        logs = np.log1p(each.forecast(history).quantiles)
        np.testing.assert_allclose(
            logs.sum(axis=(0, 2)), [2056.7552, 2061.351, 2024.5336, 2002.9529], rtol=1e-5
        )  # as 0.1.0 gave


def test_the_starters_file_states_its_spec():
    data = files("coldcast.models").joinpath("starter.safetensors").read_bytes()
    assert b"others_correlation" in data
    assert Forecaster.starter().spec == WEEKLY


def test_inputs_follow_the_names_in_the_file():
    starter = Forecaster.starter()
    network = Starter(replace(WEEKLY, channels=WEEKLY.channels[::-1], static=WEEKLY.static[::-1]))
    weights = starter.network.state_dict()
    for name in ("read_step.weight", "read_traits.0.weight"):
        weights[name] = weights[name].flip(1)
    states, channels, static = weights["mix.weight"].split([192, len(WEEKLY.channels), len(WEEKLY.static)], dim=1)
    network.load_state_dict(weights | {"mix.weight": torch.hstack([states, channels.flip(1), static.flip(1)])})
    model, history = Forecaster.from_bytes(Forecaster(network).to_bytes()), weekly([[5, 9, 7, 8], [0.5, 0.9, 0, 0.8]])
    np.testing.assert_allclose(model.forecast(history).quantiles, starter.forecast(history).quantiles, atol=1e-4)


def test_a_model_gives_the_horizons_and_levels_of_its_file():
    spec = replace(WEEKLY, horizons=13, levels=(0.25, 0.5, 0.75), tails=(), channels=("target",), static=("skew",))
    model = Forecaster.from_bytes(Forecaster(Starter(spec)).to_bytes())
    assert model.forecast(weekly([5, 9, 7], horizons=20)).quantiles.shape == (1, 13, 3)
    with pytest.raises(ColdcastError, match="13 weeks"):
        model.forecast(weekly([5, 9, 7]))


def test_plans_beyond_a_models_horizons_change_nothing():
    near, far = (tuned().forecast(weekly([5, 9, 7], horizons=horizons)).quantiles for horizons in (4, 13))
    np.testing.assert_array_equal(near, far)


@pytest.mark.parametrize("kind", ["channels", "static"])
def test_an_unknown_feature_is_refused_by_name(kind):
    data = Forecaster(Starter(replace(WEEKLY, **{kind: ("rainfall",)}))).to_bytes()
    with pytest.raises(ColdcastError, match="does not have: rainfall"):
        Forecaster.from_bytes(data)


@pytest.mark.parametrize(("old", "new"), [(b":4,", b":5,"), (b"0.96", b"0.95"), (b"0.96", b"0.16"), (b"0.5,", b"0.4,")])
def test_a_damaged_spec_is_refused(old, new):
    with pytest.raises(ColdcastError, match="corrupt"):
        Forecaster.from_bytes(Forecaster.starter().to_bytes().replace(old, new, 1))


def test_the_starter_is_small():
    assert len(files("coldcast.models").joinpath("starter.safetensors").read_bytes()) < 1_500_000


@given(st.floats(0, 0.999), st.booleans())
def test_cut_or_flipped_bytes_are_refused(place, cut):
    data = bytearray(Forecaster.starter().to_bytes())
    first_weight = 8 + int.from_bytes(data[:8], "little")
    if cut:
        del data[int(place * len(data)) :]
    else:
        data[first_weight + int(place * (len(data) - first_weight))] ^= 1
    with pytest.raises(ColdcastError):
        Forecaster.from_bytes(bytes(data))


@pytest.mark.parametrize("bias", [np.nan, np.inf, 1e30])
def test_weights_that_cannot_forecast_are_refused(bias):
    with pytest.raises(ColdcastError, match="not finite"):
        Forecaster.from_bytes(tuned(bias).to_bytes())


def test_another_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(forecaster, "FORMAT", 99)
        data = tuned().to_bytes()
    with pytest.raises(ColdcastError, match="format 99"):
        Forecaster.from_bytes(data)


@pytest.mark.parametrize("shape", [(), (3,), (3, 0), (3, 4), (1, 600_000)])
def test_another_network_is_refused(shape):
    header = json.dumps({"format": forecaster.FORMAT, "digest": "", "about": {}})
    for metadata in (None, {"coldcast": header}):
        with pytest.raises(ColdcastError):
            Forecaster.from_bytes(safetensors.torch.save({"adapter.head.weight": torch.zeros(shape)}, metadata))


def test_pretraining_repeats_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "_MARKETS", 1)
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        pretrain.pretrain(tmp_path / name, steps=3, seed=seed)
    first, again, other = (
        Forecaster.from_bytes((tmp_path / name).read_bytes()).name for name in ("first", "again", "other")
    )
    assert first == again != other


def test_reading_a_model_draws_none_of_the_callers_random_numbers():
    data, before = tuned().to_bytes(), torch.get_rng_state()
    Forecaster.from_bytes(data)
    assert torch.equal(torch.get_rng_state(), before)
