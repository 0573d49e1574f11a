"""The forces that move simulated demand. Each is drawn for every SKU, and partly shared by its warehouses or by all."""

from typing import TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.simulator.pretraining.calendar import YEAR_DAYS, Festivals

_Value = TypeVar("_Value", bound=np.generic)


class Sampler:
    """Random draws as (series, 1) columns or (series, length) paths. Columns are the same within a SKU.

    `site` is the share of a draw that all SKUs have in common.
    """

    def __init__(self, random: Generator, sku: Index, weeks: int) -> None:
        self.random, self.sku, self.weeks, self.days = random, sku, weeks, weeks * 7
        self.series, self.skus = len(sku), int(sku.max()) + 1
        self.correlation = 1 - 0.9 * self.between(0, 1) ** 1.6  # among a SKU's warehouses

    def alike(self) -> float:
        """A `site` for what customers do to a whole range, such as shopping on Saturdays."""
        return 0.95 * float(self.random.random() ** 0.6)

    def between(self, low: float, high: float, site: float = 0) -> Array:
        values = self.random.uniform(low, high, (self.skus, 1)).astype(np.float32)
        return np.where(self.random.random((self.skus, 1)) < site, values[0], values)[self.sku]

    def sized(self, low: float, high: float, site: float = 0) -> Array:
        return np.exp(self.between(np.log(low), np.log(high), site))

    def chance(self, share: float | Array, site: float = 0) -> Mask:
        return self.between(0, 1, site) < share

    def own(self, length: int = 1) -> Array:
        return self.random.standard_normal((self.series, length), np.float32)

    def normal(self, length: int, correlation: Array | float | None = None, site: float = 0) -> Array:
        shared = self.random.standard_normal((self.skus + 1, length), np.float32)
        shared = ((1 - site) ** 0.5 * shared + site**0.5 * shared[-1])[self.sku]
        correlation = self.correlation ** self.sized(0.2, 4) if correlation is None else correlation
        return np.asarray(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * self.own(length))

    def uniform(self, length: int, together: Array | float | None = None) -> Array:
        """Each series follows its SKU's draw for a share `together` of the time."""
        own, choice = self.random.random((2, self.series, length), np.float32)
        shared = self.random.random((self.skus, length), np.float32)[self.sku]
        return np.where(choice < (self.correlation if together is None else together), shared, own)


def ar1(shocks: Array, life: Array) -> Array:
    """x[t] = exp(-1 / life) * x[t - 1] + shock[t]"""
    keep = np.exp(-1 / life[:, 0])
    return np.array([lfilter([1], [1, -rate], row) for rate, row in zip(keep, shocks, strict=True)], np.float32)


def unit_ar1(shocks: Array, life: Array) -> Array:
    """Like `ar1`, but with the variance of the shocks."""
    return np.asarray(ar1(shocks, life) * np.sqrt(1 - np.exp(-2 / life)))


def daily(weekly: NDArray[_Value]) -> NDArray[_Value]:
    return np.repeat(weekly, 7, axis=1)


def drift(draw: Sampler, volatility: Array) -> Array:
    """Log demand's own motion: passing swings, a wandering level, trends, jumps and odd weeks."""
    weeks, days, site = draw.weeks, draw.days, 0.6 * draw.alike() ** 2  # what befalls a whole range is no season
    turbulence = daily(np.exp(draw.between(0.1, 0.6) * unit_ar1(draw.normal(weeks), draw.sized(3, 40))))
    swings = unit_ar1(draw.normal(days, site=site) * turbulence, draw.sized(1, 25)) * draw.sized(0.4, 1.6)
    level = ar1(draw.normal(days, site=site) * turbulence, draw.sized(30, 700)) * draw.sized(0.03, 0.35)
    slope = unit_ar1(draw.normal(weeks, site=site), draw.sized(3, 60)) * draw.sized(0.02, 0.25) * draw.chance(0.5)
    growth = draw.between(-0.06, 0.12) * draw.chance(0.4) * np.linspace(-weeks / 2, weeks / 2, weeks, dtype=np.float32)
    trend = ar1(daily(slope) / 7, draw.sized(100, 1000)) + daily(growth) / (1 + 8 * volatility)
    rare = draw.uniform(weeks) < draw.sized(0.002, 0.05)
    jumps = np.roll(daily(ar1(rare * draw.normal(weeks), draw.sized(3, 150))), draw.random.integers(7), axis=1)
    odd = (draw.uniform(weeks) < draw.sized(0.01, 0.25)) * (draw.normal(weeks) + draw.between(-0.5, 1.5))
    weekly = draw.normal(weeks, site=site) * draw.sized(0.1, 1.2) + ar1(odd, draw.sized(0.2, 1.2)) * draw.sized(0.5, 3)
    # Some ranges change their prices and displays on one weekday. For the others, such a spell has no edges.
    passing = np.roll(daily(weekly), draw.random.choice([0, 0, 2, 3]), axis=1)
    passing = np.where(draw.chance(0.5), passing, uniform_filter1d(np.roll(passing, 2, axis=1), 5, axis=1))
    weather = draw.normal(days, site=0.4 * draw.alike()) * draw.sized(0.2, 1.5)
    motion = volatility * (weather + swings + level + trend + jumps * draw.sized(0.7, 3) + passing * turbulence)
    return np.asarray(4 * np.tanh(motion / 4))


def seasons(draw: Sampler, volatility: Array) -> Array:
    """Log demand's yearly and monthly waves. No two years are quite alike."""
    day, site = np.arange(draw.days), draw.alike() ** 1.5
    orders = np.arange(1, 11)
    angles = 2 * np.pi * orders[:, None] * day / YEAR_DAYS
    sizes = np.tile(orders ** -draw.between(0.8, 2.5), 2)
    wave = (draw.normal(20, site=site) * sizes) @ np.vstack([np.sin(angles), np.cos(angles)])
    # A build-up over weeks or months, and then a collapse.
    until_peak = (draw.between(0, YEAR_DAYS, site) - day) % YEAR_DAYS
    wave += np.exp(-until_peak / draw.sized(10, 70, site)) * draw.between(0.5, 3) * draw.chance(0.25, site)
    # School terms, catalogues and the like come back each year in no smooth shape.
    terms = unit_ar1(draw.normal(53, site=site), draw.sized(0.3, 4, site))[:, (day % YEAR_DAYS).astype(int) // 7]
    wave += terms * draw.sized(0.15, 1) * draw.chance(0.25, site)
    shift = draw.between(-4, 12).clip(0) * unit_ar1(draw.normal(draw.weeks), draw.sized(30, 60))
    wave = np.take_along_axis(wave, (day + daily(shift).astype(int)).clip(0, draw.days - 1), axis=1)
    wave *= 1 + 0.3 * daily(unit_ar1(draw.normal(draw.weeks), draw.sized(20, 60)))
    month = np.cos(2 * np.pi * 12 * day / YEAR_DAYS + draw.between(0, 7, site)) * draw.sized(0.3, 2)
    month *= draw.chance(0.15, site)
    yearly = wave * np.sqrt(volatility) * draw.sized(0.1, 1.1) * draw.chance(0.75)
    return np.asarray(yearly + month * volatility, np.float32)


def holidays(draw: Sampler, volatility: Array, festivals: Festivals) -> Array:
    """A factor on demand: a rush before each festival, a rise or a closure during it, and a lull after."""
    count, site = len(festivals.weight), draw.alike()

    def sway(usual: Array) -> Array:
        """(series, festivals): the SKU's usual response, and each festival's own."""
        return (festivals.weight * (usual + 0.5 * draw.normal(count, site=site))).astype(np.float32)

    def near(reach: float, side: int) -> Array:
        offsets = side * np.arange(-30, 31)
        kernel = np.exp(-np.abs(offsets) / reach) * (offsets > 0)
        spread = np.array([np.convolve(days, kernel)[30:-30] for days in festivals.days])
        return np.asarray(spread / (spread.max(axis=1, keepdims=True) + 1e-9) * (1 - festivals.days), np.float32)

    rush = sway(draw.between(-0.3, 1.3, site)) @ near(draw.random.uniform(1, 7), -1)
    during = sway(draw.between(-1.5, 1.2, site)) @ festivals.days
    lull = sway(draw.between(-0.9, 0.4, site)) @ near(draw.random.uniform(1, 7), 1)
    strength = volatility**0.4 * draw.sized(0.3, 1.8) * draw.chance(0.85) * daily(1 + 0.25 * draw.normal(draw.weeks))
    usually = festivals.weight + draw.random.normal(0, 0.2, count) > draw.between(-0.6, 1.2, 0.9)
    shut = draw.chance(0.45, 0.9) * festivals.closes * usually
    trading = 1 - draw.between(0.5, 2.5, 0.9).clip(max=1) * (shut.astype(np.float32) @ festivals.days).clip(max=1)
    factor: Array = np.exp((strength * (rush + during + lull)).clip(-3, 2.5)) * trading
    return factor


def availability(draw: Sampler, volatility: Array) -> Array:
    """A factor on demand: stock-outs, spells off the shelf, short seasons and the end of the line."""
    day = np.arange(draw.days)
    fickle = draw.chance((2.2 * volatility).clip(0.03, 0.65))

    def spells(life: Array, threshold: Array) -> Array:
        path = unit_ar1(unit_ar1(draw.normal(draw.days), life), draw.sized(1, 6))
        return ((path - threshold) / draw.sized(0.01, 1)).clip(0, 1)

    listed = np.where(fickle & draw.chance(0.65), spells(draw.sized(30, 400), draw.between(-1.1, 0.6)), 1)
    stocked = np.where(
        draw.chance((2 * volatility).clip(0.05, 0.4)), spells(draw.sized(2, 15), draw.between(-2.4, -1.2)), 1
    )
    late = daily(unit_ar1(draw.normal(draw.weeks), draw.sized(30, 60))) * draw.between(3, 20)
    height = np.cos(2 * np.pi * (day + late) / YEAR_DAYS + draw.between(0, 7)) - draw.between(-0.7, 0.8)
    in_season = np.where(fickle & draw.chance(0.3), (height / draw.sized(0.02, 0.8)).clip(0, 1), 1)
    end = draw.uniform(1) * draw.days * np.where(fickle, 2, 15)
    supply = listed * in_season * ((end - day) / draw.sized(1, 90)).clip(0, 1)
    stocked = stocked * daily(draw.uniform(draw.weeks) > draw.sized(0.003, 0.03) * draw.chance(0.08))  # lost weeks
    gap = draw.uniform(draw.days) < draw.sized(0.004, 0.15) * draw.chance((2.5 * volatility).clip(0.05, 0.5))
    stocked = np.where(gap, stocked * (draw.uniform(draw.days) - draw.between(0, 1)).clip(0), stocked)  # sold out
    # Scarce supply means smaller deliveries or fewer days on the shelf, and a trickle may outlast it.
    on_shelf = draw.uniform(draw.days) < supply + draw.sized(0.003, 0.1) * draw.chance(0.2)
    factor: Array = np.where(draw.chance(0.5), on_shelf * (0.3 + 0.7 * supply), supply) * stocked
    return factor.astype(np.float32)
