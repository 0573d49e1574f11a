"""A small read-only web server on a thread of its own, for health checks, metrics and the report page."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from threading import Thread
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from coldcast.domain.errors import ColdcastError

logger = logging.getLogger(__name__)
Response = tuple[HTTPStatus, str, bytes]  # and its content type
Routes = Mapping[str, Callable[[], Response]]
TEXT = "text/plain; charset=utf-8"


def serve(routes: Routes, address: str | None, *, usual_port: int) -> ThreadingHTTPServer:
    """With no address it listens on loopback: on the usual port or, where another process has that, a free one."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            route = routes.get(urlsplit(self.path).path)
            # A page on another site can reach loopback by pointing its own name here.
            if _is_loopback(str(server.server_address[0])) and not _is_loopback(self.headers.get("Host", "localhost")):
                route = None
            status, kind, body = route() if route else (HTTPStatus.NOT_FOUND, TEXT, b"not found\n")
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            with suppress(ConnectionError):  # the reader has gone
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            logger.debug(format, *args)

    host, _, port = (address or f"127.0.0.1:{usual_port}").rpartition(":")
    try:
        server = ThreadingHTTPServer((host or "127.0.0.1", int(port)), Handler)
    except (OSError, OverflowError, ValueError) as error:
        if address:
            raise ColdcastError(f"Cannot listen on {address}: {error}; give a free HOST:PORT.") from None
        server = ThreadingHTTPServer((host, 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    logger.info("Listening.", extra={"url": url(server)})
    return server


def url(server: ThreadingHTTPServer) -> str:
    return f"http://{server.server_address[0]!s}:{server.server_port}"


def monitoring(*, healthy: Callable[[], bool], ready: Callable[[], bool]) -> Routes:
    def answer(well: bool) -> Response:
        return (HTTPStatus.OK, TEXT, b"yes\n") if well else (HTTPStatus.SERVICE_UNAVAILABLE, TEXT, b"no\n")

    return {
        "/health": lambda: answer(healthy()),
        "/ready": lambda: answer(ready()),
        "/metrics": lambda: (HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest()),
    }


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False
