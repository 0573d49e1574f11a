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
from coldcast.domain.settings import Servers, Site
from coldcast.domain.watermark import Watermark
from coldcast.models.registry import STARTER
from coldcast.planning.settings import Buying
from coldcast.state.store import Saved, Snapshot
from coldcast.transport.redis import key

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
    applied: dict[str, int] = {}  # the next offset of each input partition
    model: str = STARTER
    watermark: Watermark = msgspec.field(name="clock", default=Watermark())  # a copy, for those who read no further


@dataclass(frozen=True)
class Checkpoint:
    header: Header
    saved: Saved


class Checkpoints:
    """Of one shard."""

    def __init__(self, redis: Redis, servers: Servers, shard: int) -> None:
        self._redis, self._key = redis, key(servers, f"shard:{shard}")
        self._save = redis.register_script(_SAVE)
        self._token = uuid4().hex.encode()
        self._fields: set[str] = set()

    def header(self) -> Header | None:
        data: Any = self._redis.hget(self._key, "header")
        return decode(data, Header) if data else None

    def load(self) -> Checkpoint | None:
        fields: Any = self._redis.hgetall(self._key)
        fields.pop(b"owner", None)
        header = decode(fields.pop(b"header"), Header) if fields else None
        self._fields, pieces = {field.decode() for field in fields}, defaultdict(list)
        for field in sorted(self._fields):
            pieces[_part_of(field)].append(fields.pop(field.encode()))
        saved = {name: b"".join(each) for name, each in pieces.items()}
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
        written = dict(piece for name, part in parts.items() if part is not None for piece in _pieces(name, part))
        unchanged = {name for name, part in parts.items() if part is None}
        kept = {field for field in self._fields if _part_of(field) in unchanged} | written.keys()
        fields = {**written, **dict.fromkeys(self._fields - kept, b""), "header": msgspec.json.encode(header)}
        token = uuid4().hex.encode()
        if not self._save([self._key], [self._token, token, *(each for pair in fields.items() for each in pair)]):
            return False
        self._token, self._fields = token, kept
        return True


def _pieces(name: str, data: bytes) -> list[tuple[str, bytes]]:
    return [
        (f"{name}#{at // _PIECE_BYTES:04}", data[at : at + _PIECE_BYTES]) for at in range(0, len(data), _PIECE_BYTES)
    ]


def _part_of(field: str) -> str:
    return field.partition("#")[0]
