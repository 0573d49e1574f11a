"""The tuner process: it reads weekly history from Redis, retunes, and promotes a model that passes the gate."""

import logging
from dataclasses import fields
from time import sleep

import numpy as np
from prometheus_client import Counter

from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.transport.store import Store
from coldcast.tuning.retune import retune

logger = logging.getLogger(__name__)
PORT = 8067
_RETRY_S = 60
_RETUNES = Counter("coldcast_retunes", "Retunes that ran to their end.", ["promoted"])


def tune_once(store: Store, tuning: Tuning) -> str:
    """Returns the verdict. Of two tuners that start from the same line-up, only the first to finish promotes."""
    store.registry.archive_lineup()
    lineup = store.registry.lineup()
    if lineup.pinned:
        return f"Kept {lineup.live}: it is pinned."
    histories = [history for engine in store.engines() if (history := engine.history())]
    if not histories:
        raise ColdcastError("No series has a complete week yet, so there is nothing to tune on.")
    try:
        live = store.registry.load(lineup.live)
    except ColdcastError as error:
        logger.error("Tuning against the starter: %s", error)
        live = Forecaster.starter()
    outcome = retune(_joined(histories), live, tuning, timed=True, on_trial=lambda: logger.info("Finished a trial."))
    if outcome.promoted and not store.registry.promote(outcome.model, over=lineup):
        return f"Dropped {outcome.model.name}: the live model was changed while it was trained."
    _RETUNES.labels(outcome.promoted).inc()
    return outcome.verdict


def tune_forever(store: Store, tuning: Tuning, *, every_s: float) -> None:
    while True:
        try:
            logger.info(tune_once(store, tuning))
            sleep(every_s)
        except ColdcastError as error:
            logger.warning("%s", error)
            sleep(min(every_s, _RETRY_S))


def _joined(histories: list[History]) -> History:
    """Shards share their weeks and calendar, and no SKU."""
    shared = {"first_week": histories[0].first_week, "calendar": histories[0].calendar}
    arrays = {
        each.name: np.concatenate([getattr(history, each.name) for history in histories])
        for each in fields(History)
        if each.name not in shared
    }
    skus = [history.sku * len(histories) + number for number, history in enumerate(histories)]
    return History(**shared | arrays | {"sku": np.unique(np.concatenate(skus), return_inverse=True)[1]})  # type: ignore[arg-type]
