"""Demand with a habit that the starter has not met, so that a few trials beat it by a wide margin."""

import numpy as np


def learnable_totals(series: int = 12, weeks: int = 60, seed: int = 0) -> np.ndarray:
    """Whole, positive weekly totals (series, weeks) that climb for four weeks and fall back, each in its own phase."""
    random = np.random.default_rng(seed)
    phase = (np.arange(weeks) + random.integers(5, size=(series, 1))) % 5
    return np.round(random.uniform(40, 120, (series, 1)) * (1 + phase) * random.lognormal(0, 0.03, (series, weeks)))
