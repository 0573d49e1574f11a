"""What a planner sends reaches the forecast and the order, and can be taken back."""

from datetime import date, timedelta
from itertools import count

import polars as pl
import pytest

from coldcast.agents.routing import shard_of
from coldcast.domain.events import Kind
from coldcast.domain.settings import Tuning
from coldcast.offline.replay import replay
from tests.events import assert_same, read_folder
from tests.live.harness import until

DAYS = pl.date_range(date(2025, 11, 3), date(2026, 3, 1), eager=True)
HEIR = next(sku for number in count() if shard_of(sku := f"new-{number}", 4) != shard_of("old", 4))


def test_plans_are_sent_moved_and_withdrawn_and_a_successor_on_another_shard_is_forecast(live):
    promoted = pl.col("time").is_between(date(2026, 1, 19), date(2026, 1, 25))
    series = pl.DataFrame({"warehouse": ["north", "south", "north"], "sku": ["A", "A", "old"]})
    orders = series.join(DAYS.to_frame("time"), how="cross").with_columns(
        quantity=10 + 20 * (promoted & (pl.col("sku") == "A"))
    )
    live.worker("--lead-time-days", 4, "--case-size", 1)
    live.publish(
        orders,
        balances=series.with_columns(time=pl.lit("2026-03-01T23:00"), quantity=pl.Series([100, 10, 500])),
        promotions="sku,start,end\nA,2026-01-19,2026-01-25\n",
        products=f"sku,replaces,first_day\n{HEIR},old,2026-03-09\n",
        adjustments="warehouse,start,end,quantity\nnorth,2026-03-23,2026-03-29,200\n",
        purchases="sku,quantity,due\n",
    )
    live.settle(lambda shard: shard.watermark.orders and shard.watermark.balances)

    def means(sku="A"):
        return live.table("forecasts").filter(warehouse="north", sku=sku)["mean"].to_list()

    def after(*messages):
        live.send(messages)
        live.settle()
        return means()

    until(lambda: means(HEIR) and means(HEIR)[3] + means()[3] == pytest.approx(200), what="the items' shares")
    live.settle()
    replayed = replay(read_folder(live.folder), live.site, Tuning(trials=0)).forecasts
    assert_same("forecasts", live.table("forecasts").select(replayed.columns), replayed)
    assert (means("old")[1], means(HEIR)[:2]) == (0, pytest.approx([0, 70], abs=7))
    until(
        lambda: "it replaces leaves" in (live.table("outlook").filter(sku=HEIR)["note"].item() or ""), what="its stock"
    )

    began, keyed = means(), {"key": b"spring"}
    for week in (1, 2):
        start = date(2026, 3, 2) + timedelta(weeks=week)
        plan = {"id": "spring", "sku": "A", "start": str(start), "end": str(start + timedelta(days=6))}
        assert [mean > 120 for mean in after((Kind.PROMOTIONS, plan, keyed))[:3]] == [each == week for each in range(3)]
    assert after((Kind.PROMOTIONS, None, keyed))[:3] == began[:3]

    def south():
        return live.table("outlook").filter(warehouse="south").row(0, named=True)

    assert south()["buy"] > 0
    after((Kind.PURCHASES, {"id": "P", "warehouse": "south", "sku": "A", "quantity": 90, "due": "2026-03-03"}))
    assert (south()["on_order"], south()["buy"]) == (90, 0)


def test_a_transfer_is_published_and_withdrawn(live):
    series = pl.DataFrame({"warehouse": ["north", "south"], "sku": "A"})
    live.worker("--lead-time-days", 4, "--case-size", 10, "--transfer-days", 1)
    live.publish(
        series.join(DAYS.to_frame("time"), how="cross").with_columns(quantity=10),
        balances=series.with_columns(
            time=pl.lit("2026-03-01T23:00"), quantity=pl.Series([100, 5]), expires=date(2026, 3, 5)
        ),
        purchases="sku,quantity,due\n",
    )
    live.settle(lambda shard: shard.watermark.orders and shard.watermark.balances)
    (move,) = live.messages("transfers")[-1][1].moves
    assert (move.source, move.to, move.arrives) == ("north", "south", date(2026, 3, 3))
    assert move.quantity in (20, 30)
    live.send(
        [
            (
                Kind.PURCHASES,
                {"warehouse": "south", "sku": "A", "quantity": 90, "due": "2026-03-02", "expires": "2026-03-05"},
            )
        ]
    )
    live.settle()
    assert live.messages("transfers")[-1][1].moves == []
