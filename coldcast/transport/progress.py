"""How far the repartitioner has routed each input partition. All workers share this through Redis."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
from redis import Redis

from coldcast.domain.events import Kind
from coldcast.domain.formats import FORMAT, decode
from coldcast.domain.settings import Servers
from coldcast.domain.time import HOUR
from coldcast.domain.watermark import Watermark
from coldcast.transport.redis import key
from coldcast.transport.rewinds import Fingerprint

# `publish` sets these headers. The first is on its events, which move no watermark; it names their replacement, if any.
BACKFILL, REPLACE, END = "coldcast-backfill", "coldcast-replace", "coldcast-end"
VACATE = "coldcast-vacate"  # beside REPLACE in the partition that had the events: the days that it leaves with no order

# A worker that has lost a partition may still report on it, so only progress that is no further back is kept.
_KEEP_FURTHEST = """
for i = 1, #ARGV, 2 do
  local held, new = redis.call('HGET', KEYS[1], ARGV[i]), cjson.decode(ARGV[i + 1])
  local old = held and cjson.decode(held)
  local rewinds = old and (old.rewinds or 0)
  if held ~= ARGV[i + 1] and (
    not old or rewinds < new.rewinds or (rewinds == new.rewinds and old.offset <= new.offset)
  ) then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
"""


class Skew(msgspec.Struct, frozen=True):
    """An event came before its own time, so a clock or a time zone is wrong."""

    warehouse: str
    ahead: int  # microseconds
    seen: int

    def told(self, kind: Kind) -> str:
        lead = f"{self.ahead / HOUR:.1f} hours" if self.ahead >= HOUR else f"{60 * self.ahead // HOUR} minutes"
        return f"{kind} from {self.warehouse} are dated {lead} in the future; check its clock and time zone."


class SourceProgress(msgspec.Struct, frozen=True, kw_only=True):
    """Every event before `offset` is in the shard log, and those events reach as far as `watermark`."""

    format: int = FORMAT
    kind: Kind
    source: str = ""  # its id, for the copy in Kafka's committed offsets, which outlive a topic that is deleted
    rewinds: int = 0  # times that Kafka was restored to an earlier offset
    offset: int
    last: Fingerprint | None = None
    watermark: Watermark = msgspec.field(name="clock", default=Watermark())
    live: bool = False  # the partition has carried events as they happened
    last_time: int | None = None  # of the last event, believed or not
    skew: Skew | None = None  # the latest

    @property
    def source_id(self) -> str:
        """Under which shards remember the offsets that they have applied."""
        return f"{self.source}@{self.rewinds}" if self.rewinds else self.source


class ProgressStore:
    def __init__(self, redis: Redis, servers: Servers) -> None:
        self._redis, self._key = redis, key(servers, "marks")
        self._keep = redis.register_script(_KEEP_FURTHEST)

    def read(self) -> dict[str, SourceProgress]:
        fields: Any = self._redis.hgetall(self._key)
        return {source.decode(): _decoded(data) for source, data in fields.items()}

    def write(self, progress: Mapping[str, SourceProgress]) -> None:
        pairs = ((source, msgspec.json.encode(each)) for source, each in progress.items())
        self._keep([self._key], [each for pair in pairs for each in pair])


@lru_cache(maxsize=4096)  # most partitions stand still between two reads
def _decoded(data: bytes) -> SourceProgress:
    return decode(data, SourceProgress)
