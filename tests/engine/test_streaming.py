"""However the engine is driven, it gives what `replay` gives."""

from collections import defaultdict
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from coldcast.domain.events import Kind
from coldcast.domain.inputs import TIMED
from coldcast.domain.settings import Tuning
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.forecaster import Forecaster
from coldcast.offline.replay import replay
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario
from tests.events import KEYS, assert_same, latest, simulated

SCENARIO = Scenario(weeks=11, sku_count=3, daily_lines=4, tightness=0.7)


@pytest.fixture(scope="module")
def replayed():
    balances = []
    result = replay(simulated(SCENARIO), NANNING, Tuning(trials=0), on_balances=balances.append)
    assert (result.weeks["demand"] > result.weeks["sold"]).any()
    return {
        "outlook": result.engine.take_plan(result.model).outlook,
        "weeks": result.weeks,
        "forecasts": result.forecasts,
        "balances": pl.concat(balances),
    }


def test_replay_counts_what_the_simulator_sold(replayed):
    truth = simulate(SCENARIO)
    net = replayed["weeks"].group_by("warehouse", "sku").agg(net=(pl.col("sold") - pl.col("returned")).sum())
    np.testing.assert_allclose(
        truth.series.join(net, on=["warehouse", "sku"], maintain_order="left")["net"], truth.sold.sum(1)
    )


def test_replay_gives_each_balance_once(replayed):
    assert not replayed["balances"].select(KEYS["balances"]).is_duplicated().any()


def test_shards_that_stream_and_restart_from_their_parts_agree_with_replay(replayed):
    events, rng, taken = simulated(SCENARIO), np.random.default_rng(0), defaultdict(list)
    end = Watermark.at_end(events, NANNING.zone, weekly=False)
    first = events[Kind.BALANCES]["time"].min()
    for in_shard in (pl.col("sku") == "durian", pl.col("sku") != "durian"):
        engine, saved = Engine(NANNING), {}
        waiting = {kind: frame.filter(in_shard) if "sku" in frame else frame for kind, frame in events.items()}
        cuts = [first + timedelta(minutes=int(each)) for each in np.sort(rng.integers(0, 76 * 24 * 60, 12))]
        for cut in [*cuts, None]:
            for kind, frame in waiting.items():
                # A cancellation follows its line within minutes; sent ahead of the watermark, nothing is late.
                due = pl.col("time") <= cut + timedelta(hours=1) if cut and kind in TIMED else pl.lit(True)
                assert engine.apply(kind, frame.filter(due).sample(fraction=1, shuffle=True, seed=1)).is_empty()
                waiting[kind] = frame.filter(~due)
            now = cut and int(cut.timestamp()) * 10**6
            taken["balances"] += engine.advance(
                Watermark(first_order=end.first_order, orders=now, balances=now) if cut else end
            )
            taken["balances"].append(engine.take_balances())
            taken["weeks"].append(engine.take_weeks())
            taken["forecasts"].append(engine.take_forecasts(Forecaster.starter()))
            taken["outlook"].append(engine.take_plan(Forecaster.starter()).outlook)
            saved = {name: saved[name] if part is None else part for name, part in engine.snapshot().items()}
            if rng.random() < 0.5:
                engine = Engine(NANNING, saved)
    for name, wanted in replayed.items():
        assert_same(name, latest(name, taken[name]), wanted)
