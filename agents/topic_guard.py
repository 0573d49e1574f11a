"""Notices a topic that is deleted, made again or given more partitions under a running worker."""

import asyncio
from collections.abc import Collection
from typing import Any

from kafka.errors import KafkaError

from coldcast.domain.errors import ColdcastError
from coldcast.transport.topics import Topics, look_up

_RETRY_S = 0.5


class TopicGuard:
    def __init__(self, admin: Any, topics: Topics) -> None:
        self._admin, self._known = admin, {each.name: each for each in (*topics.inputs.values(), *topics.own.values())}

    async def check(self, names: Collection[str] = ()) -> None:
        """These, or all. It waits through an outage, which is the watchdog's to judge."""
        names = list(names or self._known)
        while True:
            try:
                found = await asyncio.to_thread(look_up, self._admin, names)
                break
            except KafkaError:
                await asyncio.sleep(_RETRY_S)
        if changed := [name for name in names if found.get(name) != self._known[name]]:
            raise ColdcastError(
                f"A topic was deleted or given more partitions: {changed[0]}; start the worker again to take that up."
            )
