"""The days on which each warehouse had an order: in Redis for all workers, with a copy in Kafka."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from typing import Any

from redis import Redis

from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.redis import key
from coldcast.transport.topics import Own, own_topic

_WHOLE = b"whole"  # a member that is there unless Redis has lost the set


def members(days: Iterable[tuple[str, int]]) -> set[bytes]:
    """Pairs of a warehouse and a day, as they stand in Redis and as keys of the topic."""
    return {f"{day} {warehouse}".encode() for warehouse, day in days}


class OrderDays:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._servers, self._key = redis, servers, key(servers, "order-days")

    def add(self, found: Iterable[bytes]) -> None:
        scores: Any = {member: int(member.partition(b" ")[0]) for member in found}
        if scores:
            self._redis.zadd(self._key, scores)

    def read(self, *, since: int) -> dict[str, set[int]]:
        """Earlier days leave Redis."""
        self._redis.zremrangebyscore(self._key, "-inf", since - 1)
        found: Any = self._redis.zrange(self._key, 0, -1)
        if _WHOLE not in found[-1:]:
            self.add(record.key for record in kafka.read(self._servers, own_topic(self._servers, Own.ORDER_DAYS)))
            whole: Any = {_WHOLE: inf}
            self._redis.zadd(self._key, whole)
            return self.read(since=since)
        days = defaultdict(set)
        for member in found[:-1]:
            day, _, warehouse = member.decode().partition(" ")
            days[warehouse].add(int(day))
        return days
