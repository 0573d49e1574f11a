import json
import re

import pytest

from coldcast.domain.events import Kind
from coldcast.domain.watermark import Outage
from coldcast.planning.settings import Buying
from coldcast.report.page import REPORT
from coldcast.rollup.read_model import read_model
from tests.planning.shop import FIRST_DAY, Certain, Shop
from tests.report import exports
from tests.report.browsing import SCREENS, new_tab
from tests.report.names import HOSTILE

TERMS = {"lead_time_days": 2.0, "shelf_life_days": 4.0, "case_size": 6.0, "unit": "kg"}
TERMS |= {"supplier": "Hill Farm", "unit_cost": 2.5}


@pytest.fixture(scope="session")
def surveyed():
    """Two shards, eleven weeks, and one exception of each sort."""
    first, second = Shop(), Shop()
    for shop, sku, name, on_hand in (
        (first, "durian", "金枕榴莲", 5),
        (first, "mango", "Mango", 90),
        *((second, text, text, 25) for text in HOSTILE),
    ):
        shop.sell(range(77), sku=sku)
        shop.read([76], on_hand, [hour for hour in range(13, 25) if hour != 20], sku=sku)
        shop.add(Kind.PRODUCTS, {"sku": sku, "name": name, "warehouse": None} | TERMS)
    first.sell(range(77), sku="rush")
    first.sell([72], {15: 200}, sku="rush")
    second.sell(range(74), sku="pear", warehouse=HOSTILE[0])
    second.read([74], 30, [0], sku="ice", warehouse="south")
    for shop in (first, second):
        shop.buy()
        shop.add(Kind.SUPPLIERS, {"supplier": "Hill Farm", "min_order_value": 1000.0})
        shop.close(70).engine.take_forecasts(Certain())
        shop.close(77, outages=(Outage(HOSTILE[0], FIRST_DAY + 74, FIRST_DAY + 76),))
    return read_model([first.engine.view(), second.engine.view()], Certain(), Buying(), notes=HOSTILE)


@pytest.fixture(scope="session")
def morning(tmp_path_factory):
    return exports.run("replay", tmp_path_factory.mktemp("morning"), "--transfer-days", 1, **exports.morning())


@pytest.fixture(scope="session")
def thin(tmp_path_factory):
    return exports.run("replay", tmp_path_factory.mktemp("thin"), **exports.thin())


@pytest.fixture(scope="session")
def one_feed_stopped(tmp_path_factory):
    return exports.run("replay", tmp_path_factory.mktemp("stopped"), **exports.one_feed_stopped())


@pytest.fixture(scope="session")
def backtested(tmp_path_factory):
    """Into the folder of a replay."""
    folder, inputs = tmp_path_factory.mktemp("backtested"), exports.forty_weeks()
    assert (exports.run("replay", folder, **inputs) / "plan.xlsx").exists()
    return exports.run("backtest", folder, "--weeks", 30, **inputs)


@pytest.fixture(scope="session")
def followed(tmp_path_factory):
    return exports.run("backtest", tmp_path_factory.mktemp("followed"), "--weeks", 1, **exports.five_weeks())


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def tab(browser, screen):
    with new_tab(browser, screen) as tab:
        yield tab


@pytest.fixture
def opened(tab, tmp_path):
    """Opens a folder's page with no network. `edit` may first change its data."""

    def open_(folder, edit=None, address=""):
        path = folder / REPORT
        if edit:
            before, data, after = re.split(r'(?<=id="facts">)([^<]*)', path.read_text("utf-8"))
            edit(facts := json.loads(data))
            (path := tmp_path / REPORT).write_text(before + json.dumps(facts).replace("<", "\\u003c") + after, "utf-8")
        tab.context.set_offline(True)
        tab.goto(path.as_uri() + address)
        return tab

    return open_
