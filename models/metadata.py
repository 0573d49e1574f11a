"""What a model says of itself. It is stored beside the weights, under these fields' names, so they stay."""

from datetime import date

from msgspec import Struct


class Trial(Struct, frozen=True):
    settings: dict[str, float]
    loss: float  # on validation data
    cost: float  # seconds, or counted work


class Metadata(Struct, frozen=True, kw_only=True):
    """A starter has seen no real week, and leaves all of this empty."""

    settings: dict[str, float] = {}
    trained_through: date | None = None  # the last week that it was trained on
    chosen_through: date | None = None  # the last week that its settings were chosen on
    scores: dict[str, float] = {}  # quantile losses on the gate's weeks, in any one unit: "candidate" and "live"
    trials: tuple[Trial, ...] = ()  # of the daily network, or for weekly totals of the weekly one
    weekly_trials: tuple[Trial, ...] = ()
