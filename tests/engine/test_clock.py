from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from coldcast.domain.time import HOUR, SECOND, wall_times
from tests.events import instant


@pytest.mark.parametrize(
    "name", ["UTC", "Asia/Kathmandu", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Africa/Casablanca"]
)
def test_wall_times_are_those_of_the_standard_library(name):
    zone, rng = ZoneInfo(name), np.random.default_rng(0)
    half_hours = np.arange(instant("2024-01-01"), instant("2025-01-01"), HOUR // 2)
    anywhen = rng.integers(instant("1980-01-01") // SECOND, instant("2025-01-01") // SECOND, 500) * SECOND
    instants = rng.permutation(np.concatenate([half_hours, half_hours - SECOND, anywhen]))
    shown = [datetime.fromtimestamp(each // SECOND, zone).replace(tzinfo=UTC) for each in instants.tolist()]
    assert wall_times(instants, zone).tolist() == [int(each.timestamp()) * SECOND for each in shown]
