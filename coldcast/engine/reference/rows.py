"""An input of keyed rows: a later row replaces the one with its key, and a cancelled one deletes it."""

import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.state.store import StateStore


class KeyedRows:
    def __init__(self, kind: Kind, store: StateStore) -> None:
        self._key, empty = INPUTS[kind].key, SCHEMAS[kind].to_frame().drop("source", "row")
        self._rows = store.value(kind.value, empty, optional=set(empty.columns).difference(INPUTS[kind].required))

    @property
    def frame(self) -> pl.DataFrame:
        return self._rows.value

    def put(self, rows: pl.DataFrame) -> None:
        known = pl.concat([self.frame, rows.select(self.frame.columns)])
        self._rows.value = known.unique(self._key, keep="last", maintain_order=True)
        if "cancelled" in known:
            self.forget(pl.col("cancelled"))

    def forget(self, unwanted: pl.Expr) -> None:
        self._rows.value = self.frame.remove(unwanted)
