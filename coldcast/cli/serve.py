"""`coldcast serve`."""

import signal
import sys
from time import sleep
from typing import Annotated

import typer

from coldcast.domain.settings import Servers


def serve(
    *,
    listen: Annotated[
        str | None,
        typer.Option(help="Where to serve; by default on loopback.", envvar="COLDCAST_LISTEN", metavar="HOST:PORT"),
    ] = None,
    refresh_seconds: Annotated[
        float, typer.Option(help="The pause between updates.", envvar="COLDCAST_REFRESH_SECONDS", min=0.1, max=86400)
    ] = 60,
    servers: Servers,
) -> None:
    """Serve the report page and plan.xlsx for the live service, and keep them current."""
    from coldcast.report.live import PORT, LiveReport
    from coldcast.transport import http
    from coldcast.transport.store import Store

    report = LiveReport(Store(servers))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"The report is at {http.url(http.serve(report.routes(), listen, usual_port=PORT))}", flush=True)
    while True:
        if trouble := report.refresh():
            print(f"coldcast: {trouble}", file=sys.stderr, flush=True)
        sleep(refresh_seconds if report.ready else min(refresh_seconds, 5))
