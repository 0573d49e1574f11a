"""Which days are holidays, make-up working days or the user's own events."""

import logging
from datetime import date, timedelta
from functools import cache, lru_cache
from zlib import crc32

import holidays
import numpy as np

from coldcast.domain.arrays import Index, Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site

logger = logging.getLogger(__name__)
MARKS = ("break", "make_up", "event")
_MARGIN_DAYS = 14  # longer than any break, so that one cut by the span's edge is still seen
# China's long breaks: the statutory day with which each starts, and its customary length.
_CHINA_BREAKS = {"Chinese New Year's Eve": 8, "Labor Day": 5, "National Day": 7}
_CHINA_RULES_FROM = 2025


def day_marks(site: Site, first: date, days: int) -> Mask:
    """(days, MARKS). A break is a whole run of days off that holds a holiday, its weekend included."""
    return _calendar(site.country, tuple(site.event_dates), first, days)[0].copy()


def festivals(site: Site, first: date, days: int) -> Index:
    """(days,): a number for each holiday and event, which is the same in every year, and 0 on other days."""
    return _calendar(site.country, tuple(site.event_dates), first, days)[1].copy()


@lru_cache(maxsize=8)
def _calendar(country: str | None, event_dates: tuple[str, ...], first: date, days: int) -> tuple[Mask, Index]:
    span = [first + timedelta(days=day) for day in range(-_MARGIN_DAYS, days + _MARGIN_DAYS)]
    events = {_event_date(text) for text in event_dates}
    marks, names = np.zeros((len(span), len(MARKS)), bool), [""] * len(span)
    marks[:, 2] = [not events.isdisjoint((day.isoformat(), day.isoformat()[5:])) for day in span]
    if country:
        calendar = _holidays(country, span[0].year, span[-1].year)
        off, names = (
            np.array([not calendar.is_working_day(day) for day in span]),
            [calendar.get(day, "") for day in span],
        )
        run = np.cumsum(~off)
        marks[:, 0] = off & np.isin(run, run[[bool(name) for name in names]])
        marks[:, 1] = [day in calendar.weekend_workdays for day in span]
    # An event has no name, so it is matched with the one nearest to a year before.
    numbers = np.array([crc32(name.encode()) or int(event) for name, event in zip(names, marks[:, 2], strict=True)])
    return marks[_MARGIN_DAYS:-_MARGIN_DAYS], numbers[_MARGIN_DAYS:-_MARGIN_DAYS]


@lru_cache(maxsize=16)
def _holidays(code: str, first_year: int, last_year: int) -> holidays.HolidayBase:
    country, _, region = code.upper().partition("-")
    years = range(first_year, last_year + 1)
    try:
        regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
        calendar = holidays.country_holidays(country, regions.get(region, region) or None, years, language="en_US")
    except NotImplementedError:
        raise ColdcastError(f"No holidays are known for {code!r}; give an ISO code such as CN or DE-BY.") from None
    announced = {day.year for day in calendar.weekend_workdays}
    for year in years if calendar.country == "CN" else ():
        if year >= _CHINA_RULES_FROM and year not in announced:
            _say_estimated(year)
            _estimate_chinese_breaks(calendar, year)
    return calendar


def _estimate_chinese_breaks(calendar: holidays.HolidayBase, year: int) -> None:
    """The State Council announces each year's in the autumn before. They keep to custom within a day or two.

    A long break is filled up, and a day between a holiday and a weekend is bridged. Each such day is worked off on the
    nearest free day of a weekend.
    """
    named = sorted((day, name) for day, name in calendar.items() if day.year == year)
    firsts = {name: next(day for day, names in named if name in names) for name in _CHINA_BREAKS}
    breaks = {firsts[name] + timedelta(days=day) for name, days in _CHINA_BREAKS.items() for day in range(days)}
    breaks |= {day + timedelta(days=day.weekday() - 2) for day, _ in named if day.weekday() in (1, 3)}
    for day in sorted(day for day in breaks if calendar.is_working_day(day)):
        calendar[day] = "Day off (estimated)"
        around = sorted((day + timedelta(days=away) for away in range(-13, 14)), key=lambda each: abs(each - day))
        free = (each for each in around if each.weekday() >= 5 and not calendar.is_working_day(each))
        calendar.weekend_workdays.add(next(each for each in free if not _adjoins(each, breaks | {*calendar})))


def _adjoins(weekend_day: date, days_off: set[date]) -> bool:
    """Whether it is a holiday, or its weekend joins a break on the Friday before or the Monday after."""
    friday = weekend_day - timedelta(days=weekend_day.weekday() - 4)
    return not days_off.isdisjoint((weekend_day, friday, friday + timedelta(days=3)))


@cache
def _say_estimated(year: int) -> None:
    logger.warning("China's breaks of %d are estimated from custom; a newer `holidays` package may have them.", year)


def _event_date(text: str) -> str:
    yearly = len(text) == len("05-20")
    try:
        return date.fromisoformat(f"2000-{text}" if yearly else text).isoformat()[5 * yearly :]
    except ValueError:
        raise ColdcastError(f"The event date {text!r} is neither MM-DD nor YYYY-MM-DD.") from None
