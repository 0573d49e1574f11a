"""A schema is an empty part. A stored part must have the same columns or arrays, of the same types."""

from collections.abc import Collection
from typing import Any, TypeVar

import polars as pl

from coldcast.domain.errors import ColdcastError
from coldcast.state.codec import Part

P = TypeVar("P", bound=Part)


def conform(name: str, part: Any, schema: P, optional: Collection[str] = ()) -> P:
    """An `optional` column that was declared after the part was stored is null. An axis of length 0 takes any."""
    if isinstance(schema, pl.DataFrame) and isinstance(part, pl.DataFrame):
        if part.schema == schema.schema:
            return part  # type: ignore[return-value]
        found, wanted = {each.name: each for each in part}, {each.name: each for each in schema}
        found |= {name: wanted[name].clear(part.height) for name in optional if name not in found}
        faults = (found.keys() ^ wanted.keys()) | {
            name for name in found.keys() & wanted.keys() if found[name].dtype != wanted[name].dtype
        }
        part = part if faults else pl.DataFrame([found[name] for name in wanted])
    elif isinstance(schema, dict) and isinstance(part, dict):
        faults = (part.keys() ^ schema.keys()) or {each for each in schema if not _fits(part[each], schema[each])}
    else:
        faults = {"form"}
    if faults:
        raise ColdcastError(f"The stored {name} differs from what this coldcast reads, in {', '.join(sorted(faults))}.")
    return part  # type: ignore[no-any-return]


def _fits(array: Any, empty: Any) -> bool:
    lengths = zip(array.shape, empty.shape, strict=False)
    return (array.dtype, array.ndim) == (empty.dtype, empty.ndim) and all(want in (0, has) for has, want in lengths)
