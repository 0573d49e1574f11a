"""Getting about the page: by keyboard, by the address, on a small screen and with a screen reader."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from coldcast.domain.settings import Site
from coldcast.engine.engine import Engine
from coldcast.models.metadata import Trial
from coldcast.planning.settings import Buying
from coldcast.report.page import REPORT, Lineage, page
from coldcast.rollup.read_model import read_model
from tests.planning.shop import Shop
from tests.report.browsing import VIEWS, card, choose, desktop_only, go, heading, read_chart, type_over
from tests.report.exports import FILLERS, HALL_A, HALL_B, LONG_CODE
from tests.report.names import HOSTILE

pytestmark = pytest.mark.slow
CUT_OFF = """() => [...document.querySelectorAll("body *:not(.uplot *, option, select)")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth
        || each.scrollWidth > each.clientWidth + 1 && getComputedStyle(each).overflowX !== "visible")
    .map((each) => each.outerHTML.slice(0, 80))"""


def test_the_search_takes_typing_and_lets_tab_through(opened, morning):
    go(tab := opened(morning), "Items")
    type_over(tab, "MANGO hall")
    expect(tab.get_by_role("searchbox")).to_have_value("MANGO hall")
    expect(tab.locator(".results a")).to_have_count(2)
    for key in ("Tab", "Shift+Tab", "ArrowDown", "ArrowDown", "Enter"):
        tab.keyboard.press(key)
    expect(heading(tab)).to_be_focused()
    expect(tab.locator(".item")).to_contain_text(f"SKU mango at {HALL_A}")


def test_every_item_can_be_reached_in_the_list(opened, morning):
    go(tab := opened(morning), "Items")
    type_over(tab, "filler")
    expect(tab.locator(".finder .count")).to_have_text("The first 60 of 62 items")
    for _ in FILLERS:
        tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(heading(tab)).to_have_text(tab.locator(".results a b").nth(61).inner_text())


def test_back_forward_and_the_menu_keep_the_item(opened, morning):
    tab = opened(morning)
    choose(tab, "durian")
    choose(tab, "milk")
    tab.go_back()
    expect(heading(tab)).to_have_text("金枕榴莲")
    tab.go_forward()
    expect(heading(tab)).to_have_text("Milk")
    go(tab, "Totals")
    assert "sku=milk" in tab.url
    tab.reload()
    expect(tab.locator("h1")).to_have_text("Totals")
    go(tab, "Items")
    expect(heading(tab)).to_have_text("Milk")


def test_an_address_opens_its_item_in_view_or_says_that_there_is_none(opened, morning):
    tab = opened(morning, address=f"#warehouse={HALL_B}&sku=mango")  # as 0.1.0 wrote it
    expect(heading(tab)).to_have_text("Mango")
    expect(tab.locator(".item .figure").first).to_be_in_viewport(ratio=1)
    tab.goto(f"{(morning / REPORT).as_uri()}#items&warehouse={HALL_A}&sku=milk")
    expect(heading(tab)).to_have_text("Milk")
    tab.goto(tab.url.replace("milk", "cheese"))
    expect(heading(tab)).to_have_text("No such item")
    expect(heading(tab)).to_be_in_viewport()


def test_enter_takes_the_focus_to_the_item_and_back_returns_it(opened, morning):
    go(tab := opened(morning), "Attention")
    link = card(tab, "Will run out").get_by_role("link", name="金枕榴莲")
    link.press("Enter")
    expect(heading(tab)).to_be_focused()
    expect(heading(tab)).to_be_in_viewport()
    tab.go_back()
    expect(link).to_be_focused()
    go(tab, "Orders")
    (last := tab.get_by_role("table", name="Orders").get_by_role("link").last).click()
    expect(heading(tab)).to_be_focused()
    tab.go_back()
    expect(last).to_be_in_viewport()


def test_a_charts_values_are_read_by_key_and_by_pointer_within_the_screen(opened, morning):
    choose(tab := opened(morning), "durian")
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("slider").first).to_be_focused()
    expect(read_chart(tab, "Stock by hour", "End")).to_have_text("23 Mar, 00:00 Measured: 5")
    expect(read_chart(tab, "Stock by hour", *["ArrowLeft"] * 4)).to_contain_text("22 Mar, 20:00 Estimated: ")
    assert "22 Mar, 20:00. Estimated" in tab.get_by_role("slider").last.get_attribute("aria-valuetext")
    area, tip = tab.get_by_role("slider", name="Demand by week").locator(".u-over"), read_chart(tab, "Demand by week")
    for share in (0.02, 0.45, 0.55, 0.98):
        area.click(position={"x": share * area.bounding_box()["width"], "y": 40})
        expect(tip).to_contain_text("Week of")
        assert tip.bounding_box()["x"] >= 0
        assert not tab.evaluate(CUT_OFF)


def test_no_name_is_cut_and_nothing_is_wider_than_the_screen(opened, morning):
    choose(tab := opened(morning), LONG_CODE[:9])
    expect(heading(tab)).to_have_text(LONG_CODE)
    for view in VIEWS:
        go(tab, view)
        assert not tab.evaluate(CUT_OFF)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_axe_finds_nothing_in_any_view(opened, tab, screen, morning, backtested, thin):
    """The colours are the same at either width, so one takes the light and the other the dark."""
    tab.emulate_media(color_scheme="dark" if screen == "phone" else "light")
    for folder, views in ((morning, VIEWS), (backtested, ["Record"]), (thin, ["Orders"])):
        opened(folder)
        if folder is morning:
            choose(tab, "durian")
            go(tab, "Orders")
            type_over(tab, "Orchard")  # its rows are all alike
        for view in views:
            go(tab, view)
            found = Axe().run(tab)
            assert not found.violations_count, found.generate_report()


@desktop_only
def test_with_nothing_or_with_stock_alone_every_view_says_so(opened, tmp_path):
    shop = Shop()
    shop.read([0], 7)
    for engine, says in ((Engine(Site()), "No data yet"), (shop.close(1, orders=False).engine, "No quantity could")):
        (tmp_path / REPORT).write_bytes(page(read_model([engine.view()], None, Buying()), Lineage()))
        expect((tab := opened(tmp_path)).locator("main")).to_contain_text(says)
        for view in VIEWS:
            go(tab, view)
            expect(tab.locator("main")).not_to_contain_text("1970")


@desktop_only
def test_items_of_any_shard_and_the_tuners_search_are_shown(opened, surveyed, tmp_path):
    trials = [Trial({"units": 8}, loss, 1) for loss in (float("inf"), 0.99, 0.95)]
    (tmp_path / REPORT).write_bytes(page(surveyed, Lineage(trials=trials, verdict=HOSTILE[0])))
    choose(tab := opened(tmp_path), "pear")
    expect(read_chart(tab, "Demand by week", "ArrowLeft")).to_contain_text("Week of 16 Mar 2026 Demand: 70 Sold: 40")
    expect(go(tab, "Data")).to_contain_text(HOSTILE[0])
    expect(read_chart(tab, "The search", "End")).to_have_text("Trial 3: 0.9500 units: 8")
