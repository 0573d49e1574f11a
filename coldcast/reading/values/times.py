"""Columns of times. Only a day such as 03/04/2026 has several readings, and the rest of the column must decide."""

import re
from datetime import timedelta

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import INSTANT
from coldcast.domain.time import DAY, SECOND
from coldcast.reading.options import DateOrder
from coldcast.reading.values.cells import Dtype, columns_per_value, filled, folded, null_where, per_value, remembered
from coldcast.reading.values.spellings import Moment, clock, days, iso_week, lone_clock, stamp, zone_name
from coldcast.reading.values.zones import named_offset

_WALL = pl.Datetime("us")
_MOMENT: dict[str, Dtype] = {"wall": pl.Int64, "offset": pl.Int64, "timed": pl.Boolean}
_LONGEST = 80  # characters of a time, which bounds the caches
_SLIP_ONE_IN = 20  # days; up to so many in the other order are slips of the pen, and are rejected
_CANDIDATE_SHARE = 0.8  # of the days that the best order reads; an order that reads fewer is no candidate
_OPPOSITE = {DateOrder.DAY: DateOrder.MONTH, DateOrder.MONTH: DateOrder.DAY, DateOrder.YEAR: DateOrder.YEAR}
_DATE = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_MINUTE = r"[0-2][0-9]:[0-5][0-9]"
_OFFSET = r"(Z|[+-][01][0-9]:[0-5][0-9])"
# Formats that polars reads quickly, each with the exact shape of the texts that may be left to it.
_ISO = {"%Y-%m-%d": f"{_DATE}$"} | {
    f"%Y-%m-%d{gap}%H:%M{format}": f"{_DATE}{gap}{_MINUTE}{shape}$"
    for gap in "T "
    for format, shape in {
        "": "",
        ":%S": ":[0-5][0-9]",
        ":%S%.f": r":[0-5][0-9](\.[0-9]{1,6})?",
        ":%S%#z": f":[0-5][0-9]{_OFFSET}",
        ":%S%.f%#z": r":[0-5][0-9](\.[0-9]{1,6})?" + _OFFSET,
    }.items()
}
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

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The instants, null where there is none, and whether each had a time of day."""
        times, timed = self._read(cells)
        if self.all_utc_midnights:
            self.all_utc_midnights = (_is_utc_midnight(cells, times) | ~timed | times.is_null()).all()
        return times, timed

    def _read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        if cells.dtype != pl.String:
            return instants(cells, self._zone), filled(cells.dtype != pl.Date, pl.Boolean, len(cells))
        first = (cells.first(ignore_nulls=True) if cells.has_nulls() else cells[0]) or ""
        format = next((format for format, shape in _ISO.items() if re.match(shape, str(first))), None)
        if not format:
            return self._spelled(cells)
        times = instants(_iso(cells, format), self._zone)
        timed = filled("%H" in format, pl.Boolean, len(cells))
        if times.null_count() > cells.null_count():
            rest = times.is_null().arg_true()
            for whole, part in zip((times, timed), self._spelled(cells[rest]), strict=True):
                whole.scatter(rest, part)
        return times, timed

    def read_days(self, cells: pl.Series) -> pl.Series:
        """A midnight in UTC is how exports write a date."""
        times, _ = self._read(cells)
        return times.dt.date().zip_with(
            _is_utc_midnight(cells, times), times.dt.convert_time_zone(self._zone).dt.date()
        )

    def observe(self, cells: pl.Series) -> None:
        """Learn from cells that are not taken."""
        if self._learning:
            self._read(cells)

    def spelled_days(self) -> set[int]:
        """The days that were written day-first or month-first, unless the user gave the order."""
        return {read[self.order] for read in self._open.values() if self.order and self.order in read}

    def why(self, text: str) -> str:
        text = text[:_LONGEST]
        if (name := zone_name(text)) and named_offset(name, self._zone) is None:
            return "names a zone that is unknown or has several meanings; write an offset, or give its --time-zone"
        if (week := iso_week(text)) and not _day_parses(week):
            return "names a week that its year does not have"
        if week:
            return "could be a week or a month; if it is a week, give --grain week or head the column Week"
        day = re.sub(r"\d{1,2}:\d.*", "", text)
        if not (parses := _day_parses(day)) or _is_certain(parses):
            return "is not a date or time that can be read"
        if self.order:
            return f"cannot be read {self.order}"
        return "could be day-first or month-first; give --date-order"

    def decide(self, *, needed_as: str | None) -> bool:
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
        mixed = len(misfits) * _SLIP_ONE_IN > len(fits) > 0
        self.order = None if doubts or mixed else best
        if needed_as and mixed:
            raise ColdcastError(
                f"{needed_as} mixes day-first and month-first dates, such as {fits[0]!r} and "
                f"{misfits[0]!r}; mend them, or give --date-order to reject one kind"
            )
        if needed_as and doubts:
            options = " or ".join((best, *tied))
            raise ColdcastError(f"{needed_as} holds {doubts[0]!r}, and no date settles it; give --date-order {options}")
        return self._used != {self.order}

    def _likeliest(self) -> list[DateOrder]:
        """The orders that read the most days, less any that takes days for years, as in 13/03/26 and 26/03/13."""
        read = {order: [each[order] for each in self._open.values() if order in each] for order in DateOrder}
        most = max(map(len, read.values()))
        years = {
            order: {day // 365.25 for day in found}
            for order, found in read.items()
            if len(found) >= _CANDIDATE_SHARE * most
        }
        tight = min(years.values(), key=len)
        # Dates on the 1st of each month look tight too when misread, but then they fall in 2001.
        kept = [order for order, each in years.items() if len(each) < len(tight) + 2 or max(each) > max(tight) + 10]
        return [order for order in kept if len(read[order]) == max(len(read[each]) for each in kept)]

    def _spelled(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        cells = null_where(cells, cells.str.len_bytes() > _LONGEST).fill_null("")
        clocks = cells.str.extract(_CLOCK_PART, 0).fill_null("")
        day_texts = cells.str.strip_suffix(clocks)
        if self._learning:
            found = {text.strip(): _day_parses(text) for text in day_texts.unique()}
            self._open |= {text: read for text, read in found.items() if read and not _is_certain(read)}
            if self._open:
                self.order = self._likeliest()[0]
                self._used.add(self.order)
        day = columns_per_value(day_texts, self._day, _MOMENT)
        minutes, seconds = _less_seconds(clocks)
        time = columns_per_value(minutes, lambda text: _clock(text, self._zone), _MOMENT)
        of_day = time["wall"] + seconds * SECOND
        wall = null_where(day["wall"] + of_day, (day["timed"] & time["timed"]) | (of_day > DAY))
        exact = (wall - time["offset"].fill_null(day["offset"])).cast(INSTANT)
        return exact.fill_null(instants(wall.cast(_WALL), self._zone)), day["timed"] | time["timed"]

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


def _iso(cells: pl.Series, format: str) -> pl.Series:
    """Null where a text has not the format's shape. Polars works out the columns of one select side by side."""
    # Polars is five times slower on a format with an offset, and a column has few distinct ones.
    text, apart = pl.first(), format.endswith("%S%#z")
    wall, wall_format = (text.str.head(19), format.removesuffix("%#z")) if apart else (text, format)
    times, fits = cells.to_frame().select(
        times=wall.str.to_datetime(wall_format, time_unit="us", strict=False, cache=False),
        fits=text.str.contains(_ISO[format]),
    )
    times = null_where(times, ~fits)
    if not apart:
        return times
    offsets = per_value(null_where(cells.str.slice(19), ~fits), lambda text: clock(f"0:00{text}").offset, pl.Int64)
    return (times.to_physical() - offsets).cast(INSTANT)


def _less_seconds(clocks: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The clock times with 00 for their seconds, which leaves Python a sixtieth of the values; and those seconds."""
    parts = clocks.str.extract_groups(r"^(?<head>[^:]+:[0-9]+:)(?<seconds>[0-5][0-9])(?<tail>.*)").struct.unnest()
    minutes = pl.concat_str("head", pl.lit("00"), "tail").fill_null(clocks)
    both = parts.select(minutes, pl.col("seconds").cast(pl.Int64).fill_null(0))
    return both["head"], both["seconds"]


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
    return days(re.sub(r"(?<=\d)t$|,$| at$", "", folded(text)))


@remembered
def _clock(text: str, zone: str) -> Moment:
    return clock(text, zone) if text else Moment(0)
