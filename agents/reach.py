"""How far in time the events of an input partition reach. One wild time must not close hours or weeks."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from coldcast.agents.settings import Settings
from coldcast.domain.clock import DAY, HOUR, Clock
from coldcast.domain.events import Kind
from coldcast.domain.settings import Grain
from coldcast.reading.messages import Record
from coldcast.transport.marks import BACKFILL, END, Mark

_LONGEST_STEP = {Kind.ORDERS: 4 * DAY, Kind.BALANCES: DAY + HOUR}  # a long weekend; a daily count
_LONGEST_WEEKLY_STEP = 8 * DAY
_YEAR = 366 * DAY


class Reach:
    def __init__(self, settings: Settings) -> None:
        self._site, self._grace = settings.site, settings.grace
        # Over all partitions, since those of a slow feed may each see too few events for one to vouch for the next.
        self._last_time: dict[Kind, int] = {}

    def note(self, mark: Mark, events: pl.DataFrame, records: Sequence[Record], now: int) -> Mark:
        """The mark, moved on by the events of these records. Those of a backfill wait for its end marker."""
        clock, backfill = mark.clock, []
        for record in [record for record in records if record.headers]:
            headers = dict(record.headers)
            if BACKFILL in headers:
                backfill.append(record.offset)
            if END in headers:
                clock = clock.merge(_end(headers[END], now))
        if backfill:
            events = events.filter(~pl.col("row").is_in(backfill))
        mark = replace(mark, clock=clock)
        return mark if events.is_empty() else self._follow(mark, events, now)

    def _follow(self, mark: Mark, events: pl.DataFrame, now: int) -> Mark:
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
            clock = Clock(first_order=first, orders=newest + 1).in_whole_weeks(self._site.zone)
        elif mark.kind is Kind.ORDERS:
            # The first line that has only a date shows that the day before it is over.
            grace = self._grace if events["timed"].any() else 0
            clock = Clock(first_order=first, orders=min(newest - grace, now - self._grace))
        else:
            clock = Clock(balances=min(newest, now) - self._grace)
        live = mark.live or (newest > now - DAY and not weekly)
        return replace(mark, clock=mark.clock.merge(clock), live=live, last_time=last)


def _end(marker: bytes | None, now: int) -> Clock:
    """A marker that `publish` cannot have written moves nothing."""
    try:
        clock = msgspec.json.decode(marker or b"", type=Clock)
    except msgspec.MsgspecError:
        return Clock()
    times = (clock.first_order, clock.orders, clock.balances, clock.weekly_until)
    return clock if all(time is None or 0 < time < now + 9 * DAY for time in times) else Clock()
