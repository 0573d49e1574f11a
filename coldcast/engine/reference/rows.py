"""An input of keyed rows: a later row replaces the one with its key, and a cancelled one withdraws it."""

from collections.abc import Mapping

import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.state.store import StateStore


class KeyedRows:
    def __init__(self, kind: Kind, store: StateStore) -> None:
        self._spec, empty = INPUTS[kind], SCHEMAS[kind].to_frame().drop("source", "row")
        self._rows = store.value(kind.value, empty, optional=set(empty.columns).difference(self._spec.required))
        self._key = pl.struct(
            *self._spec.key, *(pl.when(pl.col("id").is_null()).then(n) for n in self._spec.without_id)
        )
        self._cancelled = pl.col("cancelled").fill_null(False) if "cancelled" in empty else pl.lit(False)
        self.frame = self._rows.value.remove(self._cancelled)

    def put(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows that came or went."""
        name = "id" if self._spec.without_id else self._spec.key[-1]  # no row changes one that differs in this
        named = pl.col(name).fill_null("").is_in(rows[name].fill_null("").implode())
        held, others = self._rows.value.filter(named), self._rows.value.remove(named)
        rows = pl.concat([held, rows.select(held.columns)])
        if self._spec.without_id:
            place = pl.col("index")
            tombstone = self._cancelled & pl.all_horizontal(pl.col(self._spec.required).is_null())
            rows = rows.with_row_index().remove(place <= pl.when(tombstone).then(place).max().over("id")).drop("index")
        if "revision" in rows:  # a cancelled row stays, so that an older revision cannot bring it back
            rows = rows.sort("revision", maintain_order=True)
        if self._spec.merged:
            rows = rows.with_columns(pl.exclude(self._spec.key).forward_fill().over(self._spec.key))
        rows = rows.filter(self._key.is_last_distinct())
        rows = rows.remove(self._cancelled & (pl.col("revision").is_null() if "revision" in rows else True))
        self._keep(pl.concat([others, rows], rechunk=True))
        both = pl.concat([held, rows]).remove(self._cancelled)
        return both.filter(both.is_unique())

    def forget(self, unwanted: pl.Expr) -> None:
        self._keep(self._rows.value.remove(unwanted))

    def _keep(self, rows: pl.DataFrame) -> None:
        self._rows.value, self.frame = rows, rows.remove(self._cancelled)


Rows = Mapping[Kind, KeyedRows]
