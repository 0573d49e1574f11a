"""Invented holiday calendars, so that the starter weights learn how holidays act and not when one country has them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from coldcast.domain.arrays import Array, Index, Mask

YEAR_DAYS = 365.25


@dataclass(frozen=True)
class Festivals:
    days: Array  # (festivals, days); 1 on each of its days, year after year
    weight: Array  # (festivals,); how much it moves trade
    closes: Mask  # (festivals,); whether it is a day off
    marks: Mask  # (days, 3); break, make-up day and event, as far as the forecaster is told
    names: Index  # (days,); a number for each holiday or event that it is told of, and else 0
    day_off: Mask  # (days,); the holidays, told or not
    make_up: Mask  # (days,)


def invent_festivals(random: Generator, length: int) -> Festivals:
    """`length` days from a Monday."""
    years = np.arange(-1, length / YEAR_DAYS + 1)
    long_breaks = random.random() < 0.35
    days: list[Array] = []
    weights: list[float] = []
    kinds: list[str] = []

    def add(kind: str, starts: Array, offsets: range | list[int], weight: float) -> None:
        dates = (starts.astype(int)[:, None] + np.array(offsets)).ravel()
        days.append(np.isin(np.arange(length), dates).astype(np.float32))
        weights.append(weight)
        kinds.append(kind)

    def yearly() -> Array:
        return random.uniform(0, YEAR_DAYS) + years * YEAR_DAYS

    def on(weekday: int, dates: Array) -> Array:
        return dates // 7 * 7 + weekday

    lunar = yearly() + (random.uniform(0, 29.5) - 10.9 * years) % 29.5
    if long_breaks:
        add("long", lunar, range(random.integers(6, 9)), 1.3)
        add("long", yearly(), range(7), 0.5)
        add("long", yearly(), range(random.integers(3, 6)), 0.4)
    else:
        winter = yearly()
        add("holiday", winter, range(random.integers(1, 4)), 1.3)
        add("holiday", winter + 7, [0], 0.7)
        add("holiday" if random.random() < 0.7 else "hidden", on(4, lunar), [0, 3], 0.5)
    for _ in range(random.integers(3, 9)):
        dates = yearly()
        dates = on(random.choice([0, 0, 3]), dates) if random.random() < 0.5 else dates
        add("holiday", dates, [0], random.exponential(0.25))
    for kind in ["hidden"] * 3 + ["event"] * random.choice([0, 0, 1, 3]):
        dates = yearly()
        add(kind, on(6, dates) if kind == "hidden" and random.random() < 0.5 else dates, [0], random.exponential(0.6))

    table, kind_of = np.array(days), np.array(kinds)
    closes = np.isin(kind_of, ["holiday", "long"])
    holiday, long = table[closes].any(axis=0), table[kind_of == "long"].any(axis=0)
    weekend = np.arange(length) % 7 >= 5
    make_up = weekend & ~holiday & (np.convolve(long, np.ones(11), "same") > 0) & (random.random(length) < 0.5)
    off = holiday | (weekend & ~make_up)
    run = np.cumsum(~off)
    marks = np.stack([off & np.isin(run, run[holiday]), make_up, table[kind_of == "event"].any(axis=0)], axis=1)
    country = random.random() < 0.85  # some users name none
    marks[:, :2] &= country
    told = closes & country | (kind_of == "event")
    names = (table.T * told * np.arange(1, len(table) + 1)).max(axis=1).astype(int)
    return Festivals(table, np.array(weights), closes, marks, names, np.asarray(holiday), make_up)
