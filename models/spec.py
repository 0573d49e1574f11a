"""What a model reads and what it gives. Its file states this, so that weights never meet the wrong inputs."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from coldcast.domain.arrays import Array

_Level = Annotated[float, Meta(gt=0, lt=1)]


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The names of these fields and of the features are stored. A feature that changes its meaning takes a new name."""

    horizons: Annotated[int, Meta(ge=1, le=52)]  # coming weeks; a season's features look one year back
    levels: tuple[_Level, ...]  # of the published quantiles
    tails: tuple[_Level, ...]  # levels beyond those, which serve only the mean
    channels: tuple[str, ...]  # features with a value for each week, in the order that the network reads them
    static: tuple[str, ...]  # features with one value for each series

    def __post_init__(self) -> None:
        if 0.5 not in self.levels or tuple(self.all_levels[self.published]) != self.levels:
            raise ValueError("The levels must rise, include the median, and lie between the tails.")

    @property
    def all_levels(self) -> Array:
        return np.unique([*self.levels, *self.tails])

    @property
    def published(self) -> slice:
        """Where `levels` lie among `all_levels`."""
        first = sum(tail < self.levels[0] for tail in self.tails)
        return slice(first, first + len(self.levels))


# What a file of format 1 means without saying so. It never changes.
FORMAT_1 = Spec(
    horizons=4,
    levels=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    tails=(0.03, 0.96, 0.99),
    channels=(
        *("target", "zero", "promotion", "year_matched", "year_wave", "year_peaks", "promotion_effect", "break_effect"),
        *("year_ago", "two_years_ago", "years_seen", "discount_effect", "eve_effect", "event_effect", "month_effect"),
        *("like_mean", "like_deviation", "sunday_pace", "weekend_pace", "opening_pace", "but_peak_pace", "peak_share"),
        *("selling_days", "lines", "price", "promoted_lines", "markdown_lines", "continued", "smoothed", "seen"),
        *("horizon", "discount", "break_days", "make_up_days", "event", "holiday"),
        *("others_target", "others_zero", "others_promotion", "others_year_matched", "others_year_wave"),
        *("others_year_peaks", "others_promotion_effect", "others_break_effect"),
    ),
    static=(
        *("log_level", "log_spread", "centre", "log_age", "long_mean", "short_mean", "deviation", "downside", "skew"),
        *("change", "zero_share", "acf_1", "acf_4", "acf_13", "change_acf_1", "change_acf_2"),
        *("promotion_lift", "discount_lift", "holiday_lift", "eve_lift", "event_lift", "continued_lift"),
        *("year_ago_level", "peaks_repeat", "wave_repeats", "has_days", "log_lines", "price_deviation", "sunday_share"),
        *("selling_day_share", "promotion_share", "others_weight", "spikes", "year_max", "others_correlation"),
    ),
)
WEEKLY = FORMAT_1  # the starter's. It reads every feature that this code offers
