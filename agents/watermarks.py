"""How far in time the events of an input partition reach. One outlier must not close hours or weeks."""

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from coldcast.agents.settings import WorkerSettings
from coldcast.domain.events import Kind
from coldcast.domain.settings import Grain
from coldcast.domain.time import DAY, HOUR
from coldcast.domain.watermark import Watermark
from coldcast.transport.progress import Skew, SourceProgress

_LONGEST_STEP = {Kind.ORDERS: 4 * DAY, Kind.BALANCES: DAY + HOUR}  # a long weekend; a daily count
_LONGEST_WEEKLY_STEP = 8 * DAY
_YEAR = 366 * DAY
_TOLERATED_SKEW = HOUR // 12


def skew_of(events: pl.DataFrame, now: int) -> Skew | None:
    instants = events["time"].to_physical()
    place = instants.arg_max()
    if place is None or instants[place] - now <= _TOLERATED_SKEW:
        return None
    return Skew(events["warehouse"][place], instants[place] - now, now)


class WatermarkGenerator:
    def __init__(self, settings: WorkerSettings) -> None:
        self._site, self._grace = settings.site, settings.grace
        # Over all partitions, since those of a slow feed may each see too few events for one to vouch for the next.
        self._last_time: dict[Kind, int] = {}

    def note(self, progress: SourceProgress, events: pl.DataFrame, backfill: list[int], now: int) -> SourceProgress:
        """The progress, moved on by these events. Those at the offsets of a backfill wait for its end marker."""
        totals = progress.kind is Kind.ORDERS and self._site.grain is Grain.WEEK  # dated anywhere in their week
        if not totals and (skew := skew_of(events, now)):
            progress = replace(progress, skew=skew)
        if backfill:
            events = events.filter(~pl.col("row").is_in(backfill))
        return progress if events.is_empty() or progress.kind is Kind.RECEIPTS else self._follow(progress, events, now)

    def end(self, progress: SourceProgress, marker: bytes | None, now: int) -> SourceProgress:
        """A marker that `publish` cannot have written moves nothing."""
        try:
            watermark = msgspec.json.decode(marker or b"", type=Watermark)
        except msgspec.MsgspecError:
            return progress
        times = (watermark.first_order, watermark.orders, watermark.balances, watermark.weekly_until)
        if not all(time is None or 0 < time < now + 9 * DAY for time in times):
            return progress
        return replace(progress, watermark=progress.watermark.merge(watermark.up_to_today(now, self._site.zone)))

    def _follow(self, progress: SourceProgress, events: pl.DataFrame, now: int) -> SourceProgress:
        """A time is believed only if the different time before it is near, which one outlier's never is."""
        times = events["time"].dt.epoch("us").to_numpy()
        if last := self._last_time.get(progress.kind, progress.last_time):
            times = np.concatenate([[last], times])
        self._last_time[progress.kind] = last = int(times[-1])
        steps = np.flatnonzero(np.diff(times))
        if not len(steps):
            return replace(progress, last_time=last)
        before, after = times[steps], times[steps + 1]
        weekly = progress.kind is Kind.ORDERS and self._site.grain is Grain.WEEK
        longest = _LONGEST_WEEKLY_STEP if weekly else _LONGEST_STEP[progress.kind]
        # Of two times far apart either may be an outlier, so each end of the span takes the one that stretches it less.
        newest = int(np.where(after - before <= longest, after, before).max())
        first = int(np.where(abs(after - before) <= _YEAR, np.minimum(before, after), np.maximum(before, after)).min())
        if weekly:
            watermark = Watermark(first_order=first, orders=newest + 1).in_whole_weeks(self._site.zone)
        elif progress.kind is Kind.ORDERS:
            # The first line that has only a date shows that the day before it is over.
            grace = self._grace if events["timed"].any() else 0
            watermark = Watermark(first_order=first, orders=min(newest - grace, now - self._grace))
        else:
            watermark = Watermark(balances=min(newest, now) - self._grace)
        live = progress.live or (newest > now - DAY and not weekly)
        return replace(progress, watermark=progress.watermark.merge(watermark), live=live, last_time=last)
