from coldcast.domain.settings import Tuning
from coldcast.models.forecaster import Forecaster
from coldcast.tuning.retune import retune
from tests.models.histories import weekly
from tests.tuning.learnable import learnable_totals


def test_a_learnable_habit_is_promoted_by_a_wide_margin():
    outcome = retune(
        weekly(learnable_totals()), Forecaster.starter(), Tuning(trials=4), timed=False, on_trial=lambda: None
    )
    assert outcome.promoted
    assert outcome.model.about.scores["candidate"] < 0.85 * outcome.model.about.scores["live"]
    assert Forecaster.from_bytes(outcome.model.to_bytes()).name == outcome.model.name
