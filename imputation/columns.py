"""Arithmetic on arrays whose last axis is the series, such that no series' result depends on the batch it is in.

Results pass through thresholds and rounding and are then fed back, so the last bit matters. Elementwise float32 is
the same in any batch; matrix products and sums across series are not, and go through `product` and `Groups`.
"""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from coldcast.domain.arrays import Array, Index

Selection = Index | slice
_BLOCK = 16  # one tile of a BLAS kernel; in wider blocks a column's place changes how it is rounded


def column(stored_as: str, *shape: int, dtype: type = np.float32, fill: float = 0) -> Any:
    """Declare a field of `Columns` by what each series holds. Checkpoints rely on its stored name, shape and type."""
    return field(metadata={"stored_as": stored_as, "blank": np.full((*shape, 1), fill, dtype)})


@dataclass(kw_only=True)
class Columns:
    """A record of arrays, each with one column per series, and of other such records, which declare only a name."""

    @classmethod
    def blank(cls, series: int) -> Self:
        def make(kind: Any, blank: Array) -> Any:
            return kind.blank(series) if hasattr(kind, "blank") else blank.repeat(series, -1)

        return cls(**{each.name: make(each.type, each.metadata["blank"]) for each in fields(cls)})

    def arrays(self, prefix: str = "") -> dict[str, Any]:
        found: dict[str, Any] = {}
        for each in fields(self):
            name, part = prefix + each.metadata["stored_as"], getattr(self, each.name)
            found |= part.arrays(f"{name}.") if isinstance(part, Columns) else {name: part}
        return found

    def take(self, series: Index) -> Self:
        parts = vars(self).items()
        return type(self)(**{k: v.take(series) if isinstance(v, Columns) else v.take(series, -1) for k, v in parts})

    def put(self, series: Selection, values: Self) -> None:
        for name, part in vars(self).items():
            if isinstance(part, Columns):
                part.put(series, getattr(values, name))
            else:
                part[..., series] = getattr(values, name)


def product(matrix: Array, columns: Array) -> Array:
    """(rows, k) by (..., k, series). BLAS picks its kernel by shape, so every call it sees has the same shape."""
    *lead, depth, series = columns.shape
    blocks = -(-series // _BLOCK)
    if spare := blocks * _BLOCK - series:
        columns = np.concatenate([columns, np.zeros((*lead, depth, spare), np.float32)], -1)
    result = np.empty((*lead, len(matrix), blocks * _BLOCK), np.float32)
    source, target = (each.reshape(*lead, -1, blocks, _BLOCK).swapaxes(-2, -3) for each in (columns, result))
    np.matmul(matrix, source, out=target)
    return result[..., :series]


def soften(values: Array, limit: float) -> Array:
    """Leaves small values as they are, and never passes ±limit."""
    return np.asarray(values / np.sqrt(1 + np.square(values * (1 / limit))))


class Groups:
    """Sums over the series of each SKU. They are in float64, so their order is lost in rounding to float32."""

    def __init__(self, sku: Index) -> None:
        distinct, self.of_series = np.unique(sku, return_inverse=True)
        self._count = len(distinct)
        self._bins: dict[int, Index] = {}

    def sums(self, values: Array) -> Array:
        """(rows, series) to (rows, SKUs)."""
        rows = len(values)
        if rows not in self._bins:
            self._bins[rows] = (self.of_series + self._count * np.arange(rows)[:, None]).ravel()
        return np.bincount(self._bins[rows], values.ravel()).reshape(rows, -1).astype(float, copy=False)

    def means(self, values: Array, weight: Array) -> Array:
        """(rows, series): each series gets the weighted mean over its SKU."""
        sums = self.sums(np.concatenate([values * weight, weight[None]])).astype(np.float32)
        return np.asarray(sums[:-1] / (sums[-1] + 1e-9)).take(self.of_series, -1)
