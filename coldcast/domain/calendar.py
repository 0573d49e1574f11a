"""Which days are holidays, make-up working days or the user's own events."""

from datetime import date, timedelta
from functools import lru_cache

import holidays
import numpy as np

from coldcast.domain.arrays import Mask
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site

MARKS = ("break", "make_up", "event")
_MARGIN_DAYS = 14  # longer than any break, so that one cut by the span's edge is still seen


def day_marks(site: Site, first: date, days: int) -> Mask:
    """(days, MARKS). A break is a whole run of days off that holds a holiday, its weekend included."""
    span = [first + timedelta(days=day) for day in range(-_MARGIN_DAYS, days + _MARGIN_DAYS)]
    marks = np.zeros((len(span), len(MARKS)), bool)
    if site.country:
        calendar = _holidays(site.country, span[0].year, span[-1].year)
        off = np.array([not calendar.is_working_day(day) for day in span])
        run = np.cumsum(~off)
        marks[:, 0] = off & np.isin(run, run[[day in calendar for day in span]])
        marks[:, 1] = [day in calendar.weekend_workdays for day in span]
    events = {_event_date(text) for text in site.event_dates}
    marks[:, 2] = [not events.isdisjoint((day.isoformat(), day.isoformat()[5:])) for day in span]
    return marks[_MARGIN_DAYS:-_MARGIN_DAYS]


@lru_cache(maxsize=16)
def _holidays(code: str, first_year: int, last_year: int) -> holidays.HolidayBase:
    country, _, region = code.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None, years=range(first_year, last_year + 1))
    except NotImplementedError:
        raise ColdcastError(f"No holidays are known for {code!r}; give an ISO code such as CN or DE-BY.") from None


def _event_date(text: str) -> str:
    yearly = len(text) == len("05-20")
    try:
        return date.fromisoformat(f"2000-{text}" if yearly else text).isoformat()[5 * yearly :]
    except ValueError:
        raise ColdcastError(f"The event date {text!r} is neither MM-DD nor YYYY-MM-DD.") from None
