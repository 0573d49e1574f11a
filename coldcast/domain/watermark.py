"""How far in event time the inputs reach."""

from typing import Self
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from coldcast.domain.as_of import last_reading, orders_reach
from coldcast.domain.events import Events, Kind
from coldcast.domain.time import DAY, HOUR, REVISABLE_WEEKS, day_of, hour_phase, monday_of, start_of, week_of


class Outage(msgspec.Struct, frozen=True, omit_defaults=True):
    """Local days that a warehouse has not reported: its feed was down, or its export does not reach them."""

    warehouse: str
    first_day: int
    last_day: int
    from_hour: int = 24  # of the day before, if the feed died within it
    until_hour: int = 0  # of the day after, if the feed came back within it


class Watermark(msgspec.Struct, frozen=True, kw_only=True):
    """How far the inputs reach. Orders close weeks and balances close hours, so neither feed makes the other late."""

    first_order: int | None = None
    orders: int | None = None  # every order before this instant is in
    balances: int | None = None  # every reading up to this instant is in
    weekly_until: int | None = None  # the orders before this instant were weekly totals
    outages: tuple[Outage, ...] = msgspec.field(name="silences", default=())

    @classmethod
    def at_end(
        cls, events: Events, zone: ZoneInfo, *, weekly: bool, as_of: int | None = None, now: int | None = None
    ) -> Self:
        """Files close the hour of their last reading, and the orders up to `as_of` or as far as they seem to reach."""
        first, last = _span(events[Kind.ORDERS])
        read = last_reading(events[Kind.BALANCES], zone, as_of)
        watermark = cls(first_order=first, balances=read and read + (hour_phase(zone) - read) % HOUR)
        if weekly:
            watermark = msgspec.structs.replace(watermark, orders=last and last + 1).in_whole_weeks(zone)
            end = watermark.orders  # the week after it has no total yet, so it may begin and not end
            return msgspec.structs.replace(watermark, orders=end and min(max(end, as_of or 0), end + 6 * DAY))
        orders = last and (as_of or orders_reach(events[Kind.ORDERS], zone, read_at=read, now=now))
        return msgspec.structs.replace(watermark, orders=orders)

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

    def merge(self, other: "Watermark") -> "Watermark":
        """The span that covers both, with the other's outages. Time never runs back."""
        return Watermark(
            first_order=min(filter(None, (self.first_order, other.first_order)), default=None),
            orders=max(filter(None, (self.orders, other.orders)), default=None),
            balances=max(filter(None, (self.balances, other.balances)), default=None),
            weekly_until=max(filter(None, (self.weekly_until, other.weekly_until)), default=None),
            outages=other.outages,
        )

    def up_to_today(self, now: int, zone: ZoneInfo) -> Self:
        """An end within today or this hour is kept, to take effect when its time has come. A later one becomes now."""
        orders = now if (self.orders or 0) > start_of(day_of(now, zone) + 1, zone) else self.orders
        balances = now if (self.balances or 0) > now + HOUR else self.balances
        return msgspec.structs.replace(self, orders=orders, balances=balances)

    def past_outages(self, zone: ZoneInfo) -> list[Outage]:
        """Without today, on which it is no fault to have no order yet."""
        last = self.today(zone) - 1
        past = (each for each in self.outages if each.first_day <= last)
        return [msgspec.structs.replace(each, last_day=min(each.last_day, last)) for each in past]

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
