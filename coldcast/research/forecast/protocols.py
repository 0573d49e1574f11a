"""One series, prepared as the BO-BiLSTM paper prepares it, and as a real forecast would have to."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter, savgol_filter

from coldcast.domain.arrays import Array
from coldcast.domain.errors import ColdcastError
from coldcast.domain.events import Events, Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.settings import Site
from coldcast.domain.watermark import Watermark
from coldcast.engine.engine import Engine
from coldcast.models.history import History
from coldcast.models.smoothing import ORDER, SMOOTHING_WEEKS, smooth

MIN_WEEKS = 20


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Every week but the series' first, which only gives a lag. The first four fifths are for training."""

    name: str
    inputs: Array  # (weeks, inputs)
    target: Array  # (weeks,)
    raw: Array  # (weeks,)
    leaky: bool

    @property
    def training(self) -> int:
        return len(self.target) * 4 // 5

    def scaled(self, weeks: int) -> tuple[Array, Array]:
        """Inputs and target on a scale of 0 to 1, for a network that will learn from the first `weeks`."""
        (low, width), (least, span) = self._range(self.inputs, weeks), self._range(self.target, weeks)
        return (self.inputs - low) / width, (self.target - least) / span

    def unscaled(self, forecast: Array, weeks: int) -> Array:
        least, span = self._range(self.target, weeks)
        return forecast * span + least

    def _range(self, values: Array, weeks: int) -> tuple[Array, Array]:
        known = values if self.leaky else values[:weeks]
        width = np.ptp(known, axis=0)
        return known.min(axis=0), np.where(width > 0, width, 1)


def one_series(
    events: Events, site: Site, *, weekly: bool, warehouse: str | None, sku: str | None
) -> tuple[str, History]:
    """The name and history of the best seller among the series that match."""
    wanted = [pl.col(name) == value for name, value in zip(KEY, (warehouse, sku), strict=True) if value is not None]
    orders = events[Kind.ORDERS].filter(pl.lit(True), *wanted)
    if orders.is_empty():
        raise ColdcastError("No order has that --warehouse and --sku." if wanted else "There are no orders to study.")
    key = orders.group_by(KEY).agg(pl.col("quantity").sum()).sort("quantity", *KEY).select(KEY).tail(1)
    engine = Engine(site)
    engine.apply(Kind.PROMOTIONS, events[Kind.PROMOTIONS])
    engine.apply(Kind.ORDERS, orders.join(key, on=KEY, how="semi"))
    deque(engine.advance(Watermark.at_end(events, site.zone, weekly=weekly)), 0)
    name, history = f"{key['sku'].item()} at {key['warehouse'].item()}", engine.view().history()
    if not history or np.isfinite(history.demand).sum() < MIN_WEEKS:
        raise ColdcastError(f"The study needs {MIN_WEEKS} complete weeks, and {name} has fewer.")
    return name, history


def protocols(history: History) -> list[Protocol]:
    weeks = np.flatnonzero(~np.isnan(history.demand[0]))
    raw, lines = history.demand[0, weeks].astype(float), history.price_types[0, weeks]
    marks = history.calendar[weeks].sum(axis=1)
    dates = np.column_stack([weeks, marks[:, 0] + marks[:, 2], marks[:, 1]])[1:]
    centred, causal = savgol_filter(raw, SMOOTHING_WEEKS, ORDER), smooth(raw[None])[0]
    leaky = np.column_stack([dates, lines[1:], centred[:-1]])
    known = np.column_stack([dates, lines[:-1], causal[:-1], raw[:-1], history.promotion[0, weeks[1:]]])
    return [
        Protocol(name="paper (leaky)", inputs=leaky, target=centred[1:], raw=raw[1:], leaky=True),
        Protocol(name="causal", inputs=known, target=raw[1:], raw=raw[1:], leaky=False),
    ]


def smoothers(raw: Array) -> dict[str, Array]:
    """The four of the paper's Figure 5, and coldcast's own."""
    weeks = np.arange(len(raw))
    # A straight line through each week's neighbours, with tricube weights. polyfit squares its weights.
    nearness = (1 - (np.abs(weeks[:, None] - weeks) / (SMOOTHING_WEEKS - 1)).clip(max=1) ** 3) ** 1.5
    return {
        "moving average": np.convolve(raw, np.ones(SMOOTHING_WEEKS))[weeks] / np.minimum(weeks + 1, SMOOTHING_WEEKS),
        "exponential smoothing": lfilter([0.3], [1, -0.7], raw - raw[0]) + raw[0],
        "LOWESS (looks ahead)": np.array([np.polyfit(weeks - week, raw, 1, w=nearness[week])[1] for week in weeks]),
        "Savitzky-Golay (looks ahead)": savgol_filter(raw, SMOOTHING_WEEKS, ORDER),
        "Savitzky-Golay, causal": smooth(raw[None])[0],
    }
