"""Whether the live service is running, and up to what moment its checkpoints hold all that came."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers
from coldcast.transport import kafka
from coldcast.transport.heartbeats import Heartbeats

NO_REDIS = "Redis does not answer."
_SILENT_S = 12  # two heartbeats missed
_BEHIND_S = 60  # more than a burst of messages or the close of a week takes
_PATIENCE_S = 3


@dataclass(frozen=True)
class Health:
    trouble: str = ""
    saved_through: datetime | None = None


class Monitor:
    """It has its own connection, since the others wait out an outage of Redis in silence."""

    def __init__(self, servers: Servers, shards: range) -> None:
        patience = {"socket_timeout": _PATIENCE_S, "socket_connect_timeout": _PATIENCE_S}
        self._heartbeats = Heartbeats(Redis.from_url(servers.redis, retry=Retry(NoBackoff(), 0), **patience), servers)
        self._servers, self._shards = servers, shards
        self._cause = ""  # of the present silence, once known
        self.health = Health()

    def check(self) -> None:
        try:
            heard = self._heartbeats.read()
        except RedisError:  # its text may hold the address
            self.health = Health(NO_REDIS, self.health.saved_through)
            return
        beats = [heard[shard] for shard in self._shards if shard in heard]
        beating = sum(beat.silent_s <= _SILENT_S for beat in beats)
        age_s = max((beat.silent_s + beat.behind_s for beat in beats), default=0)
        through = datetime.now(UTC) - timedelta(seconds=age_s) if len(beats) == len(self._shards) else None
        if beating == len(self._shards):
            self._cause = ""
            self.health = Health("The workers are behind, and catching up." if age_s > _BEHIND_S else "", through)
        elif beating:
            self.health = Health(f"Only {beating} of {len(self._shards)} shards have a worker.", through)
        else:
            # Asking Kafka can take seconds, and the warning does not wait for that.
            self.health = Health(self._cause or "The workers have stopped, or cannot reach Kafka.", through)
            self._cause = "No worker is running." if self._kafka_answers() else "Kafka does not answer."
            self.health = Health(self._cause, through)

    def _kafka_answers(self) -> bool:
        try:
            with kafka.admin(self._servers, 1000 * _PATIENCE_S):
                return True
        except ColdcastError:
            return False
