"""For the commands that may be started before any worker."""

import logging
from dataclasses import replace
from time import sleep
from typing import TYPE_CHECKING

import typer

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Servers, Site

if TYPE_CHECKING:
    from coldcast.transport.store import Store

logger = logging.getLogger(__name__)


def with_agreed_zone(context: typer.Context, site: Site, servers: Servers) -> Site:
    """The first start fixes the time zone for good, so it takes no default. A later one takes the first's."""
    from coldcast.transport.topics import agreed_time_zone

    source = context.get_parameter_source("time_zone")
    if source and source.name != "DEFAULT":
        return site
    if not (zone := agreed_time_zone(servers)):
        raise ColdcastError("The first start fixes the time zone for good, so give --time-zone, such as Asia/Shanghai.")
    return replace(site, time_zone=zone)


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
