import json
from datetime import date
from importlib.resources import files

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from coldcast.domain.errors import ColdcastError
from coldcast.models import forecaster, pretrain
from coldcast.models.forecaster import Forecaster
from coldcast.models.metadata import Metadata, Trial
from coldcast.models.network import Adapter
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
