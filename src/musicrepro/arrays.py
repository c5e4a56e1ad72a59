"""Array types, and the renumbering of integer codes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_CODES_PER_ELEMENT = 8  # Up to here, a table of all possible codes is faster than sorting.


def renumber_codes(codes: Indices) -> tuple[Indices, Indices]:
    """Return ``np.unique(codes, return_inverse=True)`` for non-negative integers."""
    code_count = int(codes.max(initial=0)) + 1
    if code_count > MAX_CODES_PER_ELEMENT * codes.size:
        return np.unique(codes, return_inverse=True)
    is_used = np.zeros(code_count, bool)
    is_used[codes] = True
    used_codes = np.flatnonzero(is_used)
    new_codes = np.empty(code_count, np.intp)
    new_codes[used_codes] = np.arange(len(used_codes))
    return used_codes, new_codes.take(codes)
