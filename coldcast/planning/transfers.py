"""Moves stock that would spoil to a warehouse that will sell it in time.

A unit moves while P(sold there) - P(sold here) is at least _GAIN. There it counts as sold only on demand that nothing
in stock or on order meets, so a transfer never makes other stock spoil.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.planning.lots import ON_HAND, Lots, Shelf
from coldcast.planning.outlook import Position
from coldcast.planning.paths import PATHS
from coldcast.planning.projection import EXPIRY_DAYS, TRACE, expected_course

_GAIN = 0.3  # pays for the handling, and keeps stock from going back and forth
_MOVES = pl.Schema(
    {"donor": pl.Int64, "receiver": pl.Int64, "spoils": pl.Int64, "quantity": pl.Float64, "saved": pl.Float64}
)


def transfers(position: Position, days: int) -> tuple[Position, pl.DataFrame]:
    """The position once they are under way, and for each its `sku`, `from`, `to`, `quantity` and so on."""
    items, lots, count = position.items, position.lots, position.items.height
    wasteful = expected_course(lots, position.demand.mean[:, :EXPIRY_DAYS])["waste"][:, days:].sum(axis=1) > 0
    candidates = items.select("sku", row=pl.int_range(pl.len()), wasteful=wasteful).filter(
        items["on_hand"].is_not_null() & pl.Series(position.pipeline_known)
    )
    groups = candidates.group_by("sku", maintain_order=True).agg("row", pl.col("wasteful").any())
    shared = groups.filter("wasteful", pl.col("row").list.len() > 1)["row"]
    moves = pl.DataFrame(
        [move for rows in shared for move in _moves(position, rows.to_numpy(), days)], _MOVES, orient="row"
    )

    donor, receiver, spoils, quantity, _ = (each.to_numpy() for each in moves)
    leaving = Lots(row=donor, quantity=-quantity, arrives=np.full(len(donor), ON_HAND), spoils=spoils.astype(float))
    coming = replace(leaving, row=receiver, quantity=quantity, arrives=np.full(len(donor), days))
    table = (
        moves.group_by("donor", "receiver", maintain_order=True)
        .agg(pl.col("quantity").sum().round(6), waste_saved=pl.col("saved").sum().round(4))
        .select(
            pl.lit(items["sku"]).gather("donor"),
            pl.lit(items["warehouse"]).gather("donor").alias("from"),
            pl.lit(items["warehouse"]).gather("receiver").alias("to"),
            "quantity",
            pl.repeat(position.today + days, pl.len(), dtype=pl.Int32).cast(pl.Date).alias("arrives"),
            "waste_saved",
        )
    )
    moved = items.with_columns(
        transfer_in=coming.total(count).round(6), transfer_out=0.0 - leaving.total(count).round(6)
    )
    return replace(position, items=moved, lots=lots + leaving + coming), table


def _moves(position: Position, rows: Index, days: int) -> Iterator[tuple[int, int, int, float, float]]:
    """Among the warehouses of one SKU, the lots that expire first go first, each to where it saves most."""
    shelf = Shelf(position.lots.of(rows, position.items.height), len(rows))
    movable = (shelf.on_hand > 0) & (shelf.spoils > days) & (shelf.spoils <= EXPIRY_DAYS)
    span = int(shelf.spoils.max(initial=0, where=movable))
    waste, unmet = np.zeros((2, span, len(rows), PATHS), np.float32)
    for day, today in enumerate(shelf.simulate(lambda day: position.demand.paths(rows, day), span, PATHS)):
        waste[day], unmet[day] = (today.left * today.spoiling[..., None]).sum(axis=0), today.unmet
    case_size, names = position.items["case_size"].to_numpy()[rows], position.items["warehouse"].gather(rows)
    by_name = names.arg_sort().to_numpy()  # ties must not depend on the order in which series came
    lots = sorted(
        (int(shelf.spoils[at]), names[int(at[1])], int(at[1]), shelf.on_hand[at])
        for at in zip(*np.nonzero(movable), strict=True)
    )
    for spoils, _, donor, held in lots:
        wasted = np.minimum(waste[spoils - 1, donor], held)
        for _ in rows[1:]:
            sellable = unmet[days:spoils].sum(axis=0) * (np.arange(len(rows)) != donor)[:, None]
            amounts = _amounts(wasted, sellable, case_size[donor])
            saved = (np.minimum(sellable, amounts[:, None]) + np.minimum(wasted, amounts[:, None])).mean(
                axis=1
            ) - amounts
            best = by_name[saved[by_name].argmax()]
            if not saved[best] > 0:
                break
            yield int(rows[donor]), int(rows[best]), spoils, float(amounts[best]), float(saved[best])
            wasted = (wasted - amounts[best]).clip(0)
            unmet[days:spoils, best] = np.diff(
                (unmet[days:spoils, best].cumsum(axis=0) - amounts[best]).clip(0), axis=0, prepend=0
            )


def _amounts(wasted: Array, sellable: Array, case_size: float) -> Array:
    """(rows,); in whole cases, the most q with P(wasted >= q) + P(sellable >= q) >= 1 + _GAIN."""
    top = int((1 - _GAIN) * PATHS)
    most = np.minimum(np.sort(wasted)[: top + 1], np.sort(sellable, axis=1)[:, top::-1]).max(axis=1).astype(float)
    step = 1 if np.isnan(case_size) else case_size
    amounts: Array = np.floor(most / step + TRACE) * step
    return amounts
