"""All that a worker is told."""

from dataclasses import dataclass

from coldcast.domain.settings import Servers, Site, Streaming
from coldcast.domain.time import SECOND
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading


@dataclass(frozen=True)
class WorkerSettings:
    servers: Servers
    site: Site
    streaming: Streaming
    reading: Reading
    buying: Buying

    @property
    def grace(self) -> int:
        """In microseconds."""
        return int(self.streaming.grace_minutes * 60 * SECOND)
