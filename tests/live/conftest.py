import os
from contextlib import ExitStack

import pytest

from coldcast.simulator.settings import NANNING
from tests.live.harness import Installation, MissingProgram, Services


@pytest.fixture(scope="session")
def start_services(tmp_path_factory):
    with ExitStack() as stack:

        def start(**environment):
            try:
                return stack.enter_context(Services(tmp_path_factory.mktemp("services") / "run", **environment))
            except MissingProgram as missing:
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))

        yield start


@pytest.fixture(scope="session")
def services(start_services):
    return start_services()


@pytest.fixture
def live(services, tmp_path):
    with Installation(services, tmp_path, NANNING) as installation:
        yield installation
