"""`coldcast serve` follows the workers, and its page says when it cannot. A desktop and a phone look on together."""

import os
import signal
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic

import polars as pl
import pytest
from playwright.sync_api import expect

from coldcast.models.forecaster import Forecaster
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import NANNING, Scenario
from coldcast.transport import kafka
from coldcast.transport.topics import ensure_topics
from tests.live.harness import Installation, until
from tests.live.tuned import tuned_model
from tests.report.browsing import SCREENS, card, choose, column, figure, go, heading, new_tab, number

WARNED_S = 20  # the promise of docs/page.md
SLOW = {"timeout": 90_000}


class Desk:
    """The running service, and two tabs that were opened on it before any worker."""

    def __init__(self, live, tabs, data):
        self.live, self.tabs, self.data = live, tabs, data
        self.server = live.start("serve", "--listen", "127.0.0.1:0", "--refresh-seconds", 0.5)
        until(lambda: "No worker has saved" in self.server.output())
        self.url = self.server.output().splitlines()[0].split()[-1]
        for tab in tabs:
            assert tab.goto(self.url).status == 503
            expect(tab.locator("h1")).to_have_text("No data yet")
            tab.evaluate("window.neverReloaded = true")
        self.worker = live.worker()
        self.empty_workbook = until(lambda: self.get("/status").json()["as_of"]) and self.get("/plan.xlsx")
        live.run("publish", data / "orders.csv", *(f"--{kind}={data / kind}.csv" for kind in ("balances", "purchases")))
        live.settle(lambda shard: shard.watermark.orders and shard.watermark.balances)
        self.shows_latest()

    def get(self, path):
        return self.tabs[0].request.get(self.url + path)

    def notice(self):
        return pl.read_excel(self.get("/plan.xlsx").body(), has_header=False).item(0, 0)

    def shows_latest(self):
        for tab in self.tabs:
            expect(tab.locator(".as-of")).to_contain_text("under a minute ago", **SLOW)
            expect(tab.get_by_role("alert")).to_be_empty(**SLOW)
            assert tab.evaluate("window.neverReloaded")

    def warns_after(self, fault, reason):
        """The readers have scrolled far down."""
        self.shows_latest()
        for tab in self.tabs:
            choose(tab, "durian")
            tab.get_by_role("slider").last.press("End")
            expect(tab.locator("h1")).not_to_be_in_viewport()
        fault()
        deadline = monotonic() + WARNED_S
        for tab in self.tabs:
            left_ms = max(1, 1000 * (deadline - monotonic()))
            expect(tab.get_by_role("alert")).to_contain_text("These figures are from", timeout=left_ms)
            expect(tab.get_by_role("alert")).to_be_in_viewport(ratio=1)
        for tab in self.tabs:
            expect(tab.get_by_role("alert")).to_contain_text(reason, **SLOW)
        assert self.notice().startswith("NOT CURRENT. Figures as of")
        assert reason in self.notice()


@pytest.fixture(scope="module")
def desk(services, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    simulate(Scenario(weeks=3, sku_count=6, warehouse_count=2, daily_lines=3)).write(data := folder / "data")
    with Installation(services, folder, NANNING) as live, ExitStack() as stack:
        yield Desk(live, [stack.enter_context(new_tab(browser, screen)) for screen in SCREENS], data)


def test_a_tab_opened_before_any_worker_becomes_the_plan_of_all_shards(desk):
    assert (desk.empty_workbook.status, desk.empty_workbook.text().strip()) == (503, "There is no plan yet.")
    for tab in desk.tabs:
        expect(tab.locator(".dateline")).to_contain_text("12 items in 2 warehouses", **SLOW)
        expect(tab.locator("h1")).to_have_text("Orders to place")
    assert desk.notice().startswith("Figures as of")
    assert desk.tabs[0].request.post(desk.url).status == 501


def test_new_figures_come_in_place_under_a_readers_hands(desk):
    for tab in desk.tabs:
        choose(tab, "sim-0")
        tab.locator(".results a").last.click()
        expect(tab.locator(".results a").last).to_have_attribute("aria-current", "true")
        tab.get_by_role("slider", name="Demand by day").press("End")
        expect(figure(tab, "Order now")).to_contain_text("cannot be worked out")
    place = "[document.activeElement.getBoundingClientRect().top, document.querySelector('.results').scrollTop]"
    before = [(tab.url, tab.evaluate(place)) for tab in desk.tabs]
    desk.live.run("publish", *(f"--{kind}={desk.data / kind}.csv" for kind in ("products", "suppliers")))
    for tab, (address, was) in zip(desk.tabs, before, strict=True):
        expect(figure(tab, "Order now")).not_to_contain_text("cannot be worked out", **SLOW)
        expect(tab.locator(".news")).to_have_text("New figures have come in")
        chart = tab.get_by_role("slider", name="Demand by day")
        expect(chart).to_be_focused()
        expect(chart).to_have_attribute("aria-valuenow", chart.get_attribute("aria-valuemax"))
        expect(tab.get_by_role("searchbox")).to_have_value("sim-0")
        assert (tab.url, tab.evaluate(place)) == (address, pytest.approx(was, abs=1))
    desk.shows_latest()


def test_a_promoted_model_reaches_the_page_with_the_topics_quantities(desk):
    registry, model = desk.live.store.registry, tuned_model()
    assert registry.promote(model, over=registry.manifest())
    desk.live.settle(lambda shard: shard.model == model.name)
    for tab in desk.tabs:
        expect(go(tab, "Data")).to_contain_text(f"{model.name} (in use)", **SLOW)
        assert_orders_are_the_topics(desk, tab)


def assert_orders_are_the_topics(desk, tab):
    go(tab, "Orders")
    wanted = desk.live.table("outlook").filter(pl.col("buy") > 0)["buy"].sort().to_list()
    assert wanted
    assert sorted(map(number, column(tab, "Orders", "Quantity").all_inner_texts())) == wanted


def test_a_hung_redis_is_named_until_it_answers_again(desk):
    redis = desk.live.store.redis.info()["process_id"]
    try:
        desk.warns_after(lambda: os.kill(redis, signal.SIGSTOP), "Redis does not answer.")
    finally:
        os.kill(redis, signal.SIGCONT)
    desk.shows_latest()


def test_a_stopped_kafka_is_named_until_it_is_back(desk, services):
    try:
        desk.warns_after(lambda: services("kill", "kafka"), "Kafka does not answer.")
    finally:
        services("start", "kafka")
    desk.shows_latest()


def test_with_the_worker_stopped_the_page_warns_and_a_pin_changes_no_quantity(desk):
    desk.warns_after(desk.worker.kill, "No worker is running.")
    served = desk.live.table("forecasts")["model"][0]
    assert f"last served {served}" in desk.live.run("models", "--pin", Forecaster.starter().name)
    for tab in desk.tabs:
        go(tab, "Data")
        expect(card(tab, "Model")).to_contain_text("starter is pinned, but the workers have not taken it up", **SLOW)
        expect(card(tab, "Model")).to_contain_text(f"{served} (in use)")
        expect(tab.locator(".dateline")).to_contain_text("model pinned")
        assert_orders_are_the_topics(desk, tab)


def test_the_page_says_when_its_own_server_has_stopped(desk):
    desk.server.terminate()
    assert desk.server.wait(30) == 0
    for tab in desk.tabs:
        expect(tab.get_by_role("alert")).to_contain_text("server does not answer", **SLOW)
        choose(tab, "durian")
        expect(heading(tab)).to_contain_text("榴莲")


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
