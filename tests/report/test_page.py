"""The page, in a real browser."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from coldcast.domain.settings import Site
from coldcast.engine.engine import Engine
from coldcast.models.metadata import Trial
from coldcast.planning.settings import Buying
from coldcast.report.page import Lineage, page
from coldcast.report.workbook import workbook
from coldcast.rollup.read_model import read_model
from coldcast.simulator.scenario import simulate
from coldcast.simulator.settings import Scenario
from coldcast.transport import http
from tests.planning.shop import Shop
from tests.report.names import HOSTILE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Install chromium to test the page.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """Fails on any script error, and on anything that the page's own policy had to block."""
    tab, errors = browser.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    yield tab
    tab.close()
    assert not errors


@pytest.fixture
def opened(tab, tmp_path):
    def open_(surveyed, lineage=None):
        (path := tmp_path / "report.html").write_bytes(page(surveyed, lineage or Lineage()))
        tab.context.set_offline(True)
        tab.goto(path.as_uri())
        return tab

    return open_


def choose(tab, words):
    tab.get_by_role("searchbox").fill(words)
    tab.get_by_role("searchbox").press("Enter")


def test_it_leads_with_the_exceptions_and_each_opens_its_item(opened, surveyed):
    tab = opened(surveyed)
    expect(tab.locator("section:first-of-type .tally")).to_have_text(["1", "1", "1", "2"])
    expect(tab.locator(".item h3")).to_have_text("金枕榴莲")
    expect(tab.locator(".item .figure b")).to_have_text(["12 kg", "70 kg", "5 kg", "0.5", "Over 99%", "0 kg"])
    tab.get_by_text("will expire unsold").click()
    tab.reload()
    expect(tab.locator(".item h3")).to_have_text("Mango")


def test_an_item_of_any_shard_is_found_and_its_charts_hold_its_numbers(opened, surveyed):
    tab = opened(surveyed)

    def point(number, share):
        chart = tab.locator(".item .u-over").nth(number)
        chart.hover(position={"x": share * chart.bounding_box()["width"], "y": 40})
        return tab.locator(".item .tip").nth(number)

    choose(tab, "PEAR")
    expect(tab.locator(".item h3")).to_have_text("pear")
    expect(point(0, 10.5 / 15)).to_contain_text("Week of 16 Mar 2026 Demand: 70 Sold: 40")
    choose(tab, "榴莲 north")
    expect(tab.locator(".item canvas")).to_have_count(3)
    expect(point(1, 163 / 167)).to_contain_text("22 Mar, 20:00 Filled: ")
    expect(point(1, 164 / 167)).to_have_text("22 Mar, 21:00 Measured: 5")


def test_hostile_names_are_shown_as_text(opened, surveyed):
    tab = opened(surveyed, Lineage(verdict=HOSTILE[0]))
    for name in HOSTILE:
        choose(tab, f"{name} north")
        expect(tab.locator(".item h3")).to_have_text(name)
    expect(tab.locator("#data td").first).to_have_text(HOSTILE[0])
    expect(tab.locator("img")).to_have_count(0)
    expect(tab).to_have_title("coldcast: demand and stock")


def test_it_shows_the_record_and_the_search_and_fits_a_phone(opened, surveyed):
    tab = opened(surveyed, Lineage(trials=[Trial({"units": 8}, loss, 1) for loss in (float("inf"), 0.99, 0.95)]))
    expect(tab.locator("#record .figure b").first).to_have_text(f"{200 / (10 * 70 + 200):.1%}")
    expect(tab.locator("#model canvas")).to_have_count(1)
    tab.set_viewport_size({"width": 360, "height": 740})
    expect(tab.locator("html")).to_have_js_property("scrollWidth", 360)


def test_with_nothing_or_with_stock_alone_it_says_so(opened):
    shop = Shop()
    shop.read([0], 7)
    for engine, says in ((Engine(Site()), "No data yet"), (shop.close(1, orders=False).engine, "no complete week")):
        surveyed = read_model([engine.view()], None, Buying())
        assert workbook(surveyed)
        expect(opened(surveyed).locator("main")).to_contain_text(says)


def test_a_served_page_follows_its_server_and_says_when_it_cannot(tab, surveyed):
    made, status = datetime(2026, 3, 23, 8, tzinfo=UTC), HTTPStatus.OK
    routes = {
        "/": lambda: (HTTPStatus.OK, "text/html", page(surveyed, Lineage(), made=made)),
        "/made": lambda: (status, "application/json", msgspec.json.encode(made)),
    }
    with http.serve(routes, "127.0.0.1:0", usual_port=0) as server:
        tab.clock.install()
        tab.goto(http.url(server))
        made += timedelta(hours=1)
        tab.clock.run_for(15_000)
        expect(tab.locator(".lead")).to_contain_text("updated 23 Mar, 09:00")
        status = HTTPStatus.SERVICE_UNAVAILABLE
        tab.clock.run_for(15_000)
        expect(tab.get_by_role("alert")).to_be_visible()
        server.shutdown()


@pytest.mark.parametrize(("command", "record"), [(["replay"], "No forecast"), (["backtest", "--weeks", "2"], "of 2")])
def test_the_commands_write_the_page(tab, tmp_path, command, record):
    simulate(Scenario(weeks=4, sku_count=1, warehouse_count=2)).write(tmp_path)
    inputs = ["orders.csv", "--balances", "balances.csv", "--products", "products.csv", "--time-zone", "Asia/Shanghai"]
    subprocess.run(
        [sys.executable, "-m", "coldcast", *command, *inputs, "--trials", "0", "--out", "out"], cwd=tmp_path, check=True
    )
    tab.goto((tmp_path / "out" / "report.html").as_uri())
    expect(tab.locator(".item canvas")).to_have_count(3)
    expect(tab.locator("#record")).to_contain_text(record)
    if command == ["replay"]:
        assert len((tmp_path / "out" / "outlook.csv").read_text().splitlines()) == 3
        assert (tmp_path / "out" / "plan.xlsx").exists()
