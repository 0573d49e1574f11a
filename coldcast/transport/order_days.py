"""The days and hours in which each warehouse had an order: in Redis for all workers, with a copy in Kafka."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import inf
from time import time
from typing import Any, Self
from zoneinfo import ZoneInfo

import msgspec
import polars as pl
from redis import Redis

from coldcast.domain.outages import WINDOW_DAYS, days_with_orders
from coldcast.domain.replacement import Scope
from coldcast.domain.settings import Servers
from coldcast.domain.time import DAY, SECOND, day_of
from coldcast.transport import kafka
from coldcast.transport.redis import key
from coldcast.transport.topics import Own, own_topic

OrderDay = tuple[str, int]  # a warehouse and a local day
OrderHours = Mapping[OrderDay, int]  # a bit for each hour that had an order
_WHOLE = b"whole"  # a member that is there unless Redis has lost the set
_REVISIONS = b"revisions"  # a field that counts the changes which the size of the set may not show

# ARGV: triples of a member, its day and its hours. Further hours of the latest day cannot change any outage.
_ADD = """
local latest = tonumber(redis.call('ZREVRANGEBYSCORE', KEYS[1], '(inf', '-inf', 'WITHSCORES', 'LIMIT', 0, 1)[2] or 0)
for i = 1, #ARGV, 3 do
  local held = tonumber(redis.call('HGET', KEYS[2], ARGV[i]) or 0)
  local hours = bit.bor(held, tonumber(ARGV[i + 2]))
  redis.call('ZADD', KEYS[1], ARGV[i + 1], ARGV[i])
  redis.call('HSET', KEYS[2], ARGV[i], hours)
  redis.call('SADD', KEYS[3], ARGV[i + 1])
  if hours ~= held and tonumber(ARGV[i + 1]) < latest then redis.call('HINCRBY', KEYS[2], 'revisions', 1) end
end
"""


class Vacancies(msgspec.Struct, frozen=True):
    """The recent days that a replacement leaves with no order."""

    first_day: int
    warehouses: dict[str, int]  # a bit for each day from the first on

    @classmethod
    def of(cls, scope: Scope, orders: pl.DataFrame, zone: ZoneInfo) -> Self:
        """Days long before the last of the orders bear on no outage, and neither do those that have not begun."""
        kept = days_with_orders(orders.lazy(), zone)
        first = max(day_of(scope.start - 1, zone) + 1, max(map(max, kept.values()), default=0) - WINDOW_DAYS - 1)
        days = range(first, day_of(min(scope.end, int(time()) * SECOND + DAY), zone))
        return cls(first, {name: sum(1 << day - first for day in days if day not in own) for name, own in kept.items()})

    def days(self) -> Iterator[OrderDay]:
        for name, bits in self.warehouses.items():
            yield from ((name, self.first_day + at) for at in range(bits.bit_length()) if bits >> at & 1)


def flat(days: Mapping[str, Mapping[int, int]]) -> OrderHours:
    return {(warehouse, day): hours for warehouse, own in days.items() for day, hours in own.items()}


def member(day: OrderDay) -> bytes:
    """As it stands in Redis, and as a key of the topic."""
    return f"{day[1]} {day[0]}".encode()


def _parsed(member: bytes) -> OrderDay:
    day, _, warehouse = member.decode().partition(" ")
    return warehouse, int(day)


def archived(servers: Servers) -> OrderHours:
    hours = defaultdict[OrderDay, int](int)
    for record in kafka.read(servers, own_topic(servers, Own.ORDER_DAYS)):
        if record.value is None:
            hours.pop(_parsed(record.key), None)
        else:
            hours[_parsed(record.key)] |= int(record.value or 0)
    return hours


class OrderDays:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._servers, self._add = redis, servers, redis.register_script(_ADD)
        self._recent, self._calendar = key(servers, "order-days"), key(servers, "order-calendar")
        self._hours = key(servers, "order-hours")

    def joined(self, hours: OrderHours) -> dict[OrderDay, int]:
        """With the hours that are known of those days, since compaction keeps only the last record of each."""
        held: Any = self._redis.hmget(self._hours, list(map(member, hours))) if hours else []
        return {day: own | int(known or 0) for (day, own), known in zip(hours.items(), held, strict=True)}

    def add(self, hours: OrderHours) -> None:
        if hours:
            triples = [each for day, own in hours.items() for each in (member(day), day[1], own)]
            self._add([self._recent, self._hours, self._calendar], triples)

    def remove(self, days: Collection[OrderDay]) -> None:
        if members := list(map(member, days)):
            self._pipeline().zrem(self._recent, *members).hdel(self._hours, *members).execute()
            self._redis.hincrby(self._hours, _REVISIONS, 1)

    def version(self) -> object:
        """Differs after any change that bears on the outages."""
        return self._pipeline().zcard(self._recent).hget(self._hours, _REVISIONS).execute()

    def calendar(self) -> list[int]:
        """Every day on which any warehouse ever had an order."""
        found: Any = self._redis.smembers(self._calendar)
        if _WHOLE not in found:
            self._restore()
            return self.calendar()
        return sorted(map(int, found - {_WHOLE}))

    def read(self, *, since: int) -> dict[str, dict[int, int]]:
        """By warehouse and day. Earlier days leave Redis."""
        old: Any = self._redis.zrangebyscore(self._recent, "-inf", since - 1)
        self.remove(list(map(_parsed, old)))
        found, hours = self._pipeline().zrange(self._recent, 0, -1).hgetall(self._hours).execute()
        if _WHOLE not in found[-1:]:
            self._restore()
            return self.read(since=since)
        days = defaultdict[str, dict[int, int]](dict)
        for each in found[:-1]:
            warehouse, day = _parsed(each)
            days[warehouse][day] = int(hours.get(each, 0))
        return days

    def _pipeline(self) -> Any:
        return self._redis.pipeline()

    def _restore(self) -> None:
        self.add(archived(self._servers))
        self._redis.zadd(self._recent, {_WHOLE: inf})
        self._redis.sadd(self._calendar, _WHOLE)
