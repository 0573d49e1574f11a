"""Event time as whole numbers: microseconds, hours, local days and Monday weeks, all counted from 1970."""

from datetime import date, datetime, time, timedelta
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import polars as pl

from coldcast.domain.arrays import Index
from coldcast.domain.events import INSTANT, Events, Kind

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
QUARTER = HOUR // 4  # every zone's hours strike, and its offset changes, on a quarter
REVISABLE_WEEKS = 8  # after the clock first covers a week, which for history is when the history ends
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


def hour_phase(zone: ZoneInfo) -> int:
    """How long after a UTC hour the local hour strikes: 30 minutes in India, nothing in most places."""
    return start_of(20_000, zone) % HOUR


class Silence(msgspec.Struct, frozen=True):
    """Local days on which a warehouse's live order feed is believed to have been down."""

    warehouse: str
    first_day: int
    last_day: int


class Clock(msgspec.Struct, frozen=True, kw_only=True):
    """How far the inputs reach. Orders close weeks and balances close hours, so neither feed makes the other late."""

    first_order: int | None = None
    orders: int | None = None  # every order before this instant is in
    balances: int | None = None  # every reading up to this instant is in
    weekly_until: int | None = None  # the orders before this instant were weekly totals
    silences: tuple[Silence, ...] = ()

    @classmethod
    def at_end(cls, events: Events, zone: ZoneInfo, *, weekly: bool) -> Self:
        """The end of a file closes the day of its last order and the hour of its last reading."""
        first, last = _span(events[Kind.ORDERS])
        _, read = _span(events[Kind.BALANCES])
        orders = last and start_of(day_of(last, zone) + 1, zone)
        clock = cls(first_order=first, orders=orders, balances=read and read + (hour_phase(zone) - read) % HOUR)
        return clock.in_whole_weeks(zone) if weekly else clock

    def in_whole_weeks(self, zone: ZoneInfo) -> Self:
        """For weekly totals, each of which speaks for its whole week, whatever day it is dated."""
        if not (self.first_order and self.orders):
            return self
        first = start_of(monday_of(week_of(day_of(self.first_order, zone))), zone)
        end = start_of(monday_of(self.last_week(zone) + 1), zone)
        return msgspec.structs.replace(self, first_order=first, orders=end, weekly_until=end)

    @property
    def weekly(self) -> bool:
        """The recent weeks hold weekly totals, so they say nothing of days and hours."""
        return bool(self.weekly_until and self.orders and self.orders < self.weekly_until + REVISABLE_WEEKS * 7 * DAY)

    def merge(self, other: "Clock") -> "Clock":
        """The span that covers both, with the other's silences. Time never runs back."""
        return Clock(
            first_order=min(filter(None, (self.first_order, other.first_order)), default=None),
            orders=max(filter(None, (self.orders, other.orders)), default=None),
            balances=max(filter(None, (self.balances, other.balances)), default=None),
            weekly_until=max(filter(None, (self.weekly_until, other.weekly_until)), default=None),
            silences=other.silences,
        )

    def complete_weeks(self, zone: ZoneInfo) -> range:
        if not (self.first_order and self.orders):
            return range(0)
        return range(week_of(day_of(self.first_order, zone) + 6), week_of(self.today(zone)))

    def today(self, zone: ZoneInfo) -> int:
        """The first day whose orders are not all in, or 0 before any order."""
        return day_of(self.orders, zone) if self.orders else 0

    def last_week(self, zone: ZoneInfo) -> int:
        """The latest week that has begun, or 0 before any order."""
        return week_of(day_of(self.orders - 1, zone)) if self.orders else 0


def _span(events: pl.DataFrame) -> tuple[int | None, int | None]:
    instant = pl.col("time").dt.epoch("us")
    return events.select(first=instant.min(), last=instant.max()).row(0)
