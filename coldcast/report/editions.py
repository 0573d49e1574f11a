"""One state of the live service's report, made from the workers' checkpoints with the model and terms that they use."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site
from coldcast.engine.engine import Engine
from coldcast.models.registry import STARTER
from coldcast.planning.settings import Buying
from coldcast.report.page import Lineage, page
from coldcast.rollup.read_model import ReadModel, read_model
from coldcast.transport.checkpoints import Header
from coldcast.transport.store import Store


class Unsettled(Exception):
    """The workers are between two models. That takes a moment, and is no fault."""


@dataclass(frozen=True, kw_only=True)
class Edition:
    source: object  # what it was made from
    made: datetime
    plan: ReadModel  # for the workbook; without the engines, which are large
    page: bytes


def empty_edition() -> Edition:
    """Its page waits for the first plan."""
    return _edition(None, read_model([Engine(Site()).view()], None, Buying()), Lineage())


def latest_edition(store: Store, last: Edition) -> Edition:
    """The last one again, if nothing has moved."""
    manifest, headers = store.registry.manifest(), _headers(store)
    if not headers:
        raise ColdcastError("No worker has saved anything yet.")
    if last.source == (manifest, headers):
        return last
    _served(headers)  # before the costly part
    views = store.views()
    served = _served([*headers, *_headers(store)])
    model = store.registry.usable(served) or store.registry.load(STARTER)  # as a worker does
    lineage = Lineage(
        versions=manifest.versions,
        trials=model.metadata.trials,
        pinned=manifest.pinned,
        awaited=None if manifest.live == served else manifest.live,
    )
    return _edition((manifest, headers), read_model(views, model, headers[0].buying), lineage)


def _served(headers: list[Header]) -> str:
    served, *others = {header.model for header in headers}
    if others:
        raise Unsettled
    return served


def _headers(store: Store) -> list[Header]:
    return [header for shard in store.shards if (header := store.checkpoints(shard).header())]


def _edition(source: object, plan: ReadModel, lineage: Lineage) -> Edition:
    made = datetime.now(UTC)
    return Edition(source=source, made=made, plan=replace(plan, views=()), page=page(plan, lineage, edition=made))
