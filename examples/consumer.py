"""Print next week's demand for each item whenever coldcast publishes a newer forecast.

COLDCAST_KAFKA=127.0.0.1:9092 python examples/consumer.py [--once]
"""

import json
import os
import sys

from kafka import KafkaConsumer

consumer = KafkaConsumer(
    os.environ.get("COLDCAST_PREFIX", "") + "coldcast.forecasts",
    bootstrap_servers=os.environ["COLDCAST_KAFKA"].split(","),
    auto_offset_reset="earliest",  # the topic is compacted, so its start is the present
    consumer_timeout_ms=5_000 if "--once" in sys.argv else float("inf"),
)
versions = {}
for record in consumer:
    if record.value is None:  # a tombstone: the series has expired, or was taken back
        continue
    forecast = json.loads(record.value)
    # A message can come twice, or after a newer one. The highest version of a key is the truth.
    if forecast["version"] > versions.get(record.key, -1):
        versions[record.key] = forecast["version"]
        first = forecast["horizons"][0]
        print(
            f"{forecast['sku']} at {forecast['warehouse']}, week of {first['week']}:",
            f"{first['mean']:.0f} ({first['q10']:.0f} to {first['q90']:.0f}), by {forecast['model']}",
        )
