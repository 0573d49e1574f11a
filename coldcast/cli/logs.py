"""Logs of the long-running commands: one JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from coldcast.domain.settings import Servers

_REPEAT_S = 10
_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _Json(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        for secret in self._secrets:  # in case a library quotes one
            message = message.replace(secret, "***")
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
        return json.dumps(entry | extra, ensure_ascii=False, default=str)


class _Unrepeated(logging.Filter):
    """While a server is down, its client says so many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if not record.name.startswith("coldcast") and record.created < self._last.get(place, 0) + _REPEAT_S:
            return False
        self._last[place] = record.created
        return True


def log_as_json(servers: Servers) -> None:
    urls = servers.redis, servers.schema_registry or ""
    secrets = [servers.kafka_password, *(unquote(urlsplit(url).password or "") for url in urls)]
    handler = logging.StreamHandler()
    handler.setFormatter(_Json([secret for secret in secrets if secret]))
    handler.addFilter(_Unrepeated())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("coldcast").setLevel(logging.INFO)
    logging.getLogger("coldcast.agents.driver").setLevel(logging.WARNING)  # Faust logs under its subclasses' names
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its faults come back as exceptions
