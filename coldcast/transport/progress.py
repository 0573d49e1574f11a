"""How far the intake has routed each input partition. All workers share this through Redis."""

from collections.abc import Mapping
from typing import Any

import msgspec
from redis import Redis

from coldcast.domain.events import Kind
from coldcast.domain.formats import FORMAT, decode
from coldcast.domain.settings import Servers
from coldcast.domain.watermark import Watermark
from coldcast.transport.redis import key

# `publish` sets these headers: the first on its messages, which move no watermark, and the second on its end marker.
BACKFILL, END = "coldcast-backfill", "coldcast-end"

# A worker that has lost a partition may still report on it, so only a mark that is no further back is kept.
_KEEP_FURTHEST = """
for i = 1, #ARGV, 2 do
  local held = redis.call('HGET', KEYS[1], ARGV[i])
  if not held or cjson.decode(held).offset <= cjson.decode(ARGV[i + 1]).offset then
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
"""


class SourceProgress(msgspec.Struct, frozen=True, kw_only=True):
    """Every event before `offset` is in the shard log, and those events reach as far as `watermark`."""

    format: int = FORMAT
    kind: Kind
    offset: int
    watermark: Watermark = msgspec.field(name="clock", default=Watermark())
    live: bool = False  # the partition has carried events as they happened
    last_time: int | None = None  # of the last event, believed or not


class ProgressStore:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._key = redis, key(servers, "marks")
        self._keep = redis.register_script(_KEEP_FURTHEST)

    def read(self) -> dict[str, SourceProgress]:
        fields: Any = self._redis.hgetall(self._key)
        return {source.decode(): decode(data, SourceProgress) for source, data in fields.items()}

    def write(self, marks: Mapping[str, SourceProgress]) -> None:
        self._keep([self._key], [each for pair in marks.items() for each in (pair[0], msgspec.json.encode(pair[1]))])
