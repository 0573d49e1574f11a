"""Abbreviations of time zones, from the time zone database."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from coldcast.reading.values.cells import remembered

_zones = cache(available_timezones)
_UTC = ("z", "utc", "gmt")
_SEASONS = (datetime(2025, 1, 15), datetime(2025, 7, 15))  # fixed, so that a time reads the same in any year
_ALSO_ELSEWHERE = ("ast", "bst", "sst")  # Arabia, Bangladesh and Singapore, for which the database has no names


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
