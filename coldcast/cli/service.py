"""`coldcast worker` and `coldcast tuner`."""

import os
import signal
import sys
from dataclasses import dataclass
from typing import Annotated

import typer

from coldcast.cli.logs import log_as_json
from coldcast.cli.store import awaited_store, with_agreed_zone
from coldcast.domain.settings import Monitoring, Servers, Site, Streaming, Tuning, setting
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading


@dataclass(frozen=True)
class Schedule:
    every_hours: float = setting(24.0, "The pause between retunes.", min=1e-4, max=1e4)


def worker(
    *,
    context: typer.Context,
    servers: Servers,
    site: Site,
    streaming: Streaming,
    monitoring: Monitoring,
    reading: Reading,
    buying: Buying,
) -> None:
    """Read the input topics, and publish forecasts and what to order. Start more workers to scale out."""
    _suit_small_batches()
    from coldcast.agents.settings import WorkerSettings
    from coldcast.agents.worker import run

    log_as_json(servers)
    run(WorkerSettings(servers, with_agreed_zone(context, site, servers), streaming, reading, buying), monitoring)


def tuner(
    *,
    once: Annotated[bool, typer.Option("--once", help="Retune once and exit.")] = False,
    schedule: Schedule,
    servers: Servers,
    tuning: Tuning,
    monitoring: Monitoring,
) -> None:
    """Retune the forecaster on the live history, and promote it if it is better."""
    from coldcast.transport import http
    from coldcast.transport.store import Store
    from coldcast.tuning.retune import training_device
    from coldcast.tuning.worker import PORT, tune_forever, tune_once

    log_as_json(servers)
    training_device(tuning.device)
    if once:
        print(tune_once(Store(servers), tuning))
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    store = awaited_store(servers)
    http.serve(http.monitoring(healthy=lambda: True, ready=lambda: True), monitoring.http, usual_port=PORT)
    tune_forever(store, tuning, every_s=3600 * schedule.every_hours)


def _suit_small_batches() -> None:
    """Before polars is imported, which reads its variables then."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # more only spin between batches; more cores take more workers
    os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")  # the streaming engine would not pay for its start
    # A batch should take the memory of the one before, since fresh pages cost a tenth of a backlog's time.
    # Polars' allocator is told so. The C library's keeps blocks up to the size of the largest that it has freed.
    os.environ["_RJEM_MALLOC_CONF"] = "narenas:1,dirty_decay_ms:5000"
    bytes(30 * 2**20)
