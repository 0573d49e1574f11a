"""Names for the arrays that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Index = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def concatenated_ranges(starts: Index, lengths: Index) -> Index:
    """Starts [3, 10] with lengths [2, 3] give [3, 4, 10, 11, 12]."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths))
