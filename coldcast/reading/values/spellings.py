"""One written day, clock time or zone, and what it can mean. Times are microseconds; days count from 1970."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from coldcast.domain.inputs import WEEKDAYS
from coldcast.domain.time import DAY, SECOND
from coldcast.reading.options import DateOrder
from coldcast.reading.profile import load, matches, spelled_out
from coldcast.reading.values.cells import folded, is_blank, remembered, word

_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL_OF_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
_PIVOT_YEAR = 80  # of two digits; no time is before 1980
DURATIONS = {"@hours": 1 / 24, "@workdays": 7 / 5, "@days": 1, "@weeks": 7, "@months": 365.25 / 12, "@years": 365.25}
_zones = cache(available_timezones)
_UTC = ("z", "utc", "gmt")
_SEASONS = (datetime(2025, 1, 15), datetime(2025, 7, 15))  # fixed, so that a time reads the same in any year
_ALSO_ELSEWHERE = ("ast", "bst", "sst")  # Arabia, Bangladesh and Singapore, for which the database has no names
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? |\(?(星期|周).\)?$")
_PARTS = re.compile(r"(\d{1,4}|[a-z]{3,10})[-/., 年]+(\d{1,2}|[a-z]{3,10})[-/., 月]+(\d{1,4})[.日]?")
_PACKED = re.compile(r"(\d{4}(?=\d{4}$)|\d\d(?=[a-z]))(\d\d|[a-z]{3})(\d\d|\d{4})")  # 20260303, 03MAR2026
_YEAR, _WEEK = r"(?P<year>(19|20)\d\d)", r"((week|wk?|[ck]w|s|sem|seman[ae]|semaine|woche)\.? ?)?(?P<week>[0-5]?\d)"
_CLOCK = re.compile(
    r"(?P<before>上午|下午)? ?(?P<hour>\d{1,2}):(?P<minute>[0-5]?\d)"
    r"(?::(?P<second>[0-5]?\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<after>[ap](?=\.?m))?(?(after)\.?m\.?)"
    r" ?(?P<zone>z|[a-z]{3,5})?"
    r"(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?(?: ?[a-z]{3,5}| ?[(\[][a-z][\w /]+[)\]])?)?"
)


class Moment(NamedTuple):
    wall: int | None = None
    offset: int | None = None  # none for a local time
    timed: bool = False


def days(text: str) -> dict[DateOrder, int]:
    """The day that the text names under each order that can read it."""
    text = _WEEKDAY.sub("", re.sub(r"(?<=\d)(st|nd|rd|th|er)\b| de(?= )", "", text)).strip()
    if "w" in text and (week := iso_week(text)):
        with suppress(ValueError):
            return _every_order(date.fromisoformat(week).toordinal() - _EPOCH)
    match = _PARTS.fullmatch(text) or _PACKED.fullmatch(text)
    if not match:
        return {}
    a, b, c = match.groups()
    if a.isalpha():
        return _every_order(_day(c, a, b))
    if len(a) == 4 or "年" in text:
        return _every_order(_day(a, b, c))
    if b.isalpha():
        return _every_order(_day(c, b, a))
    found = {DateOrder.DAY: _day(c, b, a), DateOrder.MONTH: _day(c, a, b), DateOrder.YEAR: _day(a, b, c)}
    return {order: day for order, day in found.items() if day is not None}


def iso_week(text: str) -> str | None:
    """As 2026-W10, if the text is a year and a number in either order."""
    text = folded(text[:40])
    if match := re.fullmatch(rf"{_YEAR}[-/. ]?{_WEEK}", text) or re.fullmatch(rf"{_WEEK}[-/., ]+{_YEAR}", text):
        return f"{match['year']}-W{match['week']:0>2}"
    return None


def period(heading: str) -> str | None:
    """The day or week that heads a column of a wide table, less any words before it."""
    texts = (text := word(heading).removesuffix(" 00:00:00")), re.sub(r"^\D+", "", text)
    return next((each for each in texts if days(each) or iso_week(each) or re.fullmatch(r"4\d{4}", each)), None)


def month_end(text: str) -> str | None:
    """The last day of a month that is written as 02/2026, 2026-02 or Feb 2026."""
    month, year = r"(?P<month>\d\d?|[a-z]{3,10})", r"(?P<year>20\d\d)"
    match = re.fullmatch(f"{month}[-/., ]+{year}", word(text)) or re.fullmatch(f"{year}[-/. 年]+{month}月?", word(text))
    found = (_day(match["year"], match["month"], str(last)) for last in (31, 30, 29, 28) if match)
    return next((date.fromordinal(day + _EPOCH).isoformat() for day in found if day), None)


def duration(unit: str) -> float | None:
    """The days in one of the unit."""
    unit = word(unit).replace("(s)", "")
    return 1 if is_blank(unit) else next((days for name, days in DURATIONS.items() if matches(name, unit)), None)


def weekdays(text: str) -> str | None:
    """As "Mon Thu", from "Thursdays and Mondays", "Mo-Fr" or "daily"."""
    text, found = re.sub("(?=周|星期)", " ", word(text)), set[int]()
    for name, meaning in {"@daily": "mon-sun", "@workdays": "mon-fri", "-?@and": " ", "@to": "-"}.items():
        text = re.sub(spelled_out(name.replace("@", "(?<![a-z])@")) + "(?![a-z])", meaning, text)
    for part in re.findall(r"[^\s,;/|&+.、]+", re.sub(r"[\s.]*-\s*", "-", text)):
        ends = [[n for n, day in enumerate(WEEKDAYS) if matches(f"@{day}", end)] for end in part.split("-")]
        if not all(ends):
            return None
        first, last = ends[0][0], ends[-1][0]
        run = (each % 7 for each in range(first, first + (last - first) % 7 + 1))
        found.update(run if len(ends) < 3 else (each[0] for each in ends))  # Mon-Wed-Fri is a list
    return " ".join(WEEKDAYS[day] for day in sorted(found)) or None


def stamp(text: str) -> Moment:
    """A time written as one number: a spreadsheet's serial, 20260303090500, or a Unix time."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        wall = round((float(text.replace(",", ".")) - _SERIAL_OF_EPOCH) * 86_400) * SECOND
        return Moment(wall, timed=not text.isdigit())
    if match := re.fullmatch(r"((?:19|20)\d{6})[t ]?(\d\d)(\d\d)(\d\d)?(z|[+-]\d{4})?", text):
        day, time = days(match[1]).get(DateOrder.YEAR), clock(f"{match[2]}:{match[3]}:{match[4] or 0}{match[5] or ''}")
        if day is not None and time.wall is not None:
            return time._replace(wall=day * DAY + time.wall)
    if match := re.fullmatch(r"(1[0-8]\d{8}|19[0-7]\d{7}|20[0-1]\d{7})(?:\.(\d+)|((?:\d{3}){0,3}))", text):
        return Moment(int(match[1]) * SECOND + _microseconds(match[2] or match[3]), 0, timed=True)
    return Moment()


def clock(text: str, zone: str = "UTC") -> Moment:
    """`zone` is the site's, which settles what an abbreviation such as CST means."""
    match = _CLOCK.fullmatch(folded(text))
    if not match:
        return Moment()
    hour, half = int(match["hour"]), match["before"] or match["after"]
    afternoon = half in ("p", "下午")
    if half and hour <= 12:
        hour = hour % 12 + 12 * afternoon
    elif half and not afternoon:
        return Moment()
    wall = (hour * 3600 + int(match["minute"]) * 60 + int(match["second"] or 0)) * SECOND
    wall += _microseconds(match["fraction"])
    offset = None
    if match["sign"]:
        offset = int(match["sign"] + "1") * (int(match["hours"]) * 3600 + int(match["minutes"] or 0) * 60) * SECOND
    elif match["zone"] and (offset := named_offset(match["zone"], zone)) is None:
        return Moment()
    return Moment(wall, offset, timed=True) if wall <= DAY else Moment()


def named_offset(name: str, zone: str) -> int | None:
    """In microseconds: what the name means in the site's zone, or else its one meaning in the world."""
    if name in _UTC:
        return 0
    if name in (own := _offsets(zone)):
        return own[name]
    meanings = _meanings(name)
    return min(meanings) if len(meanings) == 1 and name not in _ALSO_ELSEWHERE else None


@cache
def _offsets(zone: str) -> dict[str, int]:
    times = [time.replace(tzinfo=ZoneInfo(zone)) for time in _SEASONS]
    return {f"{time:%Z}".lower(): (time.utcoffset() or timedelta()) // timedelta.resolution for time in times}


@remembered
def _meanings(name: str) -> set[int]:
    return {own[name] for own in map(_offsets, _zones()) if name in own}


def zone_name(text: str) -> str | None:
    """The abbreviation that follows the clock time in the text."""
    match = _CLOCK.search(folded(text))
    return match["zone"] if match else None


def lone_clock(text: str) -> str | None:
    """The cell of a time column as a clock time, if it holds no day. A workbook puts such times on its day zero."""
    text = re.sub(r"^(1899-12-3[01]|190[04]-01-01)[t ]", "", folded(text))
    if re.fullmatch(r"0?[.,]\d+|0", text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    if match := re.fullmatch(r"([0-2]?\d)(?:([0-5]\d)([0-5]\d)?)?", text):
        return ":".join(match.groups("00"))
    return text if _CLOCK.fullmatch(text) else None


@cache
def _months() -> dict[str, int]:
    lists = (word(names).split() for names in load("plain").words["@calendar"].split("|"))
    pairs = {(name[:size], month) for names in lists for month, name in enumerate(names, 1) for size in (3, 4, 10)}
    return {name: month for name, month in pairs if sum(name == other for other, _ in pairs) == 1}


def _every_order(day: int | None) -> dict[DateOrder, int]:
    return {} if day is None else dict.fromkeys(DateOrder, day)


def _day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < _PIVOT_YEAR else 1900
    try:
        return date(century + int(year), _months().get(month) or int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "")[:6].ljust(6, "0"))
