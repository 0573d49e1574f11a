from datetime import date

import pytest

from coldcast.domain.calendar import day_marks, festivals
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site


def by_week(site, first, weeks):
    return day_marks(site, first, 7 * weeks).reshape(weeks, 7, -1).sum(axis=1).T.tolist()


def test_spring_festival_has_its_break_and_its_make_up_days():
    breaks, make_up, _ = by_week(Site(country="CN"), date(2026, 2, 9), 3)
    assert (breaks, make_up) == ([1, 7, 1], [1, 0, 1])


def test_easter_is_one_break_and_a_plain_weekend_is_none():
    assert by_week(Site(country="DE-BY"), date(2026, 3, 23), 3)[0] == [0, 3, 1]


def test_events_are_yearly_or_dated():
    site = Site(event_dates=("05-20", "2026-05-28", "2025-06-03"))
    assert by_week(site, date(2026, 5, 18), 3) == [[0, 0, 0], [0, 0, 0], [1, 1, 0]]


@pytest.mark.parametrize("site", [Site(country="XX"), Site(country="DE-XX"), Site(event_dates=("20 May",))])
def test_a_bad_country_or_date_is_refused(site):
    with pytest.raises(ColdcastError):
        day_marks(site, date(2026, 1, 5), 7)


@pytest.mark.parametrize("country", ["DE-Augsburg", "de-AUGSBURG"])
def test_a_region_may_be_a_name(country):
    peace_festival = date(2025, 8, 8)
    assert day_marks(Site(country=country), peace_festival, 1)[0, 0]
    assert not day_marks(Site(country="DE-BY"), peace_festival, 1)[0, 0]


def test_chinas_breaks_are_estimated_before_they_are_announced_and_a_warning_says_so(caplog):
    site = Site(country="CN")
    for first, least in ((date(2046, 1, 15), 8), (date(2046, 4, 16), 5), (date(2046, 9, 20), 7)):
        breaks, make_up, _ = day_marks(site, first, 35).sum(axis=0)
        assert breaks >= least
        assert 1 <= make_up <= 4
    assert "2046 are estimated" in caplog.text


def test_a_holiday_that_moves_keeps_its_number():
    numbers = [festivals(Site(country="DE"), day, 4).tolist() for day in (date(2025, 4, 18), date(2026, 4, 3))]
    assert numbers[0] == numbers[1]
    assert len(set(numbers[0])) == 3
