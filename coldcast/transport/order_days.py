"""The days on which each warehouse had an order: in Redis for all workers, with a copy in Kafka."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf
from typing import Any

from redis import Redis

from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.redis import key
from coldcast.transport.topics import Own, own_topic

OrderDay = tuple[str, int]  # a warehouse and a local day
_WHOLE = b"whole"  # a member that is there unless Redis has lost the set


def member(day: OrderDay) -> bytes:
    """As it stands in Redis, and as a key of the topic."""
    return f"{day[1]} {day[0]}".encode()


def _parsed(member: bytes) -> OrderDay:
    day, _, warehouse = member.decode().partition(" ")
    return warehouse, int(day)


def archived(servers: Servers) -> set[OrderDay]:
    return {_parsed(record.key) for record in kafka.read(servers, own_topic(servers, Own.ORDER_DAYS))}


class OrderDays:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._servers = redis, servers
        self._recent, self._calendar = key(servers, "order-days"), key(servers, "order-calendar")

    def add(self, days: Collection[OrderDay]) -> None:
        if days:
            self._redis.zadd(self._recent, {member(each): each[1] for each in days})
            self._redis.sadd(self._calendar, *{day for _, day in days})

    def count(self) -> int:
        """Changes when a day is added."""
        found: Any = self._redis.zcard(self._recent)
        return int(found)

    def calendar(self) -> list[int]:
        """Every day on which any warehouse ever had an order."""
        found: Any = self._redis.smembers(self._calendar)
        if _WHOLE not in found:
            self._restore()
            return self.calendar()
        return sorted(map(int, found - {_WHOLE}))

    def read(self, *, since: int) -> dict[str, set[int]]:
        """By warehouse. Earlier days leave Redis."""
        self._redis.zremrangebyscore(self._recent, "-inf", since - 1)
        found: Any = self._redis.zrange(self._recent, 0, -1)
        if _WHOLE not in found[-1:]:
            self._restore()
            return self.read(since=since)
        return _by_warehouse(map(_parsed, found[:-1]))

    def _restore(self) -> None:
        self.add(archived(self._servers))
        self._redis.zadd(self._recent, {_WHOLE: inf})
        self._redis.sadd(self._calendar, _WHOLE)


def _by_warehouse(pairs: Iterable[OrderDay]) -> dict[str, set[int]]:
    days = defaultdict(set)
    for warehouse, day in pairs:
        days[warehouse].add(day)
    return days
