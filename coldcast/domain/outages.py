"""Tells the days that a warehouse has not reported from those on which it was merely shut or slow.

A run of days with no order has a chance: the product, over its days, of how often that weekday had none before.
Holidays are an eighth weekday. The run is an outage if that chance is small. A run that lasts until now is one as soon
as it holds a day that usually has orders, since nothing yet shows that the warehouse's export or feed has got that far.
The hours beside an outage, in which the feed died or came back, are judged likewise.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from msgspec.structs import replace

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.calendar import MARKS, day_marks
from coldcast.domain.events import INSTANT
from coldcast.domain.settings import Site
from coldcast.domain.time import DAY, HOUR, QUARTER, REVISABLE_WEEKS, date_of, local_day, monday_of, start_of, week_of
from coldcast.domain.watermark import Outage, Watermark

REVISABLE_DAYS = 7 * REVISABLE_WEEKS
WINDOW_DAYS = 2 * REVISABLE_DAYS  # the days that can be revised, and as many before them to learn from
MAX_OUTAGE_DAYS = 28  # after that the warehouse is taken to have closed
_UNLIKELY = 0.005
_HOLIDAY = 7

# By warehouse: the local days that have an order, each with a bit for the hours that do, or 0 if 0.1.0 noted it.
OrderDays = Mapping[str, Mapping[int, int]]


def with_outages(watermark: Watermark, order_days: OrderDays, site: Site, *, live: bool = False) -> Watermark:
    if not watermark.orders:
        return watermark
    today = watermark.today(site.zone)
    if watermark.weekly:
        return replace(watermark, outages=_unreported_weeks(order_days, monday_of(week_of(today)), site))
    found = outages(order_days, today, site, begun=watermark.orders > start_of(today, site.zone), live=live)
    return replace(watermark, outages=tuple(_with_part_days(each, order_days[each.warehouse]) for each in found))


def recent_order_days(orders: pl.DataFrame, watermark: Watermark, site: Site) -> OrderDays:
    recent = pl.col("time").dt.epoch("us") >= (watermark.orders or 0) - (WINDOW_DAYS + 2) * DAY
    return days_with_orders(orders.lazy().filter(recent), site.zone)


def days_with_orders(orders: pl.LazyFrame, zone: ZoneInfo) -> OrderDays:
    """Looking up a local time is slow, so that is done once for each quarter of an hour that occurs."""
    instant, local = pl.col("time").dt.epoch("us"), pl.col("time").dt.convert_time_zone(zone.key)
    in_quarter = pl.min_horizontal(instant, instant // QUARTER * QUARTER + 1)
    times = orders.select("warehouse", in_quarter).group_by("warehouse", "time").agg().cast({"time": INSTANT})
    # A line on the hour belongs to the hour that ends then.
    bit = pl.lit(2, pl.Int64).pow((local.dt.time().cast(pl.Int64) // 1000 - 1).clip(0) // HOUR)
    days = defaultdict[str, dict[int, int]](dict)
    for warehouse, day, hours in (
        times.group_by("warehouse", day=local_day(zone)).agg(bit.bitwise_or()).collect().rows()
    ):
        days[warehouse][day] = hours
    return days


def outages(
    order_days: Mapping[str, Collection[int]], today: int, site: Site, *, begun: bool = False, live: bool = True
) -> tuple[Outage, ...]:
    """Those of the days that can be revised. If today has `begun`, it is one too until the warehouse has an order.

    A `live` feed can drop days of the whole firm. An export that runs across such days says that it was shut.
    """
    start = today - WINDOW_DAYS
    holiday = day_marks(site, date_of(start), WINDOW_DAYS + 1)[:, MARKS.index("break")]
    worked = np.isin(np.arange(start, today + 1), list(set[int]().union(*order_days.values())))
    found = []
    for warehouse, seen in sorted(order_days.items()):
        days = range(min((day for day in seen if day >= start), default=today), today + begun)
        for run in _unreported(days, seen, today, holiday[days.start - start :], worked[days.start - start :], live):
            first, last = max(run[0], today - REVISABLE_DAYS + 1), min(run[-1], run[0] + MAX_OUTAGE_DAYS - 1)
            found += [Outage(warehouse, int(first), int(last))] if first <= last else []
    return tuple(found)


def _unreported(
    days: range, seen: Collection[int], today: int, holiday: Mask, worked: Mask, live: bool
) -> Iterator[Index]:
    """`holiday` and `worked`, by any warehouse, are masks from the first of the days on."""
    empty, total = np.zeros((2, _HOLIDAY + 1))
    for ordered, group in groupby(days, seen.__contains__):
        run = np.array(list(group))
        on_holiday, lasting = holiday[run - days.start], run[-1] == days[-1] and today not in seen
        kind = np.where(on_holiday, _HOLIDAY, run % 7)
        if not ordered and total.sum() >= 7:
            # The first holiday is judged as the weekday that it is. If the whole firm was idle on one and has come
            # back, it was shut, unless it has worked through as many days of holidays before.
            like = kind if total[_HOLIDAY] else run % 7
            may_shut = not lasting and total[_HOLIDAY] - empty[_HOLIDAY] < on_holiday.sum()
            shut = ~worked[run - days.start] & ((on_holiday & may_shut) | (not (live or lasting)))
            chance = _chance(empty[like], total[like])
            if np.prod(chance[~shut]) < _UNLIKELY or (lasting and (chance < 0.5).any()):
                yield run
                continue
        np.add.at(total, kind, 1)
        np.add.at(empty, kind, not ordered)


def _unreported_weeks(order_days: OrderDays, monday: int, site: Site) -> tuple[Outage, ...]:
    """A total speaks for its whole week. One week says too little of a gap, so only those after the last count."""
    seen = {name: {monday_of(week_of(day)) + n for day in own for n in range(7)} for name, own in order_days.items()}
    return tuple(each for each in outages(seen, monday, site) if each.first_day > max(seen[each.warehouse]))


def _with_part_days(outage: Outage, seen: Mapping[int, int]) -> Outage:
    """With the hours after the last order before it, and those up to the first order after it, if they are unlikely."""
    before, after = outage.first_day - 1, outage.last_day + 1
    if hours := seen.get(before):
        start = hours.bit_length()
        outage = replace(outage, from_hour=start if _unlikely(range(start, 24), before, seen) else 24)
    if hours := seen.get(after):
        stop = (hours & -hours).bit_length() - 1
        outage = replace(outage, until_hour=stop if _unlikely(range(stop), after, seen) else 0)
    return outage


def _unlikely(hours: range, day: int, seen: Mapping[int, int]) -> bool:
    """That these hours had no order, by the same weekday before. Hours that are usually idle say nothing."""
    like = np.array([own for each in range(day - REVISABLE_DAYS, day, 7) if (own := seen.get(each))], int)
    chance = _chance((~like[:, None] >> np.array(hours, int) & 1).sum(axis=0), len(like))
    return bool(np.prod(chance[chance < 0.5]) < _UNLIKELY)


def _chance(empty: Array, total: Array | int) -> Array:
    """Half a case either way keeps a short record in doubt."""
    return (empty + 0.5) / (total + 1)
