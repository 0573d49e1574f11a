"""Moves stock that would spoil to a warehouse that will sell it in time.

A unit moves while P(sold there) - P(sold here) is at least _GAIN. There it may be sold ahead of fresher lots, but only
as far as those still sell. So for a lot that spoils on day s, a warehouse can take

    min over its expiry days e >= s of (demand before e that its lots which spoil by e leave unmet)
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from coldcast.domain.arrays import Array, Index
from coldcast.planning.lots import ON_HAND, Lots, Shelf
from coldcast.planning.outlook import Position
from coldcast.planning.paths import PATHS
from coldcast.planning.projection import EXPIRY_DAYS, TRACE, expected_course

_GAIN = 0.3  # pays for the handling, and keeps stock from going back and forth
_SLOW = 0.5  # of mean demand. What sells even then is not worth a look
_MOVES = pl.Schema(
    {"donor": pl.Int64, "receiver": pl.Int64, "spoils": pl.Int64, "quantity": pl.Float64, "saved": pl.Float64}
)


def transfers(position: Position, days: int) -> tuple[Position, pl.DataFrame]:
    """The position once they are under way, and for each its `sku`, `from`, `to`, `quantity` and so on."""
    items, lots, count = position.items, position.lots, position.items.height
    wasteful = expected_course(lots, _SLOW * position.demand.mean[:, :EXPIRY_DAYS])["waste"][:, days:].sum(axis=1) > 0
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
    lots = position.lots.of(rows, position.items.height)
    expiries = np.unique(lots.spoils[(lots.spoils > days) & (lots.spoils <= EXPIRY_DAYS)]).astype(int)
    waste, slack = _waste_and_slack(position, lots, rows, expiries, days)
    case_size, names = position.items["case_size"].to_numpy()[rows], position.items["warehouse"].gather(rows)
    by_name = names.arg_sort().to_numpy()  # ties must not depend on the order in which series came
    for (at, spoils), donor in product(enumerate(expiries.tolist()), by_name):
        held = lots.quantity[(lots.row == donor) & (lots.arrives == ON_HAND) & (lots.spoils == spoils)].sum()
        wasted = np.minimum(waste[at, donor], held)
        while (_amounts(wasted, np.full((1, PATHS), np.inf), case_size[donor]) > 0).any():
            sellable = slack[at:].min(axis=0) * (np.arange(len(rows)) != donor)[:, None]
            amounts = _amounts(wasted, sellable, case_size[donor])
            saved = (np.minimum(sellable, amounts[:, None]) + np.minimum(wasted, amounts[:, None])).mean(
                axis=1
            ) - amounts
            best = by_name[saved[by_name].argmax()]
            if not saved[best] > 0:
                break
            yield int(rows[donor]), int(rows[best]), spoils, float(amounts[best]), float(saved[best])
            wasted, slack[at:, best] = (wasted - amounts[best]).clip(0), (slack[at:, best] - amounts[best]).clip(0)


def _waste_and_slack(position: Position, lots: Lots, rows: Index, expiries: Index, days: int) -> tuple[Array, Array]:
    """(expiries, rows, PATHS); what is thrown out at each, and the demand from `days` until then that is left unmet.

    One simulation has a copy of the rows for each expiry, with only the lots that spoil by then.
    """
    copy, lot = np.nonzero(lots.spoils <= expiries[:, None])
    shelf = Shelf(replace(lots.where(lot), row=copy * len(rows) + lots.row[lot]), len(expiries) * len(rows))
    waste, slack = np.zeros((2, len(expiries) * len(rows), PATHS), np.float32)
    ends = expiries.repeat(len(rows))[:, None]
    courses = shelf.simulate(
        lambda day: np.tile(position.demand.paths(rows, day), (len(expiries), 1)), expiries.max(initial=0), PATHS
    )
    for day, today in enumerate(courses):
        slack += today.unmet * ((days <= day) & (day < ends))
        last = ends[:, 0] == day + 1
        waste[last] = (today.left[:, last] * today.spoiling[:, last, None]).sum(axis=0)
    return waste.reshape(-1, len(rows), PATHS), slack.reshape(-1, len(rows), PATHS)


def _amounts(wasted: Array, sellable: Array, case_size: float) -> Array:
    """(rows,); in whole cases, the most q with P(wasted >= q) + P(sellable >= q) >= 1 + _GAIN."""
    top = int((1 - _GAIN) * PATHS)
    most = np.minimum(np.sort(wasted)[: top + 1], np.sort(sellable, axis=1)[:, top::-1]).max(axis=1).astype(float)
    step = 1 if np.isnan(case_size) else case_size
    amounts: Array = np.floor(most / step + TRACE) * step
    return amounts
