import random

from coldcast.simulator.settings import Scenario
from tests.events import simulated
from tests.live import faults
from tests.live.tuned import tuned_model


def test_every_kind_of_fault_leaves_the_results_of_an_undisturbed_run(live, services):
    order = random.Random(0).sample(faults.KINDS, len(faults.KINDS))
    events = simulated(Scenario(weeks=6, sku_count=8, daily_lines=20))
    faults.run(live, services, events, order, seed=0)
    live.assert_as_replayed(events, tuned_model())  # which one of the faults promotes
    assert live.table("rejected").height == len(faults.GARBAGE)
