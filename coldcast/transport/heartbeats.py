"""What tells an idle service from a stopped one: a worker that Kafka answers says so for each of its shards.

All times are by Redis's clock, so the machines of the workers and of their readers need not agree.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from redis import Redis

from coldcast.domain.settings import Servers
from coldcast.transport.redis import key

_BEAT = """
local beat = redis.call('TIME')[1] .. ' ' .. ARGV[1]
for i = 2, #ARGV do redis.call('HSET', KEYS[1], ARGV[i], beat) end
"""


class Heartbeat(NamedTuple):
    silent_s: float  # since the beat
    behind_s: float  # at the beat, the worker had saved all that Kafka held so long before


class Heartbeats:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._key = redis, key(servers, "heartbeats")
        self._beat = redis.register_script(_BEAT)

    def write(self, shards: Iterable[int], behind_s: float) -> None:
        self._beat([self._key], [behind_s, *shards])

    def read(self) -> dict[int, Heartbeat]:
        """By shard."""
        pipeline: Any = self._redis.pipeline()
        fields, (now, _) = pipeline.hgetall(self._key).time().execute()
        beats = {int(shard): beat.split() for shard, beat in fields.items()}
        return {shard: Heartbeat(now - int(at), float(behind)) for shard, (at, behind) in beats.items()}
