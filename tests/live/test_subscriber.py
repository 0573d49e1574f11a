import json

from coldcast.api.subscriber import forecasts
from coldcast.transport import kafka
from coldcast.transport.topics import Own, own_topic


def test_a_subscriber_gets_the_present_and_then_only_what_is_newer(live):
    def send(*versions):
        """A version of None is a tombstone."""
        with kafka.producer(live.servers) as producer:
            for sku, version in versions:
                fields = {"warehouse": "north", "sku": sku, "origin": "2026-03-02", "model": "m", "horizons": []}
                value = version and json.dumps({"schema": 1, "version": version, **fields}).encode()
                producer.send(own_topic(live.servers, Own.FORECASTS), value, sku.encode(), partition=0).get()

    send(("A", 1), ("A", 5), ("B", 2), ("A", 3), ("C", 1), ("C", None))
    assert [(each.sku, each.version) for each in forecasts(live.servers, follow=False)] == [("A", 5), ("B", 2)]
    following = forecasts(live.servers)
    assert [next(following).version, next(following).version] == [5, 2]
    send(("A", 4), ("A", None), ("B", 2), ("B", 6))
    assert next(following).version == 6
    following.close()
