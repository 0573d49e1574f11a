"""What a reader does with the page, by real clicks and key presses, and what they can then see."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 320, "height": 640}, "has_touch": True},
}
desktop_only = pytest.mark.parametrize("screen", ["desktop"])  # where the width plays no part
VIEWS = ("Orders", "Attention", "Items", "Totals", "Record", "Data")


@contextmanager
def new_tab(browser, screen):
    """Fails on any script error, and on anything that the page's own policy had to block."""
    tab, errors = browser.new_page(**SCREENS[screen]), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    with tab:
        yield tab
    assert not errors, errors


def go(tab, view):
    link = tab.get_by_role("navigation").get_by_role("link", name=view)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    return tab.locator("section:visible")


def type_over(tab, words):
    """In the view's search box."""
    tab.get_by_role("searchbox").click()
    tab.keyboard.press("ControlOrMeta+a")
    tab.keyboard.type(words)


def choose(tab, words):
    if not tab.locator("#items-view").is_visible():
        go(tab, "Items")
    type_over(tab, words)
    tab.keyboard.press("Enter")
    expect(heading(tab)).to_be_focused()


def heading(tab):
    return tab.locator(".item h2")


def figure(tab, label):
    return tab.locator(".figure:visible").filter(has=tab.locator("small:first-child", has_text=label))


def card(tab, title):
    return tab.locator(".card:visible").filter(has=tab.get_by_role("heading", name=title))


def column(tab, table, title):
    return tab.get_by_role("table", name=table, exact=True).locator(f'td[data-title="{title}"]')


def read_chart(tab, title, *keys):
    chart = tab.get_by_role("slider", name=title)
    expect(chart.locator("canvas")).to_be_visible()
    for key in keys:
        chart.press(key)
    return chart.locator(".tip")


def number(text):
    """The one that the text begins with."""
    return float(re.match(r"[-+]?[\d.]+", re.sub(r"[ ,]", "", text.replace("\N{MINUS SIGN}", "-")))[0])
