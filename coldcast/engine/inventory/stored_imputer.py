"""Keeps the imputer in the store: whole when an hour closes, and between hours only the series that were corrected."""

import numpy as np

from coldcast.domain.arrays import Index, Mask
from coldcast.imputation.online import Imputer
from coldcast.state.store import StateStore

_MAX_PATCHES = 1_000


class StoredImputer:
    def __init__(self, imputer: Imputer, store: StateStore) -> None:
        self._imputer = imputer
        self._whole, self._patches = store.map("imputer", imputer.state()), store.map("imputer-patch", imputer.state())

    def restore(self) -> None:
        """Call this once the imputer tracks its series."""
        for state in self._whole.mirror(lambda _: self._imputer.state()).values():
            self._imputer.restore(state)
        for column, state in self._patches.mirror(lambda column: self._imputer.state(np.array([column]))).items():
            self._imputer.patch(np.array([column]), state)

    def touch(self, columns: Index | None = None) -> None:
        """These columns have changed, or all."""
        limit = min(len(self._imputer.last_read) // 2, _MAX_PATCHES)
        if columns is None or len(self._patches) + len(columns) > limit:
            self._whole.touch(None)
            self._patches.clear()
        else:
            self._patches.touch(*columns.tolist())

    def narrow(self, kept: Mask) -> None:
        """Store only these columns."""
        self.touch()
        self._whole.read = lambda _: self._imputer.state(np.flatnonzero(kept))
