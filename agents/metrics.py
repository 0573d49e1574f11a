"""What a worker tells Prometheus."""

import polars as pl
from prometheus_client import Counter, Gauge

from coldcast.transport.topics import Own

EVENTS = Counter("coldcast_events", "Events routed to shards.")
REJECTED = Counter("coldcast_rejected", "Events rejected.")
BALANCES = Counter("coldcast_balances", "Hourly balances published, revisions included.", ["source"])
LAG = Gauge("coldcast_lag_records", "Records not yet routed or applied.", ["topic", "partition"])
WATERMARK = Gauge("coldcast_watermark_seconds", "The event time that a shard has closed.", ["shard", "feed"])
MODEL = Gauge("coldcast_model", "1 for the model that a shard serves.", ["shard", "model"])
MODEL_AGE = Gauge("coldcast_model_age_seconds", "Time since the live model was promoted; 0 for the starter.")
ERROR = Gauge(
    "coldcast_forecast_error", "Absolute error one week ahead, summed over the last 26 weeks.", ["shard", "method"]
)
DEMAND = Gauge("coldcast_forecast_demand", "The demand of those weeks: error over demand is WAPE.", ["shard"])
SKEW = Gauge("coldcast_clock_skew_seconds", "How far the last event from the future was ahead.", ["input"])
UNREPORTED = Gauge("coldcast_warehouse_silent", "1 for a warehouse whose order feed has stopped.", ["warehouse"])


def count_output(topic: Own, rows: pl.DataFrame) -> None:
    if topic is Own.REJECTED:
        REJECTED.inc(rows.height)
    elif topic is Own.BALANCES:
        for source, count in rows["source"].value_counts().iter_rows():
            BALANCES.labels(source).inc(count)


def show_unreported(warehouses: set[str]) -> None:
    UNREPORTED.clear()
    for warehouse in warehouses:
        UNREPORTED.labels(warehouse).set(1)
