"""The outlook table: a row for each warehouse and SKU, which says what it could not work out and why."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.planning.days import DAYS, Days
from coldcast.planning.policy import order
from coldcast.planning.projection import InventoryState, project
from coldcast.planning.ratio import ratio
from coldcast.planning.settings import Buying

SHOWN_DAYS = [f"day{number}" for number in range(1, 15)]
TERMS = {"lead_time_days": "lead time", "shelf_life_days": "shelf life", "case_size": "case size"}


@dataclass(frozen=True, kw_only=True)
class Lots:
    """Recent deliveries, by row and then newest first. Arrays are (lots,), and days count from today."""

    row: Index
    quantity: Array
    received: Index
    last_day: Array  # on which it can be sold; NaN where the receipt did not say


def outlook(items: pl.DataFrame, lots: Lots, days: Days, day_left: Array, buying: Buying) -> pl.DataFrame:
    """`items` has `on_hand` and TERMS, null where unknown. `day_left` is the share of today's traffic yet to come."""
    items = items.with_columns(pl.col(name).fill_null(pl.lit(getattr(buying, name), pl.Float64)) for name in TERMS)
    on_hand, lead, life, case = (items[name].to_numpy() for name in ("on_hand", *TERMS))
    on_hand, life = np.maximum(on_hand, 0), np.maximum(np.floor(life), 1)
    left = np.where(np.arange(DAYS) == 0, day_left[:, None], 1)
    ahead = Days(
        mean=days.mean * left, level_variance=days.level_variance * left**2, noise_variance=days.noise_variance * left
    )
    stocked = ~np.isnan(on_hand)
    arrival = np.ceil(np.nan_to_num(lead)).clip(0, DAYS).astype(int) * stocked
    keeps = np.fmin(life, DAYS).astype(int) * stocked
    stock = InventoryState(
        on_hand=np.nan_to_num(on_hand),
        expiring=_expiring(np.nan_to_num(on_hand), lots, life),
        arrival=arrival,
        next_arrival=arrival + np.minimum(buying.order_every_days, keeps),
        spoils=arrival + keeps,
    )
    projection = project(stock, ahead)
    buy, held_back = order(projection, np.where(case > 0, case, 1), buying.service_level)
    too_far = stock.next_arrival > DAYS
    timely = stocked & (lead <= DAYS)
    dated = ~np.isnan(life) | (np.bincount(lots.row, ~np.isnan(lots.last_day), len(life)) > 0)
    buyable = timely & ~np.isnan(life) & (case > 0) & ~too_far
    columns = {
        "days_of_cover": _cover(on_hand, ahead.mean, day_left),
        "run_out_chance": np.where(timely, projection.run_out_chance, np.nan),
        "shortfall": np.where(timely, projection.shortfall, np.nan),
        "expiring": np.where(stocked & dated, projection.expiring, np.nan),
        "buy": np.where(buyable, buy, np.nan),
    }
    figures = pl.DataFrame({name: each.astype(float).round(4) for name, each in columns.items()}, nan_to_null=True)
    ageless = (on_hand > 0) & ~np.isnan(life) & (np.bincount(lots.row, minlength=len(life)) == 0)
    notes = [
        pl.when(pl.col("on_hand").is_null()).then(pl.lit("no recent stock reading")),
        *(pl.when(pl.col(name).is_null()).then(pl.lit(f"no {label}")) for name, label in TERMS.items()),
        pl.when(pl.Series(too_far)).then(pl.lit(f"the lead time reaches past the {DAYS} days forecast")),
        pl.when(pl.Series(buyable & held_back)).then(pl.lit("one more case would risk too much waste")),
        pl.when(pl.Series(ageless)).then(pl.lit("no receipts, so the stock is taken to be fresh")),
    ]
    return items.with_columns(
        *figures,
        service_level=pl.lit(buying.service_level),
        note=pl.concat_str(notes, separator="; ", ignore_nulls=True).replace("", None),
    ).hstack(pl.DataFrame(days.mean[:, : len(SHOWN_DAYS)].round(4), SHOWN_DAYS, orient="row"))


def _expiring(on_hand: Array, lots: Lots, life: Array) -> Array:
    """What is on hand is what came last. Stock that no delivery explains counts as new."""
    total = np.bincount(lots.row, lots.quantity, len(on_hand))
    newer = lots.quantity.cumsum() - lots.quantity - (total.cumsum() - total)[lots.row]
    held = np.clip(on_hand[lots.row] - newer, 0, lots.quantity)
    spoils = np.where(np.isnan(lots.last_day), lots.received + life[lots.row], lots.last_day + 1)
    by_day = np.zeros((len(on_hand), DAYS + 2))  # the last column is for what outlasts the plan
    for row, day, quantity in ((lots.row, spoils, held), (np.arange(len(life)), life, np.maximum(on_hand - total, 0))):
        np.add.at(by_day, (row, np.fmin(day, DAYS + 1).clip(0).astype(int)), quantity)
    return by_day[:, :-1].cumsum(axis=1)


def _cover(on_hand: Array, mean: Array, day_left: Array) -> Array:
    """Days until mean demand has used up the stock, at the mean pace beyond the forecast. NaN if it never would."""
    before = mean.cumsum(axis=1) - mean
    used = np.where(mean > 0, ratio(on_hand[:, None] - before, mean).clip(0, 1), on_hand[:, None] > before)
    used[:, 0] *= day_left
    pace = mean.mean(axis=1)
    days = used.sum(axis=1) + ratio(np.maximum(on_hand - mean.sum(axis=1), 0), pace)
    return np.where((pace > 1e-4) | (on_hand == 0), days, np.nan)
