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
from coldcast.models import pretrain
from coldcast.models import stored as files_of_models
from coldcast.models.adapter import Adapter
from coldcast.models.forecaster import Forecaster
from coldcast.models.metadata import Metadata, Trial
from coldcast.models.network import WeeklyNetwork
from coldcast.models.predictor import Predictor
from coldcast.models.site_index import SiteIndex
from coldcast.models.spec import DAILY, FORMAT_1, WEEKLY
from tests.golden.stored import stored
from tests.models.histories import daily, days_of, weekly


def tuned(bias=0.5):
    starter, predictors = Forecaster.starter(), []
    for network in (starter.weekly.network, starter.daily.network):
        adapter = Adapter(network.spec, torch.tensor(sorted(weekly([1]).names[0])))
        for weights in (adapter.habits, adapter.write):
            torch.nn.init.constant_(weights, bias / 50)
        predictors.append(Predictor(network, adapter, 1.125))
    about = Metadata(settings={"hidden": 64}, chosen_through=date(2026, 1, 5), trials=(Trial({"l2": 0.1}, 0.9, 2),))
    return Forecaster(*predictors, SiteIndex.of(daily([0, 0, *range(40)])), about)


def test_a_model_comes_back_from_its_bytes():
    model, history = tuned(), daily(range(30))
    copy = Forecaster.from_bytes(model.to_bytes())
    assert (copy.name, copy.metadata) == (model.name, model.metadata)
    assert copy.name.startswith("tuned-")
    assert copy.name != tuned(0.6).name
    np.testing.assert_array_equal(copy.forecast(history).quantiles, model.forecast(history).quantiles)
    np.testing.assert_array_equal(days_of(history, copy).knots, days_of(history, model).knots)


def test_a_model_of_format_1_keeps_its_name_and_its_forecasts():
    name = "tuned-acb0f4a09959"
    model = Forecaster.from_bytes(stored("models")[name])
    assert (model.name, model.weekly.network.spec) == (name, FORMAT_1)
    random = np.random.default_rng(0)
    promotion = random.random((12, 174)) < 0.1
    days = random.poisson(random.lognormal(1, 1, (12, 1, 1)) * (1 + promotion[:, :170, None]), (12, 170, 7))
    days[0, -2, 3] = 900
    history = daily(days.reshape(12, -1), promotion=promotion, sku=np.arange(12) // 2)
    for each in (model, Forecaster.from_bytes(model.to_bytes())):
        assert each.name == name
        weeks = each.forecast(history)
        # As 0.1.0 gave.
        np.testing.assert_allclose(
            np.log1p(weeks.quantiles[:, :4]).sum(axis=(0, 2)), [394.4717, 377.2942, 375.2624, 356.4506], rtol=1e-5
        )
        np.testing.assert_allclose(weeks.mean[:, :4].sum(axis=0), [648.741, 572.07, 529.695, 390.482], rtol=1e-5)
    np.testing.assert_array_equal(weeks.knots[:, 4:], Forecaster.starter().forecast(history).knots[:, 4:])
    np.testing.assert_allclose(days_of(history, model).mean.reshape(12, 4, 7).sum(axis=2), weeks.mean[:, :4], rtol=1e-5)


def test_the_starters_file_states_its_specs():
    data, starter = files("coldcast.models").joinpath("starter.safetensors").read_bytes(), Forecaster.starter()
    assert b"others_correlation" in data
    assert (starter.weekly.network.spec, starter.daily.network.spec) == (WEEKLY, DAILY)


def test_inputs_follow_the_names_in_the_file():
    old = Forecaster.from_bytes(stored("models")["tuned-acb0f4a09959"]).weekly.network
    network = WeeklyNetwork(replace(FORMAT_1, channels=FORMAT_1.channels[::-1], static=FORMAT_1.static[::-1]))
    weights = old.state_dict()
    for name in ("read_step.weight", "read_traits.0.weight"):
        weights[name] = weights[name].flip(1)
    states, channels, static = weights["mix.weight"].split([192, len(FORMAT_1.channels), len(FORMAT_1.static)], dim=1)
    network.load_state_dict(weights | {"mix.weight": torch.hstack([states, channels.flip(1), static.flip(1)])})
    models = (Forecaster.from_bytes(Forecaster(Predictor(each), None).to_bytes()) for each in (network, old))
    history = weekly([[5, 9, 7, 8], [0.5, 0.9, 0, 0.8]])
    np.testing.assert_allclose(*(each.forecast(history).quantiles for each in models), atol=1e-4)


def test_a_model_with_other_levels_than_the_tables_is_refused():
    network = WeeklyNetwork(replace(WEEKLY, levels=(0.25, 0.5, 0.75), tails=()))
    with pytest.raises(ColdcastError, match="other horizons or levels"):
        Forecaster.from_bytes(Forecaster(Predictor(network), None).to_bytes())


def test_plans_beyond_a_models_horizons_change_nothing():
    near, far = (tuned().forecast(weekly([5, 9, 7], horizons=horizons)).quantiles for horizons in (13, 20))
    np.testing.assert_array_equal(near, far)


@pytest.mark.parametrize("kind", ["channels", "static"])
def test_an_unknown_feature_is_refused_by_name(kind):
    data = Forecaster(Predictor(WeeklyNetwork(replace(WEEKLY, **{kind: ("rainfall",)}))), None).to_bytes()
    with pytest.raises(ColdcastError, match="does not have: rainfall"):
        Forecaster.from_bytes(data)


@pytest.mark.parametrize(
    ("old", "new"), [(b":13,", b":12,"), (b"0.96", b"0.95"), (b"0.96", b"0.16"), (b"0.5,", b"0.4,")]
)
def test_a_damaged_spec_is_refused(old, new):
    with pytest.raises(ColdcastError, match="corrupt"):
        Forecaster.from_bytes(Forecaster.starter().to_bytes().replace(old, new, 1))


def test_the_starter_is_small():
    assert len(files("coldcast.models").joinpath("starter.safetensors").read_bytes()) < files_of_models.MAX_BYTES / 2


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
        patch.setattr(files_of_models, "FORMAT", 99)
        data = tuned().to_bytes()
    with pytest.raises(ColdcastError, match="format 99"):
        Forecaster.from_bytes(data)


@pytest.mark.parametrize("shape", [(), (3,), (3, 0), (3, 4), (1, 600_000)])
def test_another_network_is_refused(shape):
    header = json.dumps({"format": files_of_models.FORMAT, "digest": "", "about": {}})
    for metadata in (None, {"coldcast": header}):
        with pytest.raises(ColdcastError):
            Forecaster.from_bytes(safetensors.torch.save({"adapter.head.weight": torch.zeros(shape)}, metadata))


@pytest.mark.slow
def test_pretraining_repeats_exactly(tmp_path):
    pretrain.pretrain(tmp_path / "model", weekly_steps=1, daily_steps=1, seed=0)
    again, other = (Predictor(pretrain.train(WEEKLY, 1, seed)) for seed in (0, 1))
    days, first = Predictor(pretrain.train(DAILY, 1, 0)), Forecaster.from_bytes((tmp_path / "model").read_bytes())
    assert first.name == Forecaster(again, days).name != Forecaster(other, days).name


def test_reading_a_model_draws_none_of_the_callers_random_numbers():
    data, before = tuned().to_bytes(), torch.get_rng_state()
    Forecaster.from_bytes(data)
    assert torch.equal(torch.get_rng_state(), before)
