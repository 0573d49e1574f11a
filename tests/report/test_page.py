"""The buying desk in a real browser, beside the files that the same run wrote."""

import re
from datetime import datetime

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.report.browsing import card, choose, column, desktop_only, figure, go, heading, number, read_chart, type_over
from tests.report.exports import HALL_A, HALL_B
from tests.report.names import HOSTILE

pytestmark = pytest.mark.slow


def row(folder, table, sku, **more):
    return pl.read_csv(folder / f"{table}.csv").filter(sku=sku, warehouse=HALL_A, **more).row(0, named=True)


def shown(locator):
    return [number(text) for text in locator.all_inner_texts()]


def saved(tab):
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save as CSV").press("Enter")
    assert download.value.suggested_filename == "orders-2026-03-23.csv"
    return pl.read_csv(download.value.path())


def test_it_opens_on_the_orders_which_sort_filter_and_save(opened, morning):
    tab, buying = opened(morning), pl.read_csv(morning / "buying.csv")
    expect(tab.locator("h1")).to_have_text("Orders to place")
    expect(figure(tab, "Value").locator("b")).to_have_text(f"{buying['value'].sum():,.2f}")
    expect(tab.get_by_role("link", name="Workbook")).to_have_js_property("href", (morning / "plan.xlsx").as_uri())
    assert buying.height > 50
    assert sorted(saved(tab).select(buying.columns).rows()) == sorted(buying.rows())  # formulas are guarded alike

    sorter = tab.get_by_role("table", name="Orders").get_by_role("button", name="Value")
    sorter.click()
    tab.get_by_role("button", name="Show more").click()
    assert shown(column(tab, "Orders", "Value")) == sorted(buying["value"], reverse=True)
    sorter.press("Enter")
    expect(sorter).to_be_focused()
    assert shown(column(tab, "Orders", "Value")) == sorted(buying["value"])

    tab.get_by_role("combobox", name="Supplier").press("End")
    orchard = buying.filter(supplier="Orchard").sort("value")
    assert shown(column(tab, "Orders", "Quantity")) == orchard["quantity"].to_list()
    type_over(tab, "榴莲")
    expect(column(tab, "Orders", "Arrives")).to_have_text(["Wed 25 Mar"])
    assert saved(tab)["sku"].to_list() == ["durian"]
    gap = 5000 - orchard.filter(warehouse=HALL_A)["value"].sum()
    expect(card(tab, "By supplier")).to_contain_text(f"{gap:,.2f} below the minimum")


def test_an_item_says_why_it_is_listed_and_its_parts_add_up_to_its_order(opened, morning):
    tab, outlook = opened(morning), row(morning, "outlook", "durian")
    choose(tab, "durian")
    expect(tab.locator(".item .warning").first).to_contain_text("Will run out")
    parts = tab.get_by_role("table", name="How the order adds up")
    target, order = shown(parts.locator(".total td"))
    assert (target, order) == (pytest.approx(outlook["top_up_to"], abs=0.05), outlook["buy"])
    assert sum(shown(parts.locator("tr:not(.total) td"))) == pytest.approx(order, abs=0.3)
    expect(read_chart(tab, "Projected stock", "ArrowRight")).to_contain_text("Already on its way: 6")
    expect(read_chart(tab, "Projected stock", "ArrowRight")).to_contain_text(f"This order arrives: {order:g}")
    choose(tab, "milk")
    expect(tab.locator(".results a")).to_have_text([f"Milk{HALL_A} · Nothing to order"])


@desktop_only
def test_the_totals_and_transfers_are_those_of_the_files(opened, morning):
    tab, totals = opened(morning), pl.read_csv(morning / "totals.csv")
    expect(column(tab, "Transfers", "To")).to_have_text([HALL_B])
    assert shown(column(tab, "Transfers", "Quantity")) == pl.read_csv(morning / "transfers.csv")["quantity"].to_list()
    go(tab, "Totals")
    tab.get_by_role("combobox", name="Category").press("End")
    fruit = totals.filter(pl.col("warehouse").is_null(), category="fruit")
    assert shown(column(tab, "Totals by week", "Expected (mean)")) == pytest.approx(fruit["mean"].to_list(), abs=0.5)
    assert shown(column(tab, "Totals by week", "Value")) == pytest.approx(fruit["value"].to_list(), abs=0.01)


def test_an_all_clear_speaks_only_of_what_was_assessed(opened, thin, one_feed_stopped):
    tab = opened(thin)
    expect(figure(tab, "No quantity for")).to_contain_text("3 items")
    expect(figure(tab, "Needs attention")).to_contain_text("not all could be assessed")
    expect(card(tab, "Not on the list")).to_contain_text("3 items: no lead time")
    go(tab, "Attention")
    expect(card(tab, "Will run out")).to_contain_text("Could not assess 3 of 5 items")
    expect(card(tab, "Will run out")).to_contain_text("None among the 2 items assessed.")
    expect(card(tab, "Changed sharply")).to_contain_text("Could not assess 5 of 5 items")
    expect(card(tab, "Changed sharply")).not_to_contain_text("None")
    choose(tab, "no lead time")
    expect(tab.locator(".results a")).to_have_count(3)

    choose(opened(one_feed_stopped), "hall B")
    expect(tab.locator(".item .warning").filter(has_text="Feed silent")).to_contain_text("No orders from 2026-03-03")
    assert shown(figure(tab, "Order now").locator("b")) > [0]
    assert shown(figure(tab, "Expected demand").locator("b")) == [pytest.approx(70, rel=0.1)]


def test_an_estimate_from_an_old_reading_says_so_and_raises_no_alert(opened, thin):
    choose(tab := opened(thin), "fig")
    expect(figure(tab, "Usable stock")).to_contain_text("estimated from a reading of 14 Jan, 00:00, 5 days before")
    expect(figure(tab, "Usable stock")).to_contain_class("doubtful")
    choose(tab, "kiwi")
    expect(figure(tab, "Usable stock")).to_contain_text("measured 19 Jan, 00:00")
    go(tab, "Attention")
    expect(card(tab, "Will spoil")).to_contain_text("Could not assess")
    expect(card(tab, "Will spoil").get_by_role("link", name="fig")).to_have_count(0)


def test_a_backtest_shows_all_its_weeks_as_its_scores_have_them_and_leaves_no_old_plan(opened, backtested):
    tab, scores = opened(backtested), pl.read_csv(backtested / "scores.csv").filter(horizon=1)
    ours = scores.row(by_predicate=pl.col("method") == "coldcast, median", named=True)
    rival = scores.filter(~pl.col("method").str.starts_with("coldcast")).sort("wape").row(0, named=True)
    expect(card(tab, "one week ahead")).to_contain_text("30 weeks")
    for label, name in (("Error of coldcast", "wape"), ("Bias", "bias"), ("Coverage", "coverage")):
        assert shown(figure(tab, label).locator("b")) == [round(100 * ours[name], 1)]
    expect(figure(tab, rival["method"])).to_contain_text(f"{rival['wape']:.1%}error of the better rule")
    expect(read_chart(tab, "Error by week", "Home")).to_contain_text("Week of 16 Mar 2026")
    assert not {"plan.xlsx", "outlook.csv", "buying.csv"} & {path.name for path in backtested.iterdir()}
    go(tab, "Orders")
    expect(tab.get_by_role("link", name="Workbook")).to_have_count(0)


@desktop_only
def test_a_backtest_with_terms_shows_how_its_orders_fared(opened, followed):
    tab, scores = opened(followed), pl.read_csv(followed / "buying_scores.csv")
    assert scores.height == 2
    expect(column(tab, "Buying backtest", "Fill rate")).to_have_text([f"{each:.1%}" for each in scores["fill_rate"]])
    assert shown(column(tab, "Buying backtest", "Cost of waste")) == pytest.approx(
        list(scores["waste_value"]), abs=0.01
    )


def test_a_weeks_mean_and_median_are_each_named(opened, morning):
    tab, week = opened(morning), row(morning, "forecasts", "saffron", horizon=1)
    assert week["mean"] > week["q50"] + 1
    choose(tab, "saffron")
    tile = figure(tab, "Expected demand, week of 23 Mar")
    assert shown(tile.locator("b")) == [pytest.approx(week["mean"], abs=0.051)]
    assert number(tile.inner_text().split("the mean; the median is ")[1]) == pytest.approx(week["q50"], abs=0.051)
    tip = read_chart(tab, "Demand by week", "ArrowLeft", "ArrowRight").inner_text().splitlines()
    assert [each.split(":")[0] for each in tip] == ["Week of 23 Mar 2026", "Expected (mean)", "Median", "80% range"]
    assert number(tip[1].split(":")[1]) == shown(tile.locator("b"))[0]
    day = row(morning, "days", "saffron", horizon=2)
    tip = read_chart(tab, "Demand by day", "ArrowRight").inner_text()
    numbers = re.search(r"mean\): (.+)\n80% range: (.+) to (.+)", tip).groups()
    assert list(map(float, numbers)) == pytest.approx([day["mean"], day["q10"], day["q90"]], abs=0.051)


def test_no_chance_is_rounded_to_a_certainty(opened, morning):
    wanted = {"durian": (0.004, "Under 1%"), "milk": (0, "0%"), "saffron": (0.996, "Over 99%")}

    def edit(facts):
        facts["items"]["run_out_chance"] = [wanted.get(sku, [0.5])[0] for sku in facts["items"]["sku"]]

    tab = opened(morning, edit)
    for sku, (_, text) in wanted.items():
        choose(tab, sku)
        expect(figure(tab, "Chance of running out").locator("b")).to_have_text(text)


@desktop_only
def test_a_file_from_an_earlier_day_says_how_old_it_is(opened, tab, morning):
    tab.clock.install(time=datetime.fromisoformat("2026-03-23T23:59:00Z"))
    expect(opened(morning).locator(".aged")).to_be_hidden()
    tab.clock.fast_forward("02:00")
    expect(tab.locator(".dateline")).to_contain_text("23 March 2026 1 day ago")


@desktop_only
def test_hostile_names_are_shown_as_text(opened, morning):
    tab = opened(morning)
    for name in HOSTILE:
        choose(tab, name[:14])
        expect(heading(tab)).to_have_text(name)
    expect(tab.locator("img")).to_have_count(0)
    expect(tab).to_have_title("Items · coldcast")
