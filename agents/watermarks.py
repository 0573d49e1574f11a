"""How far in time the events of an input partition reach. One wild time must not close hours or weeks."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from coldcast.agents.settings import WorkerSettings
from coldcast.domain.events import Kind
from coldcast.domain.settings import Grain
from coldcast.domain.time import DAY, HOUR
from coldcast.domain.watermark import Watermark
from coldcast.reading.messages import Message
from coldcast.transport.progress import BACKFILL, END, SourceProgress

_LONGEST_STEP = {Kind.ORDERS: 4 * DAY, Kind.BALANCES: DAY + HOUR}  # a long weekend; a daily count
_LONGEST_WEEKLY_STEP = 8 * DAY
_YEAR = 366 * DAY


class WatermarkGenerator:
    def __init__(self, settings: WorkerSettings) -> None:
        self._site, self._grace = settings.site, settings.grace
        # Over all partitions, since those of a slow feed may each see too few events for one to vouch for the next.
        self._last_time: dict[Kind, int] = {}

    def note(self, mark: SourceProgress, events: pl.DataFrame, records: Sequence[Message], now: int) -> SourceProgress:
        """The mark, moved on by the events of these records. Those of a backfill wait for its end marker."""
        watermark, backfill = mark.watermark, []
        for record in [record for record in records if record.headers]:
            headers = dict(record.headers)
            if BACKFILL in headers:
                backfill.append(record.offset)
            if END in headers:
                watermark = watermark.merge(_end(headers[END], now))
        if backfill:
            events = events.filter(~pl.col("row").is_in(backfill))
        mark = replace(mark, watermark=watermark)
        return mark if events.is_empty() else self._follow(mark, events, now)

    def _follow(self, mark: SourceProgress, events: pl.DataFrame, now: int) -> SourceProgress:
        """A time is believed only if the different time before it is near, which one wild time's never is."""
        times = events["time"].dt.epoch("us").to_numpy()
        if last := self._last_time.get(mark.kind, mark.last_time):
            times = np.concatenate([[last], times])
        self._last_time[mark.kind] = last = int(times[-1])
        steps = np.flatnonzero(np.diff(times))
        if not len(steps):
            return replace(mark, last_time=last)
        before, after = times[steps], times[steps + 1]
        weekly = mark.kind is Kind.ORDERS and self._site.grain is Grain.WEEK
        longest = _LONGEST_WEEKLY_STEP if weekly else _LONGEST_STEP[mark.kind]
        # Of two times far apart either may be wild, so each end of the span takes the one that stretches it less.
        newest = int(np.where(after - before <= longest, after, before).max())
        first = int(np.where(abs(after - before) <= _YEAR, np.minimum(before, after), np.maximum(before, after)).min())
        if weekly:
            watermark = Watermark(first_order=first, orders=newest + 1).in_whole_weeks(self._site.zone)
        elif mark.kind is Kind.ORDERS:
            # The first line that has only a date shows that the day before it is over.
            grace = self._grace if events["timed"].any() else 0
            watermark = Watermark(first_order=first, orders=min(newest - grace, now - self._grace))
        else:
            watermark = Watermark(balances=min(newest, now) - self._grace)
        live = mark.live or (newest > now - DAY and not weekly)
        return replace(mark, watermark=mark.watermark.merge(watermark), live=live, last_time=last)


def _end(marker: bytes | None, now: int) -> Watermark:
    """A marker that `publish` cannot have written moves nothing."""
    try:
        watermark = msgspec.json.decode(marker or b"", type=Watermark)
    except msgspec.MsgspecError:
        return Watermark()
    times = (watermark.first_order, watermark.orders, watermark.balances, watermark.weekly_until)
    return watermark if all(time is None or 0 < time < now + 9 * DAY for time in times) else Watermark()
