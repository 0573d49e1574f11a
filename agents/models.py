"""The models that this worker has loaded."""

import logging
from threading import Lock

from coldcast.domain.errors import ColdcastError
from coldcast.models.forecaster import Forecaster
from coldcast.models.registry import Registry

logger = logging.getLogger(__name__)
_KEPT = 4


class Models:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._lock = Lock()
        self._loaded: dict[str, Forecaster | None] = {}

    def usable(self, name: str) -> Forecaster | None:
        """None for weights that are corrupt, not finite or not for this network."""
        with self._lock:
            if name not in self._loaded:
                self._loaded = {**dict(list(self._loaded.items())[1 - _KEPT :]), name: self._load(name)}
            return self._loaded[name]

    def serving(self, name: str) -> Forecaster:
        """A log names only models that were usable, but one can have been damaged since."""
        return self.usable(name) or Forecaster.starter()

    def _load(self, name: str) -> Forecaster | None:
        try:
            return self._registry.load(name)
        except ColdcastError as error:
            logger.error("Refused a model: %s", error, extra={"model": name})
            return None
