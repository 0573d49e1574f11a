"""However fetches and event batches repeat, each event counts once."""

from collections import defaultdict
from types import SimpleNamespace

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from coldcast.agents.inbox import Batch, Inbox, Packed
from coldcast.agents.shard import Shard
from coldcast.domain.events import Kind
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.models.forecaster import Forecaster
from coldcast.planning.settings import Buying
from coldcast.transport import log
from coldcast.transport.checkpoints import Checkpoint, Header
from coldcast.transport.topics import Own
from tests.events import batch, event, instant, latest

stretches = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), min_size=1, max_size=10)


@given(stretches)
def test_an_inbox_holds_each_record_once_and_refuses_a_gap(stretches):
    inbox = Inbox(0)
    for start, length in stretches:
        records = [SimpleNamespace(offset=n, value=b"x") for n in range(start, start + length) if n % 3]
        follows = start <= inbox.position
        assert inbox.put(Batch(None, start, start + length, [Packed(1, records.copy)])) == follows
    parts, end = inbox.take()
    assert [record.offset for part in parts for record in part] == [n for n in range(end) if n % 3]


@given(stretches, st.integers(1, 4))
def test_a_shard_counts_stretches_that_are_routed_again_once(stretches, at_once):
    orders = batch(Kind.ORDERS, *(event("2026-03-03T09:00", number + 1) for number in range(200))).drop("source")
    shard, records, reached = Shard(Checkpoint(Header(site=Site(), buying=Buying(), log=""), {})), [], 0
    for back, length in stretches:
        start = max(0, reached - back)
        reached = max(reached, start + length)
        events = orders[start : start + length].with_columns(stretch=pl.lit(0, pl.UInt16))
        data = log.encode(log.EventBatch.of(Kind.ORDERS, [log.Stretch("o/0", "o", start + length)], events))
        records.append(log.decode(data))
    weeks = []
    for first in range(0, len(records), at_once):
        outputs = shard.step(records[first : first + at_once], first + at_once, lambda name: Forecaster.starter())
        weeks += [rows for topic, rows in outputs if topic is Own.WEEKS]
    assert latest("weeks", weeks)["sold"].item() == sum(range(reached + 1))


def test_a_stray_line_that_comes_before_any_watermark_starts_no_series():
    lines = batch(Kind.ORDERS, event("2000-01-01T09:00", 1), event("2024-03-05T09:00", 2)).drop("source")
    events = lines.with_columns(stretch=pl.lit(0, pl.UInt16), awaits=pl.lit(log.WATERMARK))
    watermark = Watermark(first_order=instant("2024-03-04"), orders=instant("2024-03-06"))
    records = [log.EventBatch.of(Kind.ORDERS, [log.Stretch("o/0", "o", 2)], events), log.Advance(watermark=watermark)]
    shard, tables = Shard(Checkpoint(Header(site=Site(), buying=Buying(), log=""), {})), defaultdict(list)
    for end, record in enumerate(records, 1):
        for topic, rows in shard.step([record], end, lambda name: Forecaster.starter()):
            tables[topic].append(rows)
    assert pl.concat(tables[Own.WEEKS])["sold"].to_list() == [2]
    assert pl.concat(tables[Own.REJECTED])["row"].to_list() == [0]


def test_a_batch_too_large_for_kafka_is_split_between_messages_and_each_event_counts_once(monkeypatch):
    monkeypatch.setattr(log, "_BATCH_BYTES", 2_500)
    orders = batch(Kind.ORDERS, *(event("2026-03-03T09:00", n + 1, id=str(n**7)) for n in range(1200))).drop("source")
    number = pl.int_range(pl.len())
    events = orders.with_columns(row=number % 600 // 3, stretch=(number // 600).cast(pl.UInt16))  # arrays of three
    stretches = [log.Stretch("o/0", "a", 200), log.Stretch("o/1", "b", 200)]
    pieces = log.EventBatch.split(Kind.ORDERS, stretches, events)
    assert len(pieces) > 2
    assert max(len(each.events) for each in pieces) <= 2_500
    for before_a_crash in (0, 1, len(pieces) - 1, len(pieces)):
        shard = Shard(Checkpoint(Header(site=Site(), buying=Buying(), log=""), {}))
        seen = [
            shard._unseen(each)
            for each in (*pieces[:before_a_crash], log.EventBatch.of(Kind.ORDERS, stretches, events))
        ]
        assert pl.concat(seen).select("warehouse", "sku", "id").equals(orders.select("warehouse", "sku", "id"))
