import tracemalloc
from datetime import timedelta

from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.state.codec import decode
from tests.events import at, batch, event, instant
from tests.planning.shop import Shop


def test_series_beyond_the_limit_are_rejected_and_the_others_go_on():
    engine = Engine(Site(), max_series=2)
    orders = batch(Kind.ORDERS, *(event("2026-03-03T08:00", 1, sku=sku) for sku in "CACBA"))
    assert engine.apply(Kind.ORDERS, orders)["row"].to_list() == [3]
    rejected = engine.apply(Kind.BALANCES, batch(Kind.BALANCES, event("2026-03-03T08:00", 1, sku="D")))
    assert "limit of 2 series" in rejected["reason"].item()
    assert engine.take_weeks().select("sku", "sold").rows() == [("A", 2), ("C", 2)]


def test_one_stray_old_order_does_not_lengthen_every_series():
    engine, recent = Engine(Site()), (event("2026-03-03T08:00", 1, sku=str(sku)) for sku in range(2000))
    engine.apply(Kind.ORDERS, batch(Kind.ORDERS, event("1985-03-03T08:00", 1), *recent))
    list(engine.advance(Watermark(first_order=instant("1985-03-03T08:00"), orders=instant("2026-03-09"))))
    tracemalloc.start()
    rows, (_, peak) = engine.take_weeks(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows["sold"].sum() == 2001
    assert peak < 2000 * 2000


def test_a_checkpoint_holds_only_the_week_that_changed():
    shop = Shop()
    shop.sell(range(30))
    shop.read(range(30), 0)
    shop.close(30).engine.snapshot()
    shop.sell([30])
    parts = shop.engine.snapshot()
    weekly = {name: part for name, part in parts.items() if part is not None and "/" in name and "orders" not in name}
    assert sorted(name.partition("/")[0] for name in weekly) == ["by-hour", "selling", "week"]


def test_all_but_the_latest_deliveries_are_forgotten_even_with_no_orders():
    engine, days = Engine(Site()), [at("2025-01-01T08:00") + timedelta(days=day) for day in range(100)]
    engine.apply(Kind.RECEIPTS, batch(Kind.RECEIPTS, *(event(day.isoformat(), 1) for day in days)))
    list(engine.advance(Watermark(balances=instant("2026-03-10"))))
    [kept] = (decode(part) for name, part in engine.snapshot().items() if name.startswith("receipts/"))
    assert kept["time"].to_list() == [instant(day.isoformat()) for day in days[-90:]]
