"""Reads a user's own past forecasts, to score them beside coldcast's."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.settings import Site
from coldcast.domain.time import local_day, monday_of, week_of
from coldcast.reading.files import Inputs, read_inputs
from coldcast.reading.options import Reading

_AHEAD = timedelta(days=3650)  # a forecast may be dated in the future


def read_forecasts(paths: Sequence[Path], site: Site, reading: Reading) -> Inputs:
    """The orders' own profile and columns do not hold for these files."""
    own = Reading(
        profile=str(Path(__file__).with_suffix(".toml")),
        date_order=reading.date_order,
        decimal=reading.decimal,
        encoding=reading.encoding,
    )
    given = read_inputs({Kind.ORDERS: paths}, site, own, now=datetime.now(UTC) + _AHEAD)
    return replace(given, summary=[line.replace(" of orders ", " of forecasts ") for line in given.summary])


def by_week(given: Inputs, site: Site) -> pl.DataFrame:
    """`yours`, for each series, week and horizon. Days are added up, and with no horizon a row is one week ahead."""
    rows = given.events[Kind.ORDERS].select(
        *KEY, "quantity", day=local_day(site.zone), horizon=pl.col("revision").fill_null(1)
    )
    if rows.drop("quantity").is_duplicated().any():
        raise ColdcastError("The forecasts to compare have several rows for one item and date; add a column `horizon`.")
    day = pl.col("day")
    monday = monday_of(week_of(day))
    # A week that the file covers only in part would be scored as a low forecast.
    whole = (monday + (day - monday).min() >= day.min()) & (monday + (day - monday).max() <= day.max())
    return rows.filter(whole).group_by(*KEY, "horizon", week=monday.cast(pl.Date)).agg(yours=pl.sum("quantity"))
