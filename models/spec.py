"""What a model reads and what it gives. Its file states this, so that weights never meet the wrong inputs."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from coldcast.domain.arrays import Array

_Level = Annotated[float, Meta(gt=0, lt=1)]


class Spec(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The names of these fields and of the features are stored. A feature that changes its meaning takes a new name."""

    horizons: Annotated[int, Meta(ge=1, le=52)]  # coming weeks or days; a season's features look one year back
    levels: tuple[_Level, ...]  # of the published quantiles
    tails: tuple[_Level, ...]  # levels beyond those, for the sample paths
    channels: tuple[str, ...]  # features with a value for each week or day, in the order that the network reads them
    static: tuple[str, ...]  # features with one value for each series
    daily: bool = False
    # 1 is the network of 0.1.0. 2 reads no bulk order and no earlier year's promotion, and learns the mean.
    revision: Annotated[int, Meta(ge=1, le=2)] = 1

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
# The starter's. They read every feature that this code offers.
WEEKLY = replace(
    FORMAT_1,
    horizons=13,
    revision=2,
    channels=(
        *FORMAT_1.channels,
        *("closed", "nothing", "year_promotion", "site_matched", "site_wave", "site_peaks", "site_seen", "site_fitted"),
        *("recent_like_mean", "recent_like_deviation", "long_like_mean", "long_like_deviation"),
        *("site_target", "site_known", "site_adjusted_mean"),
    ),
    static=(
        "log_count",
        *FORMAT_1.static[1:],
        *("whole_units", "bulk_orders", "closed_share", "site_breadth", "site_loading", "site_correlation"),
        *("site_peaks_repeat", "site_wave_repeats", "variogram_1", "variogram_3", "variogram_8", "variogram_20"),
    ),
)
DAILY = replace(
    WEEKLY,
    horizons=28,
    daily=True,
    channels=(
        *("target", "plain_target", "relative", "zero", "seen", "others_target", "others_zero", "horizon", "nothing"),
        *("weekday", "recent_weekday", "long_weekday", "weekday_zero", "weekday_deviation", "weekend", "month_effect"),
        *("promotion", "discount", "fresh_promotion", "promotion_effect", "recent_promotion_effect"),
        *("like_mean", "like_zero", "like_deviation", "holiday", "break", "make_up", "event", "eve", "like_sunday"),
        *("festive_effect", "festive_zero", "year_matched", "year_matched_zero", "year_dated", "year_dated_zero"),
        *("year_wave", "years_seen", "site_weekday", "site_month_effect", "site_festive_effect", "site_festive_zero"),
        *("site_year_matched", "site_year_matched_zero", "site_year_dated", "site_year_dated_zero", "site_year_wave"),
        *("promotion_age", "promotion_left", "long_level"),
    ),
    static=(
        *("log_spread", "log_count", "whole_units", "log_age", "idle", "zero_share", "week_mean", "month_mean"),
        *("quarter_mean", "long_mean", "long_spread", "level_change", "tails", "skew", "acf_1", "acf_7", "bulk_orders"),
        *("promotion_lift", "promotion_share", "promotion_days", "days_repeat", "wave_repeats", "others_weight"),
        *("others_correlation", "site_breadth", "site_correlation", "site_loading", "site_days_repeat"),
        *("site_wave_repeats", "site_years_seen", "weekday_likeness"),
        *("variogram_1", "variogram_3", "variogram_8", "variogram_20"),
    ),
)
