from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from coldcast.domain.errors import ColdcastError
from coldcast.imputation.features import FEATURES
from coldcast.imputation.network import UNITS, Network, Output
from coldcast.imputation.online import Imputer
from coldcast.imputation.pretraining import TorchNetwork, main
from coldcast.imputation.run import run
from coldcast.research.peers.simple import carry_forward, interpolate
from coldcast.simulator.pretraining.stock import simulate_stock


def test_the_numpy_network_computes_what_torch_trained():
    torch.manual_seed(0)
    module, features = TorchNetwork(), torch.randn(5, 500, FEATURES)
    torch.nn.init.normal_(module.head.weight)
    outputs = module(features, torch.zeros(2, 500, UNITS))[0].detach()
    expected = Output.of(outputs=outputs[-1].T, features=features[-1].T, level=0, scale=1)
    memory = np.zeros((2, UNITS, 500), np.float32)
    for hour in features.numpy():
        output = module.export()(SimpleNamespace(level=0, scale=1), hour.T, memory)
    for name, value in vars(output).items():
        np.testing.assert_allclose(value, getattr(expected, name), atol=1e-4)


def test_pretraining_is_seeded_and_writes_weights_that_load(tmp_path):
    for name in "ab":
        main(tmp_path / name, rounds=1, skus=3)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert 0 < np.abs(Network.load(tmp_path / "a").head).max() < 1


def test_weights_of_another_format_are_refused(tmp_path):
    save_file(vars(Network.load()), tmp_path / "old", {"format": "0"})
    with pytest.raises(ColdcastError, match="another format"):
        Network.load(tmp_path / "old")


def test_on_unseen_simulated_stock_the_shipped_weights_beat_the_simple_rules_and_are_calibrated():
    stock = simulate_stock(np.random.default_rng(12345), skus=40, hours=600)
    readings, imputer = np.where(stock.dropped, np.nan, stock.level), Imputer()
    imputer.track(warehouses=list(map(str, range(len(stock.sku)))), skus=list(map(str, stock.sku)))
    filled = run(imputer, readings, ordered=stock.ordered, received=stock.received)
    scored = stock.dropped & (np.arange(600) > 300)[:, None] & np.isfinite(filled.live)

    def error(estimate):
        return np.sqrt(np.nansum(np.square(estimate - stock.level) * scored, 0)) + 1e-9

    assert np.median(error(filled.live) / error(carry_forward(readings))) < 0.6
    assert np.median(error(filled.revised) / error(interpolate(readings))) < 0.7
    assert 0.87 < ((filled.low <= stock.level) & (stock.level <= filled.high))[scored].mean() < 0.93
