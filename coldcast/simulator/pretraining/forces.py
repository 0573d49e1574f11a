"""The forces that move simulated demand. Each is drawn afresh for every SKU, and partly shared by its warehouses."""

from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.simulator.pretraining.calendar import YEAR_DAYS, Festivals

_Value = TypeVar("_Value", bound=np.generic)


class Dice:
    """Random draws as (series, 1) columns or (series, length) paths. Columns are the same within a SKU."""

    def __init__(self, random: Generator, sku: Index, weeks: int) -> None:
        self.random, self.sku, self.weeks, self.days = random, sku, weeks, weeks * 7
        self.series, self.skus = len(sku), int(sku.max()) + 1
        self.kinship = 1 - 0.9 * self.between(0, 1) ** 1.6

    def between(self, low: float, high: float) -> Array:
        return self.random.uniform(low, high, (self.skus, 1)).astype(np.float32)[self.sku]

    def sized(self, low: float, high: float) -> Array:
        return np.exp(self.between(np.log(low), np.log(high)))

    def chance(self, share: float | Array) -> Mask:
        return self.between(0, 1) < share

    def own(self, length: int = 1) -> Array:
        return self.random.standard_normal((self.series, length), np.float32)

    def normal(self, length: int, kinship: Array | float | None = None) -> Array:
        shared = self.random.standard_normal((self.skus, length), np.float32)[self.sku]
        kinship = self.kinship ** self.sized(0.2, 4) if kinship is None else kinship
        return np.sqrt(kinship) * shared + np.sqrt(1 - kinship) * self.own(length)

    def uniform(self, length: int, together: Array | float | None = None) -> Array:
        """Each series follows its SKU's draw for a share `together` of the time."""
        own, choice = self.random.random((2, self.series, length), np.float32)
        shared = self.random.random((self.skus, length), np.float32)[self.sku]
        return np.where(choice < (self.kinship if together is None else together), shared, own)


def fade(shocks: Array, life: Array) -> Array:
    """Each shock lingers, shrinking by a factor of e every `life` steps."""
    keep = np.exp(-1 / life[:, 0])
    return np.array([lfilter([1], [1, -rate], row) for rate, row in zip(keep, shocks, strict=True)], np.float32)


def wander(shocks: Array, life: Array) -> Array:
    """Like `fade`, but with the variance of the shocks."""
    path: Array = fade(shocks, life) * np.sqrt(1 - np.exp(-2 / life))
    return path


def daily(weekly: NDArray[_Value]) -> NDArray[_Value]:
    return np.repeat(weekly, 7, axis=1)


def drift(dice: Dice, unrest: Array) -> Array:
    """Log demand's own motion: passing swings, a wandering level, trends, jumps and odd weeks."""
    weeks, days = dice.weeks, dice.days
    mood = daily(np.exp(dice.between(0.1, 0.6) * wander(dice.normal(weeks), dice.sized(3, 40))))
    swings = wander(dice.normal(days) * mood, dice.sized(1, 25)) * dice.sized(0.4, 1.6)
    level = fade(dice.normal(days) * mood, dice.sized(30, 700)) * dice.sized(0.03, 0.35)
    slope = wander(dice.normal(weeks), dice.sized(3, 60)) * dice.sized(0.02, 0.25) * dice.chance(0.5)
    growth = dice.between(-0.06, 0.12) * dice.chance(0.4) * np.linspace(-weeks / 2, weeks / 2, weeks, dtype=np.float32)
    trend = fade(daily(slope) / 7, dice.sized(100, 1000)) + daily(growth) / (1 + 8 * unrest)
    rare = dice.uniform(weeks) < dice.sized(0.002, 0.05)
    jumps = np.roll(daily(fade(rare * dice.normal(weeks), dice.sized(3, 150))), dice.random.integers(7), axis=1)
    odd = (dice.uniform(weeks) < dice.sized(0.01, 0.25)) * (dice.normal(weeks) + dice.between(-0.5, 1.5))
    weekly = dice.normal(weeks) * dice.sized(0.1, 1.2) + fade(odd, dice.sized(0.2, 1.2)) * dice.sized(0.5, 3)
    weather = dice.normal(days) * dice.sized(0.2, 1.5)
    motion = unrest * (weather + swings + level + trend + jumps * dice.sized(0.7, 3) + daily(weekly) * mood)
    bounded: Array = 4 * np.tanh(motion / 4)
    return bounded


def seasons(dice: Dice, unrest: Array) -> Array:
    """Log demand's yearly and monthly waves. No two years are quite alike."""
    day = np.arange(dice.days)
    orders = np.arange(1, 11)
    angles = 2 * np.pi * orders[:, None] * day / YEAR_DAYS
    sizes = np.tile(orders ** -dice.between(0.8, 2.5), 2)
    wave = (dice.normal(20) * sizes) @ np.vstack([np.sin(angles), np.cos(angles)])
    # A build-up over weeks or months, and then a collapse.
    until_peak = (dice.between(0, YEAR_DAYS) - day) % YEAR_DAYS
    wave += np.exp(-until_peak / dice.sized(10, 70)) * dice.between(0.5, 3) * dice.chance(0.25)
    # School terms, catalogues and the like come back each year in no smooth shape.
    terms = wander(dice.normal(53), dice.sized(0.3, 4))[:, (day % YEAR_DAYS).astype(int) // 7]
    wave += terms * dice.sized(0.15, 1) * dice.chance(0.25)
    shift = dice.between(-4, 12).clip(0) * wander(dice.normal(dice.weeks), dice.sized(30, 60))
    wave = np.take_along_axis(wave, (day + daily(shift).astype(int)).clip(0, dice.days - 1), axis=1)
    wave *= 1 + 0.3 * daily(wander(dice.normal(dice.weeks), dice.sized(20, 60)))
    month = np.cos(2 * np.pi * 12 * day / YEAR_DAYS + dice.between(0, 7)) * dice.sized(0.3, 2) * dice.chance(0.15)
    yearly = wave * np.sqrt(unrest) * dice.sized(0.1, 1.1) * dice.chance(0.75)
    return np.asarray(yearly + month * unrest, np.float32)


def holidays(dice: Dice, unrest: Array, festivals: Festivals) -> Array:
    """A factor on demand: a rush before each festival, a rise or a closure during it, and a lull after."""
    count = len(festivals.weight)

    def sway(usual: Array) -> Array:
        """(series, festivals): the SKU's usual response, and each festival's own."""
        return (festivals.weight * (usual + 0.5 * dice.normal(count))).astype(np.float32)

    def near(reach: float, side: int) -> Array:
        offsets = side * np.arange(-30, 31)
        kernel = np.exp(-np.abs(offsets) / reach) * (offsets > 0)
        spread = np.array([np.convolve(days, kernel)[30:-30] for days in festivals.days])
        return np.asarray(spread / (spread.max(axis=1, keepdims=True) + 1e-9) * (1 - festivals.days), np.float32)

    rush = sway(dice.between(-0.3, 1.3)) @ near(dice.random.uniform(2, 7), -1)
    during = sway(dice.between(-1.5, 1.2)) @ festivals.days
    lull = sway(dice.between(-0.9, 0.2)) @ near(dice.random.uniform(2, 7), 1)
    strength = unrest**0.4 * dice.sized(0.3, 1.8) * dice.chance(0.85) * daily(1 + 0.25 * dice.normal(dice.weeks))
    shut = dice.chance(0.35) * festivals.closes * (festivals.weight > dice.between(-0.3, 1.2))
    trading = 1 - dice.between(0.5, 1.5).clip(max=1) * (shut.astype(np.float32) @ festivals.days).clip(max=1)
    factor: Array = np.exp((strength * (rush + during + lull)).clip(-3, 2.5)) * trading
    return factor


def availability(dice: Dice, unrest: Array) -> Array:
    """A factor on demand: stock-outs, spells off the shelf, short seasons and the end of the line."""
    day = np.arange(dice.days)
    fickle = dice.chance((2.2 * unrest).clip(0.03, 0.65))

    def spells(life: Array, threshold: Array) -> Array:
        path = wander(wander(dice.normal(dice.days), life), dice.sized(1, 6))
        return ((path - threshold) / dice.sized(0.01, 1)).clip(0, 1)

    listed = np.where(fickle & dice.chance(0.65), spells(dice.sized(30, 400), dice.between(-1.1, 0.6)), 1)
    stocked = np.where(
        dice.chance((2 * unrest).clip(0.05, 0.4)), spells(dice.sized(2, 15), dice.between(-2.4, -1.2)), 1
    )
    late = daily(wander(dice.normal(dice.weeks), dice.sized(30, 60))) * dice.between(3, 20)
    height = np.cos(2 * np.pi * (day + late) / YEAR_DAYS + dice.between(0, 7)) - dice.between(-0.7, 0.8)
    in_season = np.where(fickle & dice.chance(0.3), (height / dice.sized(0.02, 0.8)).clip(0, 1), 1)
    end = dice.uniform(1) * dice.days * np.where(fickle, 2, 15)
    supply = listed * in_season * ((end - day) / dice.sized(1, 90)).clip(0, 1)
    stocked = stocked * daily(dice.uniform(dice.weeks) > dice.sized(0.003, 0.03) * dice.chance(0.08))  # lost weeks
    # Scarce supply means smaller deliveries or fewer days on the shelf, and a trickle may outlast it.
    on_shelf = dice.uniform(dice.days) < supply + dice.sized(0.003, 0.1) * dice.chance(0.2)
    factor: Array = np.where(dice.chance(0.5), on_shelf * (0.3 + 0.7 * supply), supply) * stocked
    return factor.astype(np.float32)
