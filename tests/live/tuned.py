"""A tuned model, for tests that need one other than the starter."""

from functools import cache

from coldcast.domain.settings import Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.tuning.retune import retune
from tests.models.histories import weekly
from tests.tuning.learnable import learnable_totals


@cache
def tuned_model():
    outcome = retune(
        weekly(learnable_totals()), Forecaster.starter(), Tuning(trials=4), timed=False, on_trial=lambda: None
    )
    assert outcome.promoted
    return outcome.model
