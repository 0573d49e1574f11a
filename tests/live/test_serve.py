"""`coldcast serve` follows the workers."""

from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import polars as pl
import pytest

from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import Scenario
from coldcast.transport import kafka
from coldcast.transport.topics import ensure_topics
from tests.live.harness import until


def test_it_waits_for_a_worker_and_then_keeps_the_plan_of_all_shards_current(live, tmp_path):
    simulate(Scenario(weeks=3, sku_count=6, warehouse_count=2, daily_lines=3)).write(data := tmp_path / "data")
    server = live.start("serve", "--listen", "127.0.0.1:0", "--refresh-seconds", 0.5)
    until(lambda: "No worker has saved" in server.output())
    url = server.output().splitlines()[0].split()[-1]

    def get(path, **request):
        try:
            with urlopen(url + path, **request) as answer:
                return answer.status, answer.read()
        except HTTPError as refusal:
            return refusal.code, refusal.read()

    def plan():
        return pl.read_excel(get("/plan.xlsx")[1], read_options={"header_row": 1}, raise_if_empty=False)

    assert get("/")[0] == 503
    live.worker()
    live.run("publish", data / "orders.csv", "--balances", data / "balances.csv")
    until(lambda: get("/")[0] == 200 and plan()["Days of cover"].count() == 12)
    assert plan()["Buy"].count() == 0
    live.run("publish", "--products", data / "products.csv")
    until(lambda: plan()["Buy"].count() == 12)
    assert "金枕榴莲".encode() in get("/")[1]
    assert get("/", data=b"")[0] == 501
    server.terminate()
    assert server.wait(30) == 0


@pytest.mark.parametrize("command", ["serve", "tuner"])
def test_it_waits_for_the_topics_and_creates_none(live, command):
    prefix = f"early-{command}."
    address = "--listen" if command == "serve" else "--http"
    early = live.start(command, "--prefix", prefix, address, "127.0.0.1:0")
    until(lambda: "Waiting" in early.output())
    with kafka.admin(live.servers) as admin:
        assert not [topic for topic in admin.list_topics() if topic.startswith(prefix)]
    ensure_topics(replace(live.servers, prefix=prefix))
    until(lambda: "No worker has saved" in early.output())
