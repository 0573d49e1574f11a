"""A shard's state in Redis: one hash, with a field `name#n` for each piece of each of the engine's parts.

The field `owner` holds a random token that changes at every claim and every save, and a save needs the
token before it. So a worker that lost its shard cannot write, and neither can one whose last save Redis
has forgotten: what it would add no longer fits what is there.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar
from uuid import uuid4

import msgspec
from redis import Redis

from coldcast.domain.formats import decode
from coldcast.domain.settings import Servers, Site, Streaming
from coldcast.domain.watermark import Watermark
from coldcast.models.registry import STARTER
from coldcast.planning.settings import Buying
from coldcast.state.store import Saved, Snapshot
from coldcast.transport.redis import key
from coldcast.transport.rewinds import Fingerprint

_PIECE_BYTES = 64 * 2**20  # Redis takes no value over 512 MiB

# ARGV: the token held, the next token, then pairs of a field and its value; an empty value deletes.
# The next token passes too, since a save whose answer was lost is sent again.
_SAVE = """
local owner = redis.call('HGET', KEYS[1], 'owner')
if owner ~= ARGV[1] and owner ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], 'owner', ARGV[2])
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
  else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
return 1
"""


class Header(msgspec.Struct, kw_only=True):
    migrations: ClassVar = (dict,)  # format 2 adds the part `contents`, and leaves the header as it is
    format: int = 2
    site: Site
    buying: Buying
    log: str  # the id of the shard log's topic
    offset: int = 0  # of the next record of the log
    last: Fingerprint | None = None
    rewound: int = 0  # records of the log that a restored Kafka has lost, or more
    applied: dict[str, int] = {}  # the next offset of each input partition
    markers: dict[str, list[str]] = {}  # the input partitions that have ended each replacement under way
    max_series: int = Streaming.max_series
    snapshot_at: float | None = None  # in seconds since 1970; when the last snapshot was made, or the shard began
    log_bytes: int = 0  # since then
    model: str = STARTER
    watermark: Watermark = msgspec.field(name="clock", default=Watermark())  # a copy, for those who read no further

    @property
    def version(self) -> int:
        """Of the rows that the log up to `offset` gives. It never runs back, even if the log does."""
        return self.rewound + self.offset


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    saved: Saved


class Checkpoints:
    """Of one shard."""

    def __init__(self, redis: Redis, servers: Servers, shard: int) -> None:
        self._redis, self._key, self.shard = redis, key(servers, f"shard:{shard}"), shard
        self._save = redis.register_script(_SAVE)
        self._token = uuid4().hex.encode()
        self._fields: dict[str, list[str]] = {}  # of each part
        self._sizes: dict[str, int] = {}

    @property
    def size(self) -> int:
        """In bytes, as last loaded or saved."""
        return sum(self._sizes.values())

    def header(self) -> Header | None:
        data: Any = self._redis.hget(self._key, "header")
        return decode(data, Header) if data else None

    def load(self) -> Checkpoint | None:
        fields: Any = self._redis.hgetall(self._key)
        fields.pop(b"owner", None)
        header = decode(fields.pop(b"header"), Header) if fields else None
        self._fields = defaultdict(list)
        for field in sorted(map(bytes.decode, fields)):
            self._fields[field.partition("#")[0]].append(field)
        saved = {name: b"".join(fields.pop(each.encode()) for each in own) for name, own in self._fields.items()}
        self._sizes = {name: len(part) for name, part in saved.items()}
        return Checkpoint(header, saved) if header else None

    def claim(self) -> bool:
        """Take the shard. Returns whether it is just as we left it, so that there is no need to load it."""
        held, self._token = self._token, uuid4().hex.encode()
        pipeline = self._redis.pipeline()
        pipeline.hget(self._key, "owner")
        pipeline.hset(self._key, "owner", self._token)
        return bool(pipeline.execute()[0] == held)

    def owned(self) -> bool:
        return self._redis.hget(self._key, "owner") == self._token

    def save(self, header: Header, parts: Snapshot) -> bool:
        """All of it or, if the shard is no longer ours, none."""
        changed = {name: part for name, part in parts.items() if part is not None}
        pieces = {name: _pieces(name, part) for name, part in changed.items()}
        gone = self._fields.keys() - parts.keys()
        fields = {field: b"" for name in (*gone, *changed) for field in self._fields.get(name, ())}
        fields |= {field: piece for own in pieces.values() for field, piece in own.items()}
        fields["header"], token = msgspec.json.encode(header), uuid4().hex.encode()
        if not self._save([self._key], [self._token, token, *(each for pair in fields.items() for each in pair)]):
            return False
        self._token = token
        for name in gone:
            del self._fields[name], self._sizes[name]
        self._fields |= {name: list(own) for name, own in pieces.items()}
        self._sizes |= {name: len(part) for name, part in changed.items()}
        return True


def _pieces(name: str, data: bytes) -> dict[str, bytes]:
    starts = range(0, len(data), _PIECE_BYTES)
    return {f"{name}#{number:04}": data[at : at + _PIECE_BYTES] for number, at in enumerate(starts)}
