"""Avro schemas from a registry that speaks Confluent's API."""

import json
from base64 import b64encode
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from coldcast.domain.errors import ColdcastError

_TIMEOUT_S = 10


class SchemaRegistry:
    """An id that names no Avro schema is the message's fault. A registry that fails is not, so that is an OSError."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host).geturl().rstrip("/")
        self._headers = {"Authorization": f"Basic {b64encode(unquote(login).encode()).decode()}"} if login else {}
        self._found = lru_cache(maxsize=1024)(self._fetch)

    def __call__(self, number: int) -> Any:
        if isinstance(found := self._found(number), ColdcastError):
            raise ColdcastError(*found.args)
        return found

    def _fetch(self, number: int) -> Any:
        request = Request(f"{self._url}/schemas/ids/{number}", headers=self._headers)
        try:
            with urlopen(request, timeout=_TIMEOUT_S) as answer:
                entry = json.load(answer)
        except (OSError, ValueError) as error:
            # A wrong path is not found either, but only the registry itself answers with its code for a schema.
            if isinstance(error, HTTPError) and error.code == HTTPStatus.NOT_FOUND and b"4040" in error.read():
                return ColdcastError(f"the registry has no schema {number}")
            raise ConnectionError(
                f"The schema registry at {self._url} fails ({error}); check --schema-registry."
            ) from None
        if (form := entry.get("schemaType", "AVRO")) != "AVRO":
            return ColdcastError(
                "it is Protobuf, which is not read; send JSON or Avro" if form == "PROTOBUF" else "it is not valid JSON"
            )
        if entry.get("references"):
            return ColdcastError("its Avro schema refers to others, which are not fetched; register it whole")
        return json.loads(entry["schema"])
