"""Follows an ordering rule through history, day by day, on a simulated shelf.

Each morning the rule sees its own stock and open orders, and all demand up to yesterday. Then the day's deliveries
come in, demand takes what expires first, and demand that finds nothing is lost.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.planning.lots import ON_HAND, Lots, Shelf
from coldcast.planning.outlook import Position, outlook
from coldcast.planning.policy import whole_cases
from coldcast.planning.projection import expected_course
from coldcast.planning.schedule import Schedule
from coldcast.planning.settings import Buying
from coldcast.planning.transfers import transfers

PAST_DAYS = 28  # that the textbook rule reads
OURS, RULE = "coldcast", "order-up-to rule"
_FIGURES = ("fill_rate", "demand", "lost", "waste", "stock", "lost_margin", "waste_value", "stock_value")
SCORES = pl.Schema({"method": pl.String, "items": pl.Int64} | dict.fromkeys(_FIGURES, pl.Float64))
_FACTORS = (-4.0, 28.0)  # the safety factors between which the rule's is sought
_HALVINGS = 9


class Inventory:
    """The lots of every series, and the sums of what became of them on the days that are scored."""

    def __init__(self, lots: Lots, count: int) -> None:
        self.lots, self._count = lots, count
        self.sums: dict[str, Array] = {name: np.zeros(count) for name in ("demand", "lost", "waste", "stock", "days")}

    def order(self, quantity: Array, arrival: Index, life: Array) -> None:
        new = Lots(row=np.arange(self._count), quantity=quantity, arrives=arrival, spoils=arrival + life)
        self.lots += new.where(quantity > 0)

    def live_a_day(self, demand: Array, scored: Mask) -> None:
        shelf = Shelf(self.lots, self._count)
        today = next(shelf.simulate(lambda _: demand.astype(np.float32)[:, None], 1, 1))
        left = today.left[..., 0].astype(float)
        slot, row = np.nonzero((left > 0) & ~today.spoiling)
        kept = Lots(
            row=row, quantity=left[slot, row], arrives=np.full(len(row), ON_HAND), spoils=shelf.spoils[slot, row]
        )
        lots = kept + self.lots.where(self.lots.arrives > 0)
        self.lots = replace(lots, arrives=np.maximum(lots.arrives - 1, ON_HAND), spoils=lots.spoils - 1)
        waste = (left * today.spoiling).sum(axis=0)
        found: list[Array] = [demand, today.unmet[:, 0], waste, kept.total(self._count), np.ones(self._count)]
        for name, each in zip(self.sums, found, strict=True):
            self.sums[name] += each * scored

    @property
    def fill_rate(self) -> float:
        return float(1 - self.sums["lost"].sum() / self.sums["demand"].sum())


@dataclass(frozen=True)
class _Day:
    schedule: Schedule
    ordering: Mask  # (series,), like those below
    demand: Array
    scored: Mask


class Trial:
    """Call `order` each morning and `sell` each night. Both rules start from deliveries of the forecast demand."""

    def __init__(self, first: Position, past: Array, buying: Buying) -> None:
        """`past` is the demand of the PAST_DAYS before the first morning, (series, days)."""
        self._items, self._life, self._buying = first.items, first.life, buying
        self._past, self._days = np.nan_to_num(past), list[_Day]()
        self.followed = first.timely & (first.items["case_size"].to_numpy() > 0)
        self._first_arrival = first.cycle.arrival
        mean = first.demand.mean
        row, day = np.nonzero(self.followed[:, None] & (np.arange(mean.shape[1]) < self._first_arrival[:, None]))
        self._start = Lots(row=row, quantity=mean[row, day], arrives=day, spoils=day + first.life[row])
        self._ours = Inventory(self._start, len(mean))

    def order(self, position: Position) -> None:
        ours, count = self._ours, len(self._life)
        self._schedule = position.schedule
        self._ordering = self.followed & position.timely & (len(self._days) % self._buying.order_every_days == 0)
        held = np.where(self.followed, ours.lots.where(ours.lots.arrives == ON_HAND).total(count), np.nan)
        items = position.items.with_columns(pl.Series("on_hand", held, nan_to_null=True), out_of_date=0.0)
        position = replace(position, items=items, lots=ours.lots, pipeline_known=self.followed)
        if self._buying.transfer_days is not None:
            position, _ = transfers(position, self._buying.transfer_days)
            ours.lots = position.lots
        if self._ordering.any():
            buy = outlook(position)["buy"].fill_null(0).to_numpy()
            ours.order(buy * self._ordering, self._schedule.arrival, self._life)

    def sell(self, demand: Array) -> None:
        scored = self.followed & (len(self._days) >= self._first_arrival)
        self._days.append(_Day(self._schedule, self._ordering, np.nan_to_num(demand), scored))
        self._ours.live_a_day(self._days[-1].demand, scored)

    def scores(self) -> pl.DataFrame:
        """Ours, and the rule's at the same fill rate: between the two nearest safety factors, chosen in hindsight."""
        if not self._ours.sums["demand"].sum():
            return SCORES.to_frame()
        (low, high), fill_rate = _FACTORS, self._ours.fill_rate
        below, above = self._rule(low), self._rule(high)
        for _ in range(_HALVINGS):
            if (tried := self._rule(middle := (low + high) / 2)).fill_rate < fill_rate:
                low, below = middle, tried
            else:
                high, above = middle, tried
        share = float(np.interp(fill_rate, [below.fill_rate, above.fill_rate], [0, 1]))
        rule = {name: (1 - share) * below.sums[name] + share * above.sums[name] for name in below.sums}
        return pl.DataFrame([self._score(OURS, self._ours.sums), self._score(RULE, rule)], SCORES).fill_nan(None)

    def _rule(self, safety_factor: float) -> Inventory:
        """Order up to n * mean + z * deviation * sqrt(n) of the PAST_DAYS, with n days until the delivery after.

        What would expire meanwhile at mean demand is added: the EWA policy (estimated withdrawal and ageing).
        """
        inventory, past = Inventory(self._start, len(self._life)), self._past
        case_size, minimum = (
            self._items[name].fill_null(1 if name == "case_size" else 0).to_numpy()
            for name in ("case_size", "min_quantity")
        )
        for day in self._days:
            days = np.minimum(day.schedule.following, day.schedule.arrival + self._life)
            level = days * past.mean(axis=1) + safety_factor * past.std(axis=1) * np.sqrt(days)
            days = (days * day.ordering).astype(int)
            waste = expected_course(inventory.lots, past.mean(axis=1, keepdims=True).repeat(days.max(), axis=1))[
                "waste"
            ]
            level += waste.sum(axis=1, where=np.arange(1, days.max() + 1) < days[:, None])
            cases = whole_cases(level - inventory.lots.total(len(days)), case_size=case_size, minimum=minimum)
            inventory.order(cases * case_size * (days > day.schedule.arrival), day.schedule.arrival, self._life)
            inventory.live_a_day(day.demand, day.scored)
            past = np.column_stack([past[:, 1:], day.demand])
        return inventory

    def _score(self, method: str, sums: dict[str, Array]) -> dict[str, object]:
        """Money is unknown if any item that is followed lacks its cost or price."""
        cost, price = (self._items[name].to_numpy()[self.followed] for name in ("unit_cost", "unit_price"))
        demand, lost, waste, stock, days = (each[self.followed] for each in sums.values())
        stock = stock / np.maximum(days, 1)
        quantities = {"demand": demand.sum(), "lost": lost.sum(), "waste": waste.sum(), "stock": stock.sum()}
        money = {"lost_margin": lost @ (price - cost), "waste_value": waste @ cost, "stock_value": stock @ cost}
        figures = {name: round(float(each), 2) for name, each in (quantities | money).items()}
        return {
            "method": method,
            "items": len(cost),
            "fill_rate": round(float(1 - lost.sum() / demand.sum()), 4),
            **figures,
        }
