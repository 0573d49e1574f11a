"""How a worker ends after a fault: at once, from any thread, with the first reason told in one entry of the log."""

import logging
import os
from threading import Lock
from typing import NoReturn

from aiokafka.errors import KafkaError
from redis import RedisError

from coldcast.domain.errors import ColdcastError

logger = logging.getLogger(__name__)
_FAILING = Lock()


def fail(error: BaseException) -> NoReturn:
    _FAILING.acquire()
    match error:
        case ColdcastError():
            logger.critical("%s", error)
        case KafkaError():
            logger.critical("Kafka failed or refused: %r.", error)
        case RedisError():
            logger.critical("Redis failed or refused: %s.", str(error).rstrip("."))
        case _:
            logger.critical("%r", error, exc_info=error)
    os._exit(1)
