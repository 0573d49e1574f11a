"""The one thread that computes, so that the event loop stays free for Kafka.

Routing and applying are thousands of small calls, and threads that trade the interpreter at each one only lose time.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
_THREAD = ThreadPoolExecutor(1)


async def compute(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work)
