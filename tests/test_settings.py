import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Tuning


@pytest.mark.parametrize("wrong", [{"trials": -1}, {"seed": 2**31}, {"trials": float("nan")}])
def test_a_program_is_held_to_the_bounds_of_the_command_line(wrong):
    with pytest.raises(ColdcastError, match=f"The setting {next(iter(wrong))} takes"):
        Tuning(**wrong)
