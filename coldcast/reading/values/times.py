"""Columns of times. Only a day such as 03/04/2026 has several readings, and the rest of the column must decide."""

import re
from collections.abc import Callable
from datetime import timedelta

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import INSTANT
from coldcast.domain.time import DAY
from coldcast.reading.options import DateOrder
from coldcast.reading.values import spellings
from coldcast.reading.values.cells import Dtype, filled, folded, null_where, per_value, remembered, word
from coldcast.reading.values.spellings import Moment, clock, days, iso_week, lone_clock, month_end, stamp

_WALL = pl.Datetime("us")
_MOMENT: dict[str, Dtype] = {"wall": pl.Int64, "offset": pl.Int64, "timed": pl.Boolean}
_LONGEST = 80  # characters of a time, which bounds the caches
_SLIP_ONE_IN = 20  # days; up to so many in the other order are slips of the pen, and are rejected
_CANDIDATE_SHARE = 0.8  # of the days that the best order reads; an order that reads fewer is no candidate
_OPPOSITE = {DateOrder.DAY: DateOrder.MONTH, DateOrder.MONTH: DateOrder.DAY, DateOrder.YEAR: DateOrder.YEAR}
_MINUTE, _SECOND = r"[0-2][0-9]:[0-5][0-9]", ":[0-5][0-9]"
_FRACTION, _OFFSET = r"(\.[0-9]{1,6})?", r"(Z|[+-][01][0-9]:[0-5][0-9])"
_SECONDS = {"": "", ":%S": _SECOND, ":%S%.f": _SECOND + _FRACTION}
_SECONDS |= {f"{format}%#z": shape + _OFFSET for format, shape in _SECONDS.items() if format}
_CLOCKS = {"": ""} | {f"{gap}%H:%M{each}": gap + _MINUTE + shape for gap in "T " for each, shape in _SECONDS.items()}
_DAYS = {f"%Y{gap}%m{gap}%d": f"[12][0-9]{{3}}[{gap}][0-9]{{2}}[{gap}][0-9]{{2}}" for gap in "-/"}
_DAYS |= {f"%d{gap}%m{gap}%Y": f"[0-9]{{2}}[{gap}][0-9]{{2}}[{gap}][12][0-9]{{3}}" for gap in "-/."}
# Formats that polars reads quickly, each with the exact shape of the texts that may be left to it.
_QUICK = {day + clock: f"^{first}{last}$" for day, first in _DAYS.items() for clock, last in _CLOCKS.items()}
_IN_UTC = r"(?i)(z|utc|gmt|[+-]00(:?00)?)\s*$|^\s*1\d{9}"  # the last is a Unix time
_CLOCK_PART = r"(?:上午|下午)?\s?\d{1,2}[:\x{ff1a}]\d.*$"


class Times:
    """Reads one column. With `learn` it takes the order from the days so far, and `decide` has the last word."""

    def __init__(self, zone: str, order: DateOrder | None, *, learn: bool) -> None:
        self.order = order
        self.all_utc_midnights = learn  # until another time of day is seen
        self._zone = zone
        self._learning = learn and not order
        self._open: dict[str, dict[DateOrder, int]] = {}  # the days whose reading depends on the order
        self._used: set[DateOrder] = set()

    def read(self, cells: pl.Series, *, in_utc: bool) -> tuple[pl.Series, pl.Series]:
        """The instants, null where there is none, and whether each had a time of day. Dates alone are never in UTC."""
        times, timed = self._read(cells, self._zone)
        if in_utc:
            times = self._read(cells, "UTC")[0].zip_with(timed, times)
        if self.all_utc_midnights:
            midnights = times.to_physical() % DAY == 0 if in_utc else _is_utc_midnight(cells, times)
            self.all_utc_midnights = (midnights | ~timed | times.is_null()).all()
        return times, timed

    def _read(self, cells: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
        if cells.dtype != pl.String:
            return instants(cells, zone), filled(cells.dtype != pl.Date, pl.Boolean, len(cells))
        first = cells.first(ignore_nulls=True)
        format, shape = next((each for each in _QUICK.items() if re.match(each[1], str(first))), ("", ""))
        if format.startswith("%d"):
            self._learn(cells.str.head(10))
            swapped = re.sub("%d(.)%m", r"%m\1%d", format)
            format = {DateOrder.DAY: format, DateOrder.MONTH: swapped}.get(self.order, "") if self.order else ""
        if not format:
            return self._spelled(cells, zone)
        times = instants(_quick(cells, format, shape), zone)
        timed = filled("%H" in format, pl.Boolean, len(cells))
        if times.null_count() > cells.null_count():
            rest = times.is_null().arg_true()
            for whole, part in zip((times, timed), self._spelled(cells[rest], zone), strict=True):
                whole.scatter(rest, part)
        return times, timed

    def read_days(self, cells: pl.Series, *, months: bool = False) -> pl.Series:
        """A midnight in UTC is how exports write a date. With `months`, a month stands for its last day."""
        if months and cells.dtype == pl.String:
            cells = per_value(cells, lambda text: month_end(text) or text or None, pl.String)
        times, _ = self._read(cells, self._zone)
        local = times.dt.convert_time_zone(self._zone).dt.date()
        return times.dt.date().zip_with(_is_utc_midnight(cells, times), local)

    def at_days_end(self, times: pl.Series, timed: pl.Series, *, midnight_too: bool) -> pl.Series:
        local = times.dt.convert_time_zone(self._zone).dt.replace_time_zone(None)
        dated = local == local.dt.truncate("1d") if midnight_too else ~timed
        return instants(local.dt.truncate("1d") + timedelta(days=1), self._zone).zip_with(dated, times)

    def spelled_days(self) -> set[int]:
        """The days that were written day-first or month-first, unless the user gave the order."""
        return {read[self.order] for read in self._open.values() if self.order and self.order in read}

    def why(self, text: str) -> str:
        text = text[:_LONGEST]
        if (name := spellings.zone_name(text)) and spellings.named_offset(name, self._zone) is None:
            return "names a zone that is unknown or has several meanings; write an offset, or give its --time-zone"
        if (week := iso_week(text)) and not _day_parses(week):
            return "names a week that its year does not have"
        if week:
            return "could be a week or a month; if it is a week, give --grain week or head the column Week"
        day = re.sub(r"\d{1,2}:\d.*", "", text)
        if not (parses := _day_parses(day)) or _is_certain(parses):
            return "is not a date or time that can be read"
        return f"cannot be read {self.order}" if self.order else "could be day-first or month-first; give --date-order"

    def decide(self) -> bool:
        """Fix the order. True if the column must be read again."""
        if not self._learning or not self._open:
            return False
        self._learning = False
        best, *tied = self._likeliest()
        doubts = [text for text, read in self._open.items() if any(read.get(each) != read.get(best) for each in tied)]
        fits, misfits = (
            [text for text, read in self._open.items() if one in read and other not in read]
            for one, other in ((best, _OPPOSITE[best]), (_OPPOSITE[best], best))
        )
        if len(misfits) * _SLIP_ONE_IN > len(fits) > 0:
            raise ColdcastError(
                f"day-first and month-first dates are mixed, such as {fits[0]!r} and {misfits[0]!r}; "
                "mend them, or give --date-order to reject one kind"
            )
        if doubts:
            options = " or ".join((best, *tied))
            raise ColdcastError(f"no date settles how to read {doubts[0]!r}; give --date-order {options}")
        self.order = best
        return self._used != {self.order}

    def _likeliest(self) -> list[DateOrder]:
        """The orders that read the most days, less any that takes days for years, as in 13/03/26 and 26/03/13."""
        read = {order: [each[order] for each in self._open.values() if order in each] for order in DateOrder}
        most = max(map(len, read.values()))
        fitting = {order: found for order, found in read.items() if len(found) >= _CANDIDATE_SHARE * most}
        years = {order: {day // 365.25 for day in found} for order, found in fitting.items()}
        tight = min(years.values(), key=len)
        # Dates on the 1st of each month look tight too when misread, but then they fall in 2001.
        kept = [order for order, each in years.items() if len(each) < len(tight) + 2 or max(each) > max(tight) + 10]
        return [order for order in kept if len(read[order]) == max(len(read[each]) for each in kept)]

    def _spelled(self, cells: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
        cells = null_where(cells, cells.str.len_bytes() > _LONGEST).fill_null("")
        clocks = cells.str.extract(_CLOCK_PART, 0).fill_null("")
        day_texts = cells.str.strip_suffix(clocks)
        self._learn(day_texts)
        day, time = _moments(day_texts, self._day), _moments(clocks, lambda text: _clock(text, self._zone))
        wall = null_where(day["wall"] + time["wall"], day["timed"] & time["timed"])
        exact = (wall - time["offset"].fill_null(day["offset"])).cast(INSTANT)
        return exact.fill_null(instants(wall.cast(_WALL), zone)), day["timed"] | time["timed"]

    def _learn(self, days: pl.Series) -> None:
        if self._learning:
            found = {text.strip(): _day_parses(text) for text in days.unique().drop_nulls()}
            self._open |= {text: read for text, read in found.items() if read and not _is_certain(read)}
            if self._open:
                self.order = self._likeliest()[0]
                self._used.add(self.order)

    def _day(self, text: str) -> Moment:
        parses = _day_parses(text)
        if not parses:
            return stamp(folded(text))
        found = {parses.get(self.order)} if self.order else set(parses.values())
        day = found.pop() if len(found) == 1 else None
        return Moment(None if day is None else day * DAY)


def instants(times: pl.Series, zone: str) -> pl.Series:
    """A local time that the clock repeats is the first. One that it skips keeps the offset of the day before."""
    if getattr(times.dtype, "time_zone", None):
        return times.cast(INSTANT)
    wall = times.cast(_WALL)
    if zone == "UTC":
        return wall.cast(INSTANT)
    local = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(INSTANT)
    if local.null_count() == wall.null_count():
        return local
    day = timedelta(days=1)
    before = (wall - day).dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
    return local.fill_null(before.cast(INSTANT) + day)


def joined(*, dates: pl.Series, times: pl.Series) -> pl.Series:
    """One column of two. A time that has its own day stands alone; a clock time goes with the date."""
    dates, times = dates.cast(pl.String), times.cast(pl.String)
    whole = times.str.contains(r"^20\d\d-")  # spares most long columns the slow look at each value
    if whole.all(ignore_nulls=False):
        return times
    clocks = per_value(times.set(whole, None), lone_clock, pl.String)
    day_texts = per_value(dates, lambda text: re.sub(r"[T ]\s*\d{1,2}:\d.*", "", text) or None, pl.String)
    alone = times.set(times.str.strip_chars() == "", None)
    return (day_texts + " " + clocks).fill_null(alone).fill_null(dates)


def _quick(cells: pl.Series, format: str, shape: str) -> pl.Series:
    """Null where a text has not the format's shape. Polars works out the columns of one select side by side."""
    # Polars is five times slower on a format with an offset, and a column has few distinct ones.
    text, apart = pl.first(), format.endswith("%S%#z")
    wall, wall_format = (text.str.head(19), format.removesuffix("%#z")) if apart else (text, format)
    times, fits = cells.to_frame().select(
        times=wall.str.to_datetime(wall_format, time_unit="us", strict=False, cache=False),
        fits=text.str.contains(shape),
    )
    times = null_where(times, ~fits)
    if not apart:
        return times
    offsets = per_value(null_where(cells.str.slice(19), ~fits), lambda text: clock(f"0:00{text}").offset, pl.Int64)
    return (times.to_physical() - offsets).cast(INSTANT)


def _moments(cells: pl.Series, read: Callable[[str], Moment]) -> pl.DataFrame:
    distinct = cells.unique()
    rows = pl.DataFrame(list(map(read, distinct)), _MOMENT, orient="row")
    return rows[cells.replace_strict(distinct, pl.int_range(len(distinct), eager=True))]


def _is_utc_midnight(cells: pl.Series, times: pl.Series) -> pl.Series:
    """Only if it was written in UTC: 08:00 in Shanghai is a time of day."""
    midnight = (times.to_physical() % DAY == 0).fill_null(False)
    if cells.dtype == pl.String and midnight.any():
        return midnight.clone().scatter(midnight.arg_true(), cells.filter(midnight).str.contains(_IN_UTC))
    return midnight & (getattr(cells.dtype, "time_zone", None) == "UTC")


def _is_certain(parses: dict[DateOrder, int]) -> bool:
    return len(parses) == len(DateOrder) and len(set(parses.values())) == 1


@remembered
def _day_parses(text: str) -> dict[DateOrder, int]:
    return days(re.sub(r"(?<=\d)t$|,$| at$", "", word(text)))


@remembered
def _clock(text: str, zone: str) -> Moment:
    return clock(text, zone) if text else Moment(0)
