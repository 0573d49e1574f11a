"""Simulated hourly stock of many kinds, on which the imputer's network is pretrained.

Each SKU is kept in one of four ways at all its sites. A *store* sells down and is refilled, by a reorder rule or on a
timetable. A *pool* of crates has a limited capacity, and fills and drains at different times of day. A *dock* holds
goods that each stay a few hours. A *reserve* is too large to run out, and only drifts. Rhythms, volumes, feeds and
sensor faults are drawn afresh for every SKU.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from coldcast.domain.arrays import Array, Index, Mask

_STORE, _POOL, _DOCK = range(3)


@dataclass(frozen=True, kw_only=True)
class SimulatedStock:
    """Hour 0 is Monday 00:00."""

    sku: Index  # (series,)
    coordinates: Array  # (series, 2)
    level: Array  # (hours, series); what a working sensor reads
    ordered: Array  # (hours, series); as far as the feeds report them
    received: Array
    dropped: Mask  # (hours, series)


def simulate_stock(rng: Generator, *, skus: int, hours: int) -> SimulatedStock:
    sites = rng.choice([1, 2, 3, 4, 6, 10, 24], skus, p=[0.1, 0.08, 0.1, 0.5, 0.12, 0.07, 0.03])
    sku = np.repeat(np.arange(skus), sites)
    draw = _Sampler(rng, sku, hours)
    kind = rng.choice(3, skus, p=[0.31, 0.43, 0.26])[sku]
    level, taken, added = _run(draw, kind)
    # Some docks report the room that is left, not what they hold.
    room = (kind == _DOCK) & draw.chance(0.5)
    level, taken, added = (
        np.where(room, *pair) for pair in ((level.max(0) - level, level), (added, taken), (taken, added))
    )
    level, taken, added = np.where(draw.chance(0.14), _reserve(draw), (level, taken, added))
    level += (draw.chance(0.25) * draw.between(0.2, 100) * level.std(0)).round()  # stock that is never touched
    ordered, received = _feeds(draw, kind, taken, added)
    return SimulatedStock(
        sku=sku,
        coordinates=rng.normal(0, 0.1, (len(sku), 2)),
        level=_sensed(draw, level),
        ordered=ordered,
        received=received,
        dropped=_drops(draw),
    )


@dataclass(frozen=True)
class _Sampler:
    """Random values by series, (series,) or (hours, series), that the sites of a SKU partly share."""

    rng: Generator
    sku: Index
    hours: int

    def chance(self, share: float) -> Mask:
        return np.asarray(self.rng.random(self.sku[-1] + 1)[self.sku] < share)

    def between(self, low: float, high: float, spread: float = 0.0) -> Array:
        """Log-uniform by SKU, and log-normal around that by site."""
        shared = self.rng.uniform(np.log(low), np.log(high), self.sku[-1] + 1)[self.sku]
        return np.asarray(np.exp(shared + spread * self.rng.normal(size=len(self.sku))))

    def sometimes(self, rate: Array | float) -> Mask:
        return self.rng.random((self.hours, len(self.sku))) < rate

    def ar1(self, memory_hours: float, shared: Array) -> Array:
        """x_t = exp(-1 / memory_hours) x_(t-1) + e_t, of unit variance, of which `shared` is common to a SKU."""
        own, common = self.rng.normal(size=(2, self.hours, len(self.sku)))
        noise = np.sqrt(1 - shared) * own + np.sqrt(shared) * common[:, self.sku]
        keep = np.exp(-1 / memory_hours)
        return np.asarray(lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise, axis=0))

    def seasonality(self, weekday: Index) -> Array:
        """A rate with a mean near 1: a few daily peaks, whose heights differ by site and by day of the week."""
        rng, series, peaks = self.rng, len(self.sku), 4
        hour = np.arange(24)[:, None, None]
        centre = rng.normal(14, 4.5, (peaks, series))[:, self.sku] + rng.normal(0, 0.6, (peaks, series))
        width = np.exp(rng.uniform(np.log(0.7), np.log(4), (peaks, series)))[:, self.sku]
        shape = np.exp((np.cos((hour - centre) * np.pi / 12) - 1) / (width * np.pi / 12) ** 2) / np.sqrt(width)

        def vary(*axes: int) -> Array:
            return np.asarray(rng.normal(size=(*axes, series))[..., self.sku] + 0.6 * rng.normal(size=(*axes, series)))

        height = self.between(0.3, 1.5) * rng.normal(size=(peaks, series)) + self.between(0.03, 0.3) * vary(7, peaks)
        height[5:] += self.between(0.15, 1.5) * (vary(peaks) + 0.6 * vary(2, peaks) - 0.7 * self.chance(0.7))
        week = np.einsum("dps,hps->dhs", np.exp(height), shape)
        week = week / week.mean((0, 1)) + self.between(0.01, 0.4)
        return np.asarray((week / week.mean((0, 1)))[weekday, np.arange(self.hours)[:, None] % 24, np.arange(series)])


def _rates(draw: _Sampler, kind: Index) -> tuple[Array, Array]:
    """Relative rates of goods out and goods in."""
    day = np.arange(draw.hours) // 24
    holiday = draw.sometimes(0.04 * draw.chance(0.6))[day][:, np.searchsorted(draw.sku, draw.sku)]
    weekday = np.where(holiday, 6, day[:, None] % 7)
    shared = draw.between(0.15, 0.95)
    busy = sum(
        draw.between(0.03, most) * draw.ar1(hours, shared) for hours, most in ((4, 0.35), (20, 0.35), (200, 0.3))
    )
    rates = []
    for _ in range(2):
        surges = np.maximum(draw.ar1(3, shared) - 2, 0) * draw.between(0.1, 3)
        jitter = draw.between(0.04, 0.5) * draw.ar1(1.5, shared) * np.where(kind == _DOCK, 0.5, 1)
        rates.append(draw.seasonality(weekday) * np.exp(busy + jitter + np.minimum(surges, 2)))
    # Many pools see traffic both ways at much the same hours.
    alike = draw.rng.random(len(kind)) * (kind == _POOL)
    return rates[0], (1 - alike) * rates[1] + alike * rates[0]


def _run(draw: _Sampler, kind: Index) -> tuple[Array, Array, Array]:
    """The level, and the goods out and in that a complete feed would report. Transfers and waste are in neither."""
    rng, series = draw.rng, len(kind)
    store, pool, dock = (kind == each for each in range(3))
    out_rate, in_rate = _rates(draw, kind)
    volume = np.choose(kind, [draw.between(0.02, 40, 0.5), draw.between(0.5, 12, 0.6), draw.between(4, 150, 0.7)])
    lot = np.where(store, draw.between(1, 8), 1).round()
    wanted = rng.poisson(volume * out_rate * ~dock) * lot
    offered = rng.poisson(volume * in_rate * ~store * np.where(pool, draw.between(0.9, 1.1, 0.15), 1))
    stay = draw.between(1.5, 8, 0.3)
    leaving = dock * -np.expm1(-(out_rate ** draw.between(0.3, 1)) / stay)
    full = np.choose(
        kind,
        [
            lot * (volume * draw.between(20, 250, 0.2) + 3),
            np.sqrt(volume) * draw.between(6, 30, 0.3) + 4,
            volume * stay * draw.between(1.5, 8, 0.4),
        ],
    ).round()

    clock = np.arange(draw.hours)[:, None]
    opens = draw.between(3, 14, 0.1).round() % 24
    is_open = (clock - opens) % 24 < draw.between(1, 24)
    timetabled = store & draw.chance(0.5)
    every = 24 * np.minimum(draw.between(0.7, 7).round(), np.ceil(full / (lot * volume * 30)))
    due = (clock - opens - rng.poisson(draw.between(0.02, 3), (draw.hours, series))[clock[:, 0] // 24]) % every == 0
    calls = np.where(timetabled, due & draw.sometimes(0.92), is_open & draw.sometimes(draw.between(0.08, 0.9)))
    reorder_at = full * np.where(timetabled, 0.9, draw.between(0.1, 0.5))
    refill = np.exp(draw.between(0.02, 0.3) * rng.normal(size=(draw.hours, series)))
    by_batch = ~timetabled & draw.chance(0.5)
    spoils = store * draw.chance(0.7) * np.where(draw.chance(0.5), clock % 24 == (opens - 3) % 24, draw.sometimes(0.04))
    spoils = spoils * draw.sometimes(draw.between(0.1, 1)) * np.minimum(draw.between(0.005, 0.2) * refill**3, 1)
    evened = pool & is_open & draw.sometimes(draw.between(0.005, 0.3))

    # Others trade a few units at a time with their neighbours, sending when full and fetching when empty.
    trickle = pool * draw.chance(0.5) * np.minimum(draw.between(0.005, 0.1) * np.array([in_rate, out_rate]), 0.5)

    level, taken, added = np.zeros((3, draw.hours, series))
    held = (full * rng.random(series) * ~dock).round()
    for hour in range(draw.hours):
        delivery = np.where(by_batch, full - reorder_at, np.maximum(full - held, 0)) * refill[hour]
        added[hour] = offered[hour] + (store * calls[hour] * (held < reorder_at) * delivery).round()
        taken[hour] = np.minimum(wanted[hour] + rng.binomial(held.astype(int), leaving[hour]), held + added[hour])
        added[hour] -= ~store * np.maximum(held + added[hour] - taken[hour] - full, 0)
        held = held + added[hour] - taken[hour]
        uneven = evened[hour] * (np.abs(held / full - 0.5) > 0.25) * np.minimum(refill[hour] * rng.random(series), 1)
        sent, fetched = rng.binomial(np.array([held, np.maximum(full - held, 0)], int), trickle[:, hour])
        held = held * (1 - spoils[hour]) + uneven * (full / 2 - held) + fetched - sent
        level[hour] = held = np.clip(held, 0, np.where(store, np.inf, full)).round()
    return level, taken, added


def _reserve(draw: _Sampler) -> Array:
    """As `_run`. Sites may share nearly all their moves, with either sign, or none; some move like clockwork."""
    series = len(draw.sku)
    shared = draw.chance(0.65) * (1 - draw.between(0.02, 0.8))
    side = np.where(draw.chance(0.5), draw.rng.choice([-1, 1], series), 1)
    shocks = side * np.where(draw.chance(0.7), draw.ar1(0.1, shared), draw.ar1(1.5, shared))
    shocks *= np.where(draw.chance(0.2), draw.sometimes(draw.between(0.01, 0.3)), 1) * draw.chance(0.92)
    trend = draw.chance(0.45) * draw.between(0.1, 10) * np.where(draw.chance(0.75), -1, 1)
    pace = np.where(draw.chance(0.5), draw.seasonality(np.arange(draw.hours)[:, None] // 24 % 7), 1)
    net = (draw.between(1, 50, 0.4) * (trend * pace + shocks * np.sqrt(pace))).round()
    level = net.cumsum(0)
    return np.array([level - level.min(0), np.maximum(-net, 0), np.maximum(net, 0)])


def _feeds(draw: _Sampler, kind: Index, taken: Array, added: Array) -> tuple[Array, Array]:
    """Feeds are often absent, and may be incomplete, an hour late or about other goods."""
    has_orders = np.where(kind == _STORE, draw.chance(0.7), draw.chance(0.5))
    feeds = []
    for flow, present in ((taken, has_orders), (added, has_orders & draw.chance(0.7))):
        flow = draw.rng.binomial(flow.astype(int), np.where(draw.chance(0.12), draw.between(0.3, 1), 1)).astype(float)
        flow *= ~draw.sometimes(draw.chance(0.15) * draw.between(0.02, 0.3))
        flow = np.where(draw.chance(0.05), np.roll(flow, 1, axis=0), flow)
        feeds.append(present * np.where(draw.chance(0.03), np.roll(flow, 200, axis=0), flow))
    return np.asarray(feeds[0], float), np.asarray(feeds[1], float)


def _sensed(draw: _Sampler, level: Array) -> Array:
    """Some sensors are noisy, and some stick at one value for hours."""
    noise = draw.chance(0.12) * draw.between(0.005, 0.1) * level.std(0) * draw.rng.normal(size=level.shape)
    stuck = draw.chance(0.2) & (draw.ar1(12, draw.between(0.1, 0.9)) > draw.between(1.6, 2.6))
    hour = np.maximum.accumulate(np.arange(draw.hours)[:, None] * ~stuck)
    return np.take_along_axis(np.maximum(level + noise, 0).round(), hour, axis=0)


def _drops(draw: _Sampler) -> Mask:
    """Single readings lost at random, and outages, which may silence all of a SKU's sites at once."""
    hour = np.arange(draw.hours)[:, None]
    mean_hours = np.where(draw.chance(0.12), draw.between(25, 120), draw.between(6, 20))
    starts = draw.sometimes(draw.chance(0.7) * draw.between(0.15, 0.6) / mean_hours)
    ends = np.maximum.accumulate(starts * (hour + mean_hours * draw.rng.uniform(0.3, 1.7, starts.shape)))
    silent = hour < ends
    silent = np.where(draw.chance(0.1), silent[:, np.searchsorted(draw.sku, draw.sku)], silent)
    return silent | draw.sometimes(np.where(starts.any(0), draw.between(0.005, 0.2), draw.between(0.1, 0.5)))
