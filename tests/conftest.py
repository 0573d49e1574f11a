import os
import shutil
import subprocess
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from redis import ConnectionError, Redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all the live tests, on one Kafka, and each other file stays with its fixtures."""
    items.sort(key=lambda item: "start_services" not in item.fixturenames)  # they take longest
    for item in items:
        if live := "start_services" in item.fixturenames:
            item.add_marker("live")
        item.add_marker(pytest.mark.xdist_group("live" if live else f"{item.path.parent.name}-{item.path.stem}"))


@pytest.fixture(scope="module")
def browser():
    """For a module only, since no other event loop can start while Playwright's runs."""
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Install chromium to test the page.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def redis():
    """A real, empty Redis. It starts in milliseconds, so a test that needs no Kafka stays among the quick ones."""
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("redis-server is not installed")
    with TemporaryDirectory() as folder:  # the path of a socket must be short, and those of pytest are not
        command = ["redis-server", "--port", "0", "--unixsocket", f"{folder}/redis", "--save", ""]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            yield Redis(unix_socket_path=f"{folder}/redis", retry=Retry(ConstantBackoff(0.05), 200, (ConnectionError,)))
            server.terminate()
