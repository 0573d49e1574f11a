"""Which model is live. Redis holds the answer, and an archive holds a copy from which Redis can be rebuilt.

The line-up and the weights that it names change in one Redis transaction, so a reader never finds half a model.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Protocol

import msgspec
from msgspec.structs import replace

from coldcast.domain.errors import ColdcastError
from coldcast.domain.formats import FORMAT, decode
from coldcast.models.metadata import Metadata

if TYPE_CHECKING:
    from redis import Redis

    from coldcast.models.forecaster import Forecaster

logger = logging.getLogger(__name__)
STARTER = "starter"
KEPT_VERSIONS = 20
_MANIFEST = "lineup"


class Version(msgspec.Struct, frozen=True):
    name: str
    promoted: datetime
    metadata: Metadata = msgspec.field(name="about")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    revision: int = 0
    live: str = STARTER  # or the name of a version
    pinned: bool = False
    versions: tuple[Version, ...] = ()  # oldest first


class Archive(Protocol):
    def put(self, name: str, data: bytes) -> None: ...
    def latest(self) -> dict[str, bytes]: ...


class Registry:
    def __init__(self, redis: "Redis", key: str, archive: Archive) -> None:
        self._redis, self._key, self._archive = redis, key, archive

    def manifest(self) -> Manifest:
        data: Any = self._redis.hget(self._key, _MANIFEST)
        if data is None:
            self._restore()
            return self.manifest()
        return decode(data, Manifest)

    def load(self, name: str) -> "Forecaster":
        return _model(name, self._weights(name))

    def usable(self, name: str) -> "Forecaster | None":
        """None for weights that are lost, corrupt, not finite or not for this network. An outage is no such verdict."""
        weights = self._weights(name)
        try:
            return _model(name, weights)
        except ColdcastError as error:
            logger.error("Refused a model: %s", error, extra={"model": name})
            return None

    def promote(self, model: "Forecaster", *, over: Manifest) -> bool:
        """Make the model live, unless the line-up is no longer the one that it was judged against."""
        weights = model.to_bytes()
        type(model).from_bytes(weights)  # what workers would refuse never goes live
        self._archive.put(model.name, weights)
        version = Version(model.name, datetime.now(UTC), model.metadata)
        versions = (*(each for each in over.versions if each.name != model.name), version)[-KEPT_VERSIONS:]
        return self._change(over, replace(over, live=model.name, versions=versions), {model.name: weights})

    def choose(self, name: str, *, pinned: bool) -> None:
        """Serve this version. While it is pinned, the tuner leaves it alone."""
        manifest = self.manifest()
        if name not in (STARTER, *(each.name for each in manifest.versions)):
            raise ColdcastError(f"There is no model {name!r}; `coldcast models` lists them.")
        self.load(name)
        if not self._change(manifest, replace(manifest, live=name, pinned=pinned), {}):
            raise ColdcastError("The live model changed just now; look at `coldcast models` and try again.")

    def archive_manifest(self) -> None:
        """Mends the archive after a process died between changing Redis and copying the change."""
        self._archive.put(_MANIFEST, msgspec.json.encode(self.manifest()))

    @contextmanager
    def notifications(self) -> Iterator[Callable[[float], object]]:
        """Gives a function that waits up to so many seconds for a change. Notifications can be missed."""
        with self._redis.pubsub() as subscription:
            subscription.subscribe(self._key)
            yield lambda seconds: subscription.get_message(timeout=seconds)

    def _weights(self, name: str) -> Any:
        return None if name == STARTER else self._redis.hget(self._key, name) or self._archive.latest().get(name)

    def _change(self, before: Manifest, after: Manifest, weights: dict[str, bytes]) -> bool:
        after = replace(after, revision=before.revision + 1)
        dropped = {each.name for each in before.versions} - {each.name for each in after.versions}

        def swap(pipeline: Any) -> Any:
            held = pipeline.hget(self._key, _MANIFEST)
            if held is None or decode(held, Manifest) not in (before, after):
                return False
            pipeline.multi()
            pipeline.hset(self._key, mapping={_MANIFEST: msgspec.json.encode(after), **weights})
            for name in dropped:
                pipeline.hdel(self._key, name)
            return True

        changed = bool(self._redis.transaction(swap, self._key, value_from_callable=True))
        if changed:
            notice = self._redis.pipeline(transaction=False)
            notice.publish(self._key, after.live)
            notice.execute(raise_on_error=False)  # a user with no channels may promote too
            self.archive_manifest()
        return changed

    def _restore(self) -> None:
        archived = self._archive.latest()
        manifest = archived.get(_MANIFEST) or msgspec.json.encode(Manifest())
        pipeline = self._redis.pipeline()
        for version in (each for each in decode(manifest, Manifest).versions if each.name in archived):
            pipeline.hsetnx(self._key, version.name, archived[version.name])
        pipeline.hsetnx(self._key, _MANIFEST, manifest)
        pipeline.execute()


def _model(name: str, weights: bytes | None) -> "Forecaster":
    from coldcast.models.forecaster import Forecaster  # so that listing versions loads no torch

    if name == STARTER:
        return Forecaster.starter()
    if weights is None:
        raise ColdcastError(f"The weights of {name} are in neither Redis nor Kafka.")
    return Forecaster.from_bytes(weights)
