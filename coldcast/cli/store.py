"""For the long-running commands that may be started before any worker."""

import logging
from time import sleep
from typing import TYPE_CHECKING

from coldcast.domain.settings import Servers

if TYPE_CHECKING:
    from coldcast.transport.store import Store

logger = logging.getLogger(__name__)


def awaited_store(servers: Servers) -> "Store":
    """Waits for the topics, and creates none: their partitions are the worker's to choose."""
    from coldcast.transport.store import Store
    from coldcast.transport.topics import MissingTopic

    told = False
    while True:
        try:
            return Store(servers)
        except MissingTopic as missing:
            if not told:
                logger.warning("Waiting. %s", missing)
            told = True
            sleep(2)
