"""The moment of a plan from files: how far their orders reach, judged by when orders usually come.

A file does not say when it was exported. Its last day is over if days like it often end that early, and is otherwise
today. Days on which the site usually takes no order are over once a later stock reading shows that they have passed.
"""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events, Kind
from coldcast.domain.time import DAY, SECOND, day_of, monday_of, start_of, wall_times, week_of

_WEEKS = 26  # of days to compare with
_UNNOTICED = 0.02  # a share of a day's lines that may be missing from a finished day
_CUT_SHORT = 0.25  # the share that must be missing when a later day's stock reading suggests that the day is over
_BUSY = 20  # lines; a day with fewer varies too much to tell that it is incomplete
_SURE = 5  # expected lines of which none comes by chance in under 1% of cases (Poisson)
_STRAY = 0.02  # lines after a gap are strays if they are under this share of those that the gap lacks


def moment(as_of: datetime | date | str, zone: ZoneInfo, option: str = "--as-of") -> int:
    """A time with no offset is local, and a date is its start."""
    try:
        found = datetime.fromisoformat(str(as_of).strip())
    except ValueError:
        raise ColdcastError(f"{option} takes a time such as 2026-03-02T07:00, not {as_of!r}.") from None
    return round((found if found.tzinfo else found.replace(tzinfo=zone)).timestamp() * SECOND)


def known_at(events: Events, instant: int, zone: ZoneInfo, *, weekly: bool) -> Events:
    """Without later sales, readings and plans. A line for a whole day or week is known when that is over."""
    time, day = pl.col("time").dt.epoch("us"), day_of(instant, zone)
    ended = start_of(monday_of(week_of(day)) if weekly else day, zone)
    placed = time < (ended if weekly else pl.when("timed").then(instant).otherwise(ended))
    known = {Kind.ORDERS: placed, Kind.RECEIPTS: (time < instant) | ((time == instant) & pl.col("timed"))}
    return {
        kind: frame.filter(known.get(kind, (time <= instant).fill_null(True))) if "time" in frame else frame
        for kind, frame in events.items()
    }


def orders_reach(orders: pl.DataFrame, zone: ZoneInfo, *, read_at: int | None, now: int | None = None) -> int | None:
    """The instant before which every order is in. `read_at` is the time of the last stock reading."""
    instant = pl.col("time").dt.epoch("us")
    known = orders.lazy().select(instant, "timed", "quantity").filter(pl.col("time") <= now if now else True)
    lines = known.filter(pl.col("time") > pl.col("time").max() - (7 * _WEEKS + 7) * DAY).collect()
    if lines.is_empty():
        return None
    times = lines["time"].to_numpy()
    local = wall_times(times, zone)
    last = _last_line(local)
    day, kept = last // DAY, local <= last
    latest = int(times[kept].max())
    read_on = day_of(read_at, zone) if read_at else day
    read_later = read_on > day
    if lines["timed"].filter(kept & (local >= day * DAY)).any():
        latest = latest if read_later else max(latest, read_at or 0)
        if _under_way(local, int(wall_times(np.array([latest]), zone)[0]), _CUT_SHORT if read_later else _UNNOTICED):
            return latest + 1
    elif not read_later and _far_short(day - local[kept] // DAY, lines["quantity"].to_numpy()[kept]):
        return start_of(day, zone)
    day, idle = day + 1, _idle_weekdays(local[kept] // DAY)
    while day < read_on and idle[day % 7]:
        day += 1
    return start_of(day, zone)


def last_reading(balances: pl.DataFrame, zone: ZoneInfo, as_of: int | None = None) -> int | None:
    """The time of the last stock reading that is no stray. None is, if the moment was given."""
    instant = pl.col("time").dt.epoch("us")
    if balances.is_empty():
        return None
    times = balances.select(instant.filter(instant > instant.max() - 35 * DAY)).to_series().to_numpy()
    if not as_of and (times > times.max() - DAY).mean() < _STRAY:  # a usual last day needs no search
        local = wall_times(times, zone)
        times = times[local <= _last_line(local)]
    return int(times.max())


def _last_line(local: Index) -> int:
    """The local time of the last line that is no stray: a few lines that are dated days after the rest."""
    last = int(local.max())
    first = max(int(local.min()) // DAY, last // DAY - 7 * _WEEKS)
    counts = np.bincount((local // DAY - first).clip(-1) + 1)[1:]
    tail = np.sort(local[local >= (last // DAY - 14) * DAY])[::-1]
    for strays in range(1, min(int(_STRAY * counts.max() * 14) + 1, len(tail))):
        before, after = int(tail[strays]), int(tail[strays - 1])
        if after // DAY > before // DAY and _usual_lines(local, before, last) * _STRAY >= strays:
            last = before
    return last


def _usual_lines(local: Index, after: int, until: int) -> float:
    """How many lines came at these times of the week, in the median of the last four weeks before."""
    back = 7 * DAY * (np.arange(4) + (until - after) // (7 * DAY) + 1)
    recent = local[local > after - back[-1]]
    return float(np.median([((recent > after - each) & (recent <= until - each)).sum() for each in back]))


def _under_way(local: Index, now: int, share: float) -> bool:
    """Whether days like this one, the same weekday if there are three, had this share of lines to come at this hour."""
    day, clock = divmod(now, DAY)
    days, clocks = np.divmod(local[local < day * DAY], DAY)
    for like in ((day - days) % 7 == 0, days >= day - 7 * _WEEKS):
        lines, later = (
            np.bincount(day - days[each], minlength=7 * _WEEKS + 9) for each in (like, like & (clocks > clock))
        )
        if (seen := np.count_nonzero(lines)) >= 3:
            ended = seen - np.count_nonzero(later)
            surprising = ended <= 0.05 * seen or np.median(later[lines > 0]) >= _SURE
            return bool(surprising and later.sum() > share * lines.sum())
    return False


def _far_short(age: Index, quantity: Array) -> bool:
    """Whether the last day has under half of the least that its weekday had in eight weeks. `age` is in days."""
    lines, sold = (np.bincount(age, each, 57)[:57:7] for each in (None, quantity))
    seen = np.flatnonzero(lines[1:]) + 1
    return len(seen) >= 3 and bool(lines[seen].min() >= _BUSY and sold[0] < sold[seen].min() / 2)


def _idle_weekdays(days: Index) -> Mask:
    """By day % 7: whether most of the last eight weeks had no order on it."""
    recent = np.arange(max(days.min(), days.max() - 55), days.max() + 1)
    busy = np.isin(recent, days[days >= recent[0]])
    return np.bincount(recent % 7, busy, 7) < np.bincount(recent % 7, minlength=7) / 2
