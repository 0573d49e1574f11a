"""The connection to Redis."""

from redis import ConnectionError, Redis, RedisError, TimeoutError
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers

_PATIENCE_S = 90  # long enough for Redis to restart and load its data


def connect(servers: Servers) -> Redis:
    """Fails at once if Redis is not there now, but waits through later outages. The URL is secret."""
    try:
        probe = Redis.from_url(servers.redis, socket_timeout=5)
        target = probe.get_connection_kwargs()
    except ValueError:
        raise ColdcastError("Give Redis as a URL, such as redis://:PASSWORD@HOST:6379.") from None
    try:
        with probe:
            probe.ping()
    except RedisError as error:
        where = target.get("path") or f"{target.get('host', 'localhost')}:{target.get('port', 6379)}"
        raise ColdcastError(f"Redis cannot be used at {where}: {str(error).rstrip('.')}.") from None
    retry = Retry(ConstantBackoff(0.5), 2 * _PATIENCE_S, (ConnectionError, TimeoutError))
    return Redis.from_url(servers.redis, socket_timeout=30, retry=retry)


def key(servers: Servers, name: str) -> str:
    return f"{servers.prefix}coldcast:{name}"
