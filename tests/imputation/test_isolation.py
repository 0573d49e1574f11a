"""A SKU's results are the same to the last bit, however its shard is made up and whenever it is saved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load, save

from coldcast.imputation.columns import product
from coldcast.imputation.online import STALE_HOURS
from coldcast.simulator.pretraining.stock import simulate_stock
from tests.imputation.shards import correct, imputer_of, step

SEEDS = st.integers(0, 2**32 - 1)


class Feed:
    """Simulated stock in which series begin at different hours, and some readings come late."""

    def __init__(self, seed, hours, skus=6):
        rng = np.random.default_rng(seed)
        self.stock = stock = simulate_stock(rng, skus=skus, hours=hours)
        self.first = rng.integers(0, 40, len(stock.sku))
        hour = np.arange(hours)[:, None]
        delay = rng.geometric(0.3, stock.level.shape) * (rng.random(stock.level.shape) < 0.01)
        self.arrival = np.where(stock.dropped | (hour < self.first), -1, hour + delay)

    def shard(self, series):
        imputer = imputer_of(self.stock.sku[series], series)
        imputer.place({f"w{one}": tuple(at) for one, at in enumerate(self.stock.coordinates) if one % 7})
        return imputer

    def play(self, series, *, eager=True, restart_at=None):
        """{(what, series, hour, when): value}. Unless eager, it tracks series and steps hours only when it must."""
        stock, series, results = self.stock, np.array(series), {}
        if not eager:
            series = series[np.argsort(self.first[series], kind="stable")]
        count = len(series) if eager else 0
        imputer = self.shard(series[:count])
        for hour in range(len(stock.level)):
            for one in series[count:][self.first[series[count:]] <= hour]:
                imputer.track(warehouses=[f"w{one}"], skus=[str(stock.sku[one])])
                count += 1
            known = series[:count]
            if hour == restart_at:
                saved, imputer = save(imputer.state()), self.shard(known)
                imputer.restore(load(saved))
            reading = np.where(self.arrival[hour, known] == hour, stock.level[hour, known], np.nan)
            if eager or imputer.active or not np.isnan(reading).all():
                found = step(imputer, hour, reading, stock.ordered[hour, known], stock.received[hour, known])
                for column in np.flatnonzero(~np.isnan(found.live)):
                    results["live", known[column], hour, hour] = (
                        found.live[column],
                        found.low[column],
                        found.high[column],
                    )
                for column, at, value in zip(*vars(found.revisions).values(), strict=True):
                    results["revised", known[column], at, hour] = value
            late = [(k, at, stock.level[at, known[k]]) for at, k in np.argwhere(self.arrival[:hour, known] == hour)]
            if late:
                results |= {("late", known[k], at, hour): value for (k, at), value in correct(imputer, *late).items()}
        return results


@pytest.mark.parametrize("seed", range(3))
def test_a_sku_alone_matches_the_same_sku_in_a_shuffled_shard(seed):
    feed, rng = Feed(seed, hours=380), np.random.default_rng(seed)
    together = feed.play(rng.permutation(len(feed.first)))
    own = np.flatnonzero(feed.stock.sku == rng.choice(feed.stock.sku))
    alone = feed.play(own, eager=False, restart_at=rng.integers(1, 380))
    assert len(alone) > 200
    assert alone == {key: value for key, value in together.items() if key[1] in own}


def test_a_sku_that_goes_stale_and_returns_late_does_not_notice_skipped_hours():
    feed = Feed(3, hours=STALE_HOURS + 150, skus=2)
    own = np.flatnonzero(feed.stock.sku == 0)
    back = STALE_HOURS + 100
    feed.arrival[60:back, own] = -1
    feed.arrival[back - 9, own[0]] = back - 4
    together = feed.play(range(len(feed.first)))
    assert ("live", own[0], back - 3, back - 3) in together
    assert ("live", own[0], back - 4, back - 4) not in together
    assert feed.play(own, eager=False) == {key: value for key, value in together.items() if key[1] in own}


@given(SEEDS, st.integers(1, 100))
def test_a_product_gives_a_column_the_same_bits_anywhere_in_any_batch(seed, series):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rng.choice([5, 34, 64, 96]), rng.choice([28, 82, 89]))).astype(np.float32)
    columns = rng.normal(size=(matrix.shape[1], series)).astype(np.float32)
    chosen = rng.permutation(series)[: rng.integers(1, series + 1)]
    np.testing.assert_allclose(product(matrix, columns), matrix @ columns, atol=1e-4)
    np.testing.assert_array_equal(product(matrix, columns.take(chosen, 1)), product(matrix, columns)[:, chosen])
