"""Which warehouse and SKU each series is, and the weekly refit of each SKU's loadings."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from coldcast.domain.arrays import Array, Index, Mask
from coldcast.imputation.columns import Groups
from coldcast.imputation.factorisation import factors
from coldcast.imputation.ring import HOURS, MEASURED, Ring, unpack

REFIT_HOURS = 7 * 24
_REFIT_SPACING_HOURS = 12  # SKUs take turns, so that no one hour holds up the stream
_MAX_SITES = 256  # a fit takes cubic time; any further warehouses of a SKU are filled from their own past


class Refits:
    def __init__(self) -> None:
        self.coordinates: dict[str, tuple[float, float]] = {}
        self.sku = np.zeros(0, np.int64)
        self.groups = Groups(self.sku)
        self.warehouses: list[str] = []
        self._numbers: dict[str, int] = {}
        self._refit_hour = np.zeros(0, np.int64)

    def add(self, warehouses: Sequence[str], skus: Sequence[str]) -> None:
        numbers = np.array([self._numbers.setdefault(sku, len(self._numbers)) for sku in skus], np.int64)
        digests = np.array([zlib.crc32(sku.encode()) for sku in skus], np.int64)
        self.warehouses += warehouses
        self.sku = np.append(self.sku, numbers)
        self.groups = Groups(self.sku)
        self._refit_hour = np.append(self._refit_hour, digests * _REFIT_SPACING_HOURS % REFIT_HOURS)

    @property
    def skus(self) -> list[str]:
        names = list(self._numbers)
        return [names[number] for number in self.sku]

    def due(self, hour: int) -> Mask:
        return np.equal(self._refit_hour, hour % REFIT_HOURS)

    def fits(self, ring: Ring, series: Index, hour: int) -> Iterator[tuple[Index, Array]]:
        """Fits the SKUs with equally many of these series together. Yields (SKUs, sites) and their loadings."""
        by_sku, by_size = defaultdict(list), defaultdict(list)
        # In order of name, so that ties in the graph break the same way in every shard.
        for one in sorted(series.tolist(), key=self.warehouses.__getitem__):
            by_sku[self.sku[one]].append(one)
        for members in by_sku.values():
            if len(members) > 1:
                by_size[min(len(members), _MAX_SITES)].append(members[:_MAX_SITES])
        for alike in by_size.values():
            index = np.array(alike)
            cells = np.arange(hour - HOURS + 1, hour) % HOURS, index[..., None]
            places = [self.coordinates.get(self.warehouses[one], (np.nan, np.nan)) for one in index.flat]
            innovation, measured = unpack(ring.innovation[cells]), ring.weight[cells] == MEASURED
            coordinates = np.reshape(places, (*index.shape, 2))
            yield index, factors.fit(innovation=innovation, measured=measured, coordinates=coordinates)
