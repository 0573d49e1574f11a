"""What `serve` makes of the heartbeats of workers that are running, in a real Redis."""

from datetime import UTC, datetime

import pytest

from coldcast.domain.settings import Servers
from coldcast.report.monitor import Monitor
from coldcast.transport.heartbeats import Heartbeats


def test_the_figures_are_as_old_as_the_furthest_behind_of_all_shards(redis):
    servers = Servers(redis=f"unix://{redis.get_connection_kwargs()['path']}")
    heartbeats, monitor = Heartbeats(redis, servers), Monitor(servers, range(3))

    def after(shards, behind_s):
        heartbeats.write(shards, behind_s)
        monitor.check()
        through = monitor.health.saved_through
        return monitor.health.trouble, through and (datetime.now(UTC) - through).total_seconds()

    assert after([0, 1], 0) == ("Only 2 of 3 shards have a worker.", None)
    assert after([2], 300) == ("The workers are behind, and catching up.", pytest.approx(300, abs=10))
    assert after([2], 30) == ("", pytest.approx(30, abs=10))
