"""The keyed weekly sum in other stream engines, for benchmarks/streaming.py.

Usage: stream_peers.py quix|faust|floor BROKER TOPIC EVENTS. Prints CPU seconds per event, start-up left out.
"""

import asyncio
import os
import sys
from collections import defaultdict
from datetime import date, timedelta
from time import process_time
from uuid import uuid4

peer, broker, topic, events = *sys.argv[1:4], int(sys.argv[4])
name = f"{peer}-{uuid4().hex[:8]}"
seen, started = 0, 0.0


def tally(count: int = 1) -> None:
    global seen, started
    started = started or process_time()
    seen += count
    if seen >= events:
        print(f"\n{(process_time() - started) / seen}", flush=True)
        os._exit(0)


def week(time: str) -> str:
    day = date.fromisoformat(time[:10])
    return str(day - timedelta(day.weekday()))


def quix() -> None:
    """Default settings: RocksDB state with a changelog topic, committed every five seconds."""
    from quixstreams import Application

    def add(order: dict, state) -> None:
        key = f"{order['warehouse']}/{week(order['time'])}"
        state.set(key, state.get(key, 0) + order["quantity"])
        tally()

    app = Application(broker, consumer_group=name, auto_offset_reset="earliest", loglevel="ERROR")
    app.dataframe(app.topic(topic)).update(add, stateful=True)
    app.run()


def faust() -> None:
    """As Faust's manual teaches it."""
    import faust

    class Order(faust.Record):
        time: str
        warehouse: str
        sku: str
        quantity: float

    asyncio.set_event_loop(asyncio.new_event_loop())
    app = faust.App(name, broker=f"kafka://{broker}", web_enabled=False, topic_partitions=4)
    totals = app.Table("totals", default=float)

    @app.agent(app.topic(topic, key_serializer="raw", value_type=Order))
    async def add(orders):
        async for order in orders:
            totals[f"{order.sku}/{order.warehouse}/{week(order.time)}"] += order.quantity
            tally()

    faust.Worker(app, loglevel="ERROR", quiet=True, redirect_stdouts=False).execute_from_commandline()


def floor() -> None:
    """Read and decode, and keep sums by day in memory: no ids, no state that lasts, no output."""
    import gc

    import msgspec
    from aiokafka import AIOKafkaConsumer

    class Order(msgspec.Struct):
        time: str
        warehouse: str
        sku: str
        quantity: float

    async def consume() -> None:
        decode, totals = msgspec.json.Decoder(Order).decode, defaultdict(float)
        async with AIOKafkaConsumer(topic, bootstrap_servers=broker, auto_offset_reset="earliest") as consumer:
            tally(0)
            while True:
                for records in (await consumer.getmany(timeout_ms=200)).values():
                    for record in records:
                        order = decode(record.value)
                        totals[order.sku, order.warehouse, order.time[:10]] += order.quantity
                    tally(len(records))

    gc.disable()
    asyncio.run(consume())


{"quix": quix, "faust": faust, "floor": floor}[peer]()
