"""Lets the shards of a worker that catch up on the same hours fill them together."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from coldcast.agents.computing import compute
from coldcast.imputation.strides import Stride, run_together


class Lockstep:
    """For shards that step side by side. One that comes to a stride waits until each other has too, or is done."""

    def __init__(self) -> None:
        self._stepping = 0
        self._waiting: dict[range, list[Stride]] = {}
        self._changed = asyncio.Event()

    @contextmanager
    def taking_part(self) -> Iterator[None]:
        self._stepping += 1
        try:
            yield
        finally:
            self._stepping -= 1
            self._notify()

    async def fill(self, stride: Stride) -> None:
        """The earliest hours go first, so that a shard that began sooner comes level with the others."""
        self._waiting.setdefault(stride.hours, []).append(stride)
        while stride.filled is None:
            if self._waiting and sum(map(len, self._waiting.values())) == self._stepping:
                strides = self._waiting.pop(min(self._waiting, key=lambda hours: hours.start))
                await compute(lambda: run_together(strides))  # noqa: B023
                self._notify()
            else:
                await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
