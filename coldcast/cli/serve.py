"""`coldcast serve`."""

import signal
import sys
from dataclasses import dataclass

from coldcast.cli.store import awaited_store
from coldcast.domain.settings import Servers, setting


@dataclass(frozen=True)
class Serving:
    listen: str | None = setting(None, "Where to serve; by default on loopback.", metavar="HOST:PORT")
    refresh_seconds: float = setting(60.0, "The pause between updates.", min=0.1, max=86400)


def serve(*, serving: Serving, servers: Servers) -> None:
    """Serve the report page and plan.xlsx for the live service, and keep them current."""
    from coldcast.report.live import PORT, LiveReport
    from coldcast.transport import http

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    report = LiveReport(serving.refresh_seconds)
    print(f"The report is at {http.url(http.serve(report.routes(), serving.listen, usual_port=PORT))}", flush=True)
    report.follow(awaited_store(servers), lambda trouble: print(f"coldcast: {trouble}", file=sys.stderr, flush=True))
