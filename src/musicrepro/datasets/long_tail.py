"""Long-tailed counts with an exact total, for the simulators."""

import numpy as np
from numpy.typing import NDArray

from musicrepro.arrays import Floats


def allocate_counts(rng: np.random.Generator, total: int, weights: Floats) -> NDArray[np.int64]:
    """Return counts that sum to ``total``: 1 each, plus a multinomial draw in proportion to ``weights``."""
    if total < len(weights):
        raise ValueError(f"total must be at least the number of weights, {len(weights)}, not {total}.")
    return 1 + rng.multinomial(total - len(weights), weights / weights.sum())
