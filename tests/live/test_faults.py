import random

from coldcast.simulator.settings import Scenario
from tests.events import simulated
from tests.live import faults


def test_every_kind_of_fault_leaves_the_results_of_an_undisturbed_run(live, services):
    order = random.Random(0).sample(faults.KINDS, len(faults.KINDS))
    struck = faults.run(live, services, simulated(Scenario(weeks=6, sku_count=8, daily_lines=20)), order, seed=0)
    assert len(struck) == 8
