"""Event time as whole numbers: microseconds, hours, local days and Monday weeks, all counted from 1970."""

from datetime import date, datetime, time, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.domain.events import INSTANT

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
QUARTER = HOUR // 4  # every zone's hours strike, and its offset changes, on a quarter
REVISABLE_WEEKS = 8  # after the watermark first covers a week, which for history is when the history ends
_EPOCH = date(1970, 1, 1)  # a Thursday

Count = TypeVar("Count", int, Index, pl.Expr)


def week_of(day: Count) -> Count:
    return (day + 3) // 7


def monday_of(week: Count) -> Count:
    return week * 7 - 3


def days_of(weeks: range) -> Index:
    """(weeks, 7)."""
    return np.arange(monday_of(weeks.start), monday_of(weeks.stop)).reshape(-1, 7)


def date_of(day: int) -> date:
    return _EPOCH + timedelta(days=day)


def day_numbers(dates: pl.Series) -> Array:
    """NaN for a null."""
    return dates.cast(pl.Int32).cast(pl.Float64).to_numpy()


def day_of(instant: int, zone: ZoneInfo) -> int:
    return (datetime.fromtimestamp(instant // SECOND, zone).date() - _EPOCH).days


def start_of(day: int, zone: ZoneInfo) -> int:
    return int(datetime.combine(date_of(day), time(), zone).timestamp()) * SECOND


def local_day(zone: ZoneInfo) -> pl.Expr:
    return pl.col("time").dt.convert_time_zone(zone.key).dt.date().cast(pl.Int32)


def wall_times(instants: Index, zone: ZoneInfo) -> Index:
    """What the local clock showed. Looking up an offset is slow, so that is done once for each quarter that occurs."""
    first = instants.min() // QUARTER
    quarters = instants // QUARTER - first
    offsets = np.zeros(quarters.max() + 1, int)
    offsets[quarters] = 1
    occurring = np.flatnonzero(offsets)
    starts = pl.Series((first + occurring) * QUARTER).cast(INSTANT).dt.convert_time_zone(zone.key)
    offsets[occurring] = (starts.dt.base_utc_offset() + starts.dt.dst_offset()).dt.total_microseconds()
    return np.asarray(instants + offsets[quarters])


def hours_into(days: Index | int, instants: Index, zone: ZoneInfo) -> Array:
    """By the clock, which on two days of a year is an hour off the time that has passed. Far from the days, roughly."""
    ends = (int(np.min(days)) - 2) * DAY, (int(np.max(days)) + 2) * DAY
    first, last = (datetime.fromtimestamp(end // SECOND, zone).utcoffset() or timedelta() for end in ends)
    near = instants.clip(*ends)
    local = near + int(first.total_seconds()) * SECOND if first == last or not near.size else wall_times(near, zone)
    hours: Array = (local - days * DAY) / HOUR
    return hours


def hour_phase(zone: ZoneInfo) -> int:
    """How long after a UTC hour the local hour strikes: 30 minutes in India, nothing in most places."""
    return start_of(20_000, zone) % HOUR
