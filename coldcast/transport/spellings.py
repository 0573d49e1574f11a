"""The spelling of each warehouse. Whoever meets it first records it in Kafka, and everyone after is held to it."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain

import msgspec

from coldcast.domain.settings import Servers
from coldcast.domain.warehouses import commonest_first, identity, respellings, usual_spellings
from coldcast.transport import kafka
from coldcast.transport.order_days import archived
from coldcast.transport.topics import Own, own_topic

_KEY = b"warehouses"
_MAX_NAMES = 20_000  # more come from a wrong column, and stay as they are written
_NAMES_IN_A_RECORD = 1_000


class Spellings:
    def __init__(self, servers: Servers) -> None:
        self._servers, self._topic = servers, own_topic(servers, Own.SETTINGS)
        self._usual: dict[str, str] = {}

    def changes(self, counts: Mapping[str, int], *, record: bool = True) -> dict[str, str]:
        """Takes the rows of each name. Returns the names that are spelled otherwise, each with its spelling."""
        if self._new(counts) and not self._read():
            # 0.1.0 recorded none, but its days of orders show those that it used.
            used = Counter(warehouse for warehouse, _ in archived(self._servers))
            self._write(commonest_first(used))
        if record and (new := self._new(counts)):
            self._write(new)
        return respellings(counts, self._usual)

    def _new(self, counts: Mapping[str, int]) -> list[str]:
        room = max(_MAX_NAMES - len(self._usual), 0)
        return commonest_first({name: rows for name, rows in counts.items() if identity(name) not in self._usual})[
            :room
        ]

    def _read(self) -> bool:
        lists = (each.value for each in kafka.read(self._servers, self._topic) if each.key == _KEY)
        self._usual = usual_spellings(chain.from_iterable(map(msgspec.json.decode, lists)))
        return bool(self._usual)

    def _write(self, names: list[str]) -> None:
        if names:
            with kafka.producer(self._servers) as producer:
                for at in range(0, len(names), _NAMES_IN_A_RECORD):
                    producer.send(self._topic, msgspec.json.encode(names[at : at + _NAMES_IN_A_RECORD]), _KEY).get()
            self._read()
