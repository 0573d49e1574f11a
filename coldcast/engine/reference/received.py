"""What one item must know of another, which may live on another shard. `engine/sharing.py` sends it.

A row goes from the item `sender` to the item `sku` of the same warehouse, or to every shard if it has no `sku`. The
rows that a sender gives replace those that it gave before, so one with nothing else withdraws them.
"""

from enum import Enum

import polars as pl

from coldcast.state.store import StateStore

ADDRESS = dict.fromkeys(("warehouse", "sku", "sender"), pl.String)
_SPAN = {"start": pl.Date, "end": pl.Date}


class Shared(Enum):
    """The columns of each sort, after the ADDRESS. The first is null in a row that only withdraws."""

    # A predecessor's promotions, which explain the history that it hands down.
    PROMOTIONS = (*_SPAN.items(), ("discount", pl.Float64))
    # The lots that it leaves, by the day. `read_at` is null if its stock is not known.
    LOTS = (
        *dict.fromkeys(("quantity", "arrives", "spoils"), pl.Float64).items(),
        ("on_order", pl.Boolean),
        ("read_at", pl.Int64),
    )
    # An item's baseline over the days for which its category, or its warehouse, has been given a quantity.
    WEIGHTS = (*_SPAN.items(), ("category", pl.String), ("weight", pl.Float64))

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema([*ADDRESS.items(), *self.value])


class Received:
    def __init__(self, store: StateStore) -> None:
        self._rows = {sort: store.value(f"received-{sort.name.lower()}", sort.schema.to_frame()) for sort in Shared}

    def __getitem__(self, sort: Shared) -> pl.DataFrame:
        return self._rows[sort].value

    def put(self, sort: Shared, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the addresses for which this is news."""
        held, others = (self[sort].join(rows, on=list(ADDRESS), how=how, nulls_equal=True) for how in ("semi", "anti"))
        rows = rows.drop_nulls(sort.value[0][0])
        both = pl.concat([each.group_by(pl.all()).len() for each in (held, rows)])
        if (news := both.filter(both.is_unique())).height:
            self._rows[sort].value = pl.concat([others, rows]).sort(pl.all())
        return news.select(*ADDRESS).unique()
