"""The tuning step of a run on files."""

from coldcast.domain.settings import Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.models.history import History
from coldcast.offline.progress import Progress
from coldcast.report.page import Lineage
from coldcast.tuning.retune import retune


def tuned(history: History, start: Forecaster | None, tuning: Tuning, progress: Progress) -> tuple[Forecaster, Lineage]:
    """The model to forecast with: `start` or the starter, unless a retune beats it. The same input gives the same."""
    model = start or Forecaster.starter()
    if not tuning.trials:
        return model, Lineage()
    outcome = retune(history, model, tuning, timed=False, on_trial=progress("Tuning", tuning.trials))
    return outcome.model, Lineage(trials=outcome.trials, verdict=outcome.verdict)
