"""Events that wait, under a name, for something to happen before they count."""

import polars as pl

from coldcast.domain.events import SCHEMAS
from coldcast.domain.inputs import INPUTS, Kind
from coldcast.state.store import MapState, StateStore


class Pending:
    def __init__(self, store: StateStore) -> None:
        self._batches: dict[Kind, MapState[int, pl.DataFrame]] = {}
        for kind, schema in SCHEMAS.items():
            empty, optional = schema.to_frame().with_columns(awaits=pl.lit("")), schema.keys() - INPUTS[kind].required
            self._batches[kind] = store.map(f"pending-{kind}", empty, optional=optional)

    def names(self) -> set[tuple[Kind, str]]:
        return {(kind, each["awaits"][0]) for kind, batches in self._batches.items() for each in batches.values()}

    def put(self, kind: Kind, name: str, events: pl.DataFrame) -> None:
        if events.height:
            batches = self._batches[kind]
            batches[max(batches, default=0) + 1] = events.with_columns(awaits=pl.lit(name))

    def take(self, kind: Kind, name: str) -> pl.DataFrame:
        batches = self._batches[kind]
        taken = [batches.pop(number) for number in sorted(batches) if batches[number]["awaits"][0] == name]
        return pl.concat([SCHEMAS[kind].to_frame(), *(each.drop("awaits") for each in taken)], rechunk=True)
