"""The report of the live service, made from the workers' checkpoints. Requests only ever read what is ready."""

from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

import msgspec
from redis import RedisError

from coldcast.domain.errors import ColdcastError
from coldcast.report.page import Lineage, page
from coldcast.report.workbook import workbook
from coldcast.rollup.read_model import read_model
from coldcast.transport.http import Response, Routes
from coldcast.transport.store import Store

PORT = 8068
_HTML = "text/html; charset=utf-8"
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@dataclass(frozen=True)
class _Edition:
    source: object  # what it was made from
    made: datetime
    page: bytes
    workbook: bytes


class LiveReport:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._edition: _Edition | None = None
        self._trouble = ""

    @property
    def ready(self) -> bool:
        return self._edition is not None

    def routes(self) -> Routes:
        """The page asks for /made, to learn whether it is still the latest."""
        return {
            "/": lambda: (HTTPStatus.OK, _HTML, self._edition.page) if self._edition else self._not_now(),
            "/plan.xlsx": lambda: (HTTPStatus.OK, _XLSX, self._edition.workbook) if self._edition else self._not_now(),
            "/made": self._made,
        }

    def refresh(self) -> str:
        """Make a new edition if anything has moved. Returns any new reason why that is not possible."""
        before = self._trouble
        try:
            self._remake()
            self._trouble = ""
        except ColdcastError as error:
            self._trouble = str(error)
        except RedisError:  # its text may hold the address
            self._trouble = "Redis does not answer."
        return self._trouble if self._trouble != before else ""

    def _remake(self) -> None:
        store = self._store
        manifest = store.registry.manifest()
        headers = [header for shard in store.shards if (header := store.checkpoints(shard).header())]
        if not headers:
            raise ColdcastError("No worker has saved anything yet; the report will follow once one has.")
        source = manifest, headers
        if self._edition and self._edition.source == source:
            return
        made, model = datetime.now(UTC), store.registry.load(manifest.live)
        plan = read_model(store.views(), model, headers[0].buying)  # the workers' terms, so that the topic agrees
        html = page(plan, Lineage(versions=manifest.versions, trials=model.metadata.trials), made=made)
        self._edition = _Edition(source, made, html, workbook(plan))

    def _made(self) -> Response:
        if self._edition and not self._trouble:
            return HTTPStatus.OK, "application/json", msgspec.json.encode(self._edition.made)
        return self._not_now()

    def _not_now(self) -> Response:
        text = self._trouble or "The report is being made; try again in a moment."
        return HTTPStatus.SERVICE_UNAVAILABLE, "text/plain; charset=utf-8", f"{text}\n".encode()
