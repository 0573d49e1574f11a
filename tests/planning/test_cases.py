from pathlib import Path

import pytest

from tests import cases

CASES = [case for path in sorted(Path(__file__).parent.glob("*.toml")) for case in cases.load(path)]


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_case(case, tmp_path):
    cases.check(case, tmp_path)
