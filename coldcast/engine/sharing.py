"""What items tell items of other SKUs: a predecessor its successors, and the members of a group one another.

Live, the rows travel through the shards' logs. From files, the one engine gives them to itself.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from coldcast.domain.events import Kind
from coldcast.domain.outputs import KEY
from coldcast.domain.time import monday_of, week_of
from coldcast.engine.demand.history import BEQUEST
from coldcast.engine.holders import Holders
from coldcast.engine.invalidation import Change, Result
from coldcast.engine.outlook import position
from coldcast.engine.overlay import LONGEST_DAYS
from coldcast.engine.reference.received import Shared
from coldcast.engine.reference.spans import matched
from coldcast.engine.reference.succession import descendants, heirs
from coldcast.planning.lots import ON_HAND
from coldcast.planning.settings import Buying

if TYPE_CHECKING:
    from coldcast.models.forecaster import Forecaster


def take(state: Holders, model: "Forecaster | None", buying: Buying) -> Iterator[pl.DataFrame]:
    """What may have changed. Each rests on those before it, and weights and lots need a model."""
    replacing = state.rows[Kind.PRODUCTS].frame["replaces"].count()
    if replacing and len(series := state.dirty.take(Result.BEQUEST, state.weeks.ordered())):
        yield state.history.bequests(series, state.last_week)
        yield _promotions(state, state.catalog.series[series])
    if model and state.complete_weeks:
        yield from _weights(state, model)
    if model and replacing and state.today:
        yield from _lots(state, model, buying)


def receive(state: Holders, rows: pl.DataFrame) -> None:
    if rows.schema == BEQUEST:
        state.dirty.invalidate(Change.INHERITANCE, state.history.inherit(rows))
        return
    sort = next(sort for sort in Shared if rows.schema == sort.schema)
    if (news := state.received.put(sort, rows)).is_empty():
        return
    if sort is Shared.WEIGHTS:
        there = state.catalog.series["warehouse"].is_in(news["warehouse"].implode())
        state.dirty.invalidate(Change.WEIGHTS, there.arg_true().to_numpy())
    else:
        change = Change.STOCK if sort is Shared.LOTS else Change.INHERITANCE
        state.dirty.invalidate(change, state.catalog.number(news).to_numpy())


def _promotions(state: Holders, items: pl.DataFrame) -> pl.DataFrame:
    links = descendants(state.rows[Kind.PRODUCTS].frame, items).select("place", *KEY, sender="predecessor").unique()
    plans = state.rows[Kind.PROMOTIONS].frame.rename({"sku": "sender", "warehouse": "own"})
    found = links.join(plans, on="sender").filter(pl.col("own").is_null() | (pl.col("own") == pl.col("warehouse")))
    return _addressed(Shared.PROMOTIONS, links, found)


def _weights(state: Holders, model: "Forecaster") -> Iterator[pl.DataFrame]:
    """Days that are over, or beyond the weekly forecast, take its nearest week."""
    first_week = state.complete_weeks.stop
    coming = pl.col("end").cast(pl.Int32) >= monday_of(first_week)
    plans = state.rows[Kind.ADJUSTMENTS].frame.filter(pl.col("quantity").is_not_null(), pl.col("sku").is_null(), coming)
    if plans.is_empty() or not len(changed := state.dirty.take(Result.WEIGHT, np.arange(len(state.catalog)))):
        return
    series = np.intersect1d(changed, state.history.started(state.complete_weeks))
    items, weekly = state.catalog.described(series), state.forecasts.latest(model, series, state.watermark).mean
    found = []
    for (start, end), alike in plans.group_by(pl.col("start", "end").cast(pl.Int32)):
        days = range(start, end + 1)[:LONGEST_DAYS]
        by_day = weekly[:, (week_of(np.array(days)) - first_week).clip(0, weekly.shape[1] - 1)] + 1e-9
        weight = (by_day * state.overlay.on_sale(series, days, today=state.today)).sum(axis=1, dtype=float)
        members = matched(alike, items, days).select("place", "start", "end", "category").unique()
        own = items.select("warehouse", sender="sku", weight=weight)[members["place"]]
        found.append(members.hstack(own))
    yield _addressed(Shared.WEIGHTS, state.catalog.series[changed].rename({"sku": "sender"}), *found)


def _lots(state: Holders, model: "Forecaster", buying: Buying) -> Iterator[pl.DataFrame]:
    products, series = state.rows[Kind.PRODUCTS].frame, state.dirty.take(Result.HANDOVER, np.arange(len(state.catalog)))
    if not len(series) or (links := heirs(products, state.catalog.series[series])).is_empty():
        return
    places, row = np.unique(links["place"].to_numpy(), return_inverse=True)
    now = position(state, model, series[places], buying)
    lots, known = now.leftover, pl.when(pl.col("on_hand").is_not_null())
    left = {
        "row": lots.row,
        "quantity": lots.quantity,
        "arrives": now.today + np.maximum(lots.arrives, now.hands_over[lots.row]),
        "spoils": now.today + lots.spoils,
        "on_order": lots.arrives != ON_HAND,
    }
    read_at = now.items.select(known.then(pl.col("read_at").dt.epoch("us"))).to_series().gather(row)
    links = links.with_columns(read_at=read_at, row=row, sender="replaces")
    found = links.join(pl.DataFrame(left), on="row").with_columns((pl.col("quantity") * pl.col("share")).round(4))
    # A lot of nothing says when the stock was read.
    read = links.drop_nulls("read_at").with_columns(quantity=0.0, arrives=0.0, spoils=np.inf, on_order=False)
    yield _addressed(Shared.LOTS, links, read, found)


def _addressed(sort: Shared, addresses: pl.DataFrame, *rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, and one for each address that withdraws what was sent to it before."""
    frames = (each.select(name for name in sort.schema if name in each) for each in (addresses, *rows))
    return pl.concat([sort.schema.to_frame(), *frames], how="diagonal_relaxed").cast(sort.schema)
