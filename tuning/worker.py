"""The tuner process: it reads weekly history from Redis, retunes, and promotes a model that passes the gate."""

import logging
from time import sleep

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
    store.registry.archive_manifest()
    manifest = store.registry.manifest()
    if manifest.pinned:
        return f"Kept {manifest.live}: it is pinned."
    histories = [history for view in store.views() if (history := view.history())]
    if not histories:
        raise ColdcastError("No series has a complete week yet, so there is nothing to tune on.")
    champion = store.registry.usable(manifest.live) or Forecaster.starter()
    history = History.join(histories)
    outcome = retune(history, champion, tuning, timed=True, on_trial=lambda: logger.info("Finished a trial."))
    if outcome.promoted and not store.registry.promote(outcome.model, over=manifest):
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
