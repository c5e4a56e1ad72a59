"""The learners' representation of triplets, and the array operations that they share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from musicrepro.arrays import Floats, Indices, renumber_codes
from musicrepro.similarity.learners.validation import check_points

BATCH_ELEMENTS = 2**17  # Bounds the size of temporary arrays.


@dataclass(frozen=True)
class Triplets:
    """The validated (n, 3, d) array ``items[indices]``, without its repeated rows.

    Attributes:
        items: The feature vectors. For a fit they are distinct, and in order of appearance.
        indices: (n, 3) indices of the anchor, the nearer and the farther item.
    """

    items: Floats
    indices: Indices

    @classmethod
    def from_rows(cls, features: Floats, rows: Indices) -> Self:
        """Return the triplets ``features[rows]``. No other row of ``features`` is kept."""
        codes, used_rows = pd.factorize(rows.ravel())
        items, item_indices = deduplicate_items(check_points(features[used_rows], ())[:, None])
        return cls(items, item_indices.take(codes).reshape(rows.shape))

    @classmethod
    def select_for_prediction(cls, features: Floats, rows: Indices) -> Self:
        """Return `from_rows` without merging equal items, which only a fit needs."""
        used_rows, indices = renumber_codes(rows)
        return cls(check_points(features[used_rows], ()), indices)

    def __len__(self) -> int:
        return len(self.indices)

    def find_pairs(self) -> tuple[Indices, Indices]:
        """Return the (m, 2) distinct pairs, and (2, n) indices of each triplet's farther and nearer pair."""
        return deduplicate_pairs(self.indices[:, 0], self.indices.T[[2, 1]])


def check_triplets(X: ArrayLike | Triplets, feature_count: int | None = None) -> Triplets:
    """Validate an (n, 3, d) array, where d is ``feature_count`` if given, and convert it."""
    if isinstance(X, Triplets):
        return X
    return Triplets(*deduplicate_items(check_points(X, (3,), feature_count)))


def subtract_pairs(points: Floats, pairs: Indices) -> Floats:
    """Return the difference within each of (m, 2) pairs of indices into ``points``."""
    differences = points.take(pairs[:, 0], axis=0)
    differences -= points.take(pairs[:, 1], axis=0)
    return differences


def generate_batches(row_count: int, column_count: int) -> list[slice]:
    """Return row slices of about `BATCH_ELEMENTS` elements each."""
    batch_size = 1 + BATCH_ELEMENTS // max(column_count, 1)
    return [slice(start, start + batch_size) for start in range(0, row_count, batch_size)]


def compute_feature_margins(triplets: Triplets) -> Floats:
    """Return the (n, d) matrix A for which a diagonal metric w has the margins ``A @ w``."""
    margins = np.empty((len(triplets), triplets.items.shape[1]))
    for batch in generate_batches(*margins.shape):
        anchor, near, far = (triplets.items.take(indices, axis=0) for indices in triplets.indices[batch].T)
        far -= anchor
        near -= anchor
        np.subtract(np.square(far, out=far), np.square(near, out=near), out=margins[batch])
    return margins


def deduplicate_items(X: Floats) -> tuple[Floats, Indices]:
    """Return the distinct feature vectors in order of appearance, and each row's indices into them."""
    vectors = np.ascontiguousarray(X).reshape(-1, X.shape[2])
    keys, _ = pd.factorize(_hash_rows(vectors))
    first_rows = _find_first_occurrences(keys)
    if len(first_rows) == len(vectors):
        return vectors, keys.reshape(X.shape[:2])
    items = vectors[first_rows]
    if any((vectors[batch] != items[keys[batch]]).any() for batch in generate_batches(*vectors.shape)):
        keys, _ = pd.factorize(np.unique(vectors, axis=0, return_inverse=True)[1])  # Two hashes collided.
        items = vectors[_find_first_occurrences(keys)]
    return items, keys.reshape(X.shape[:2])


def _hash_rows(vectors: Floats) -> NDArray[np.uint64]:
    """Return a linear hash of each row's bits. Integer arithmetic gives equal rows exactly equal hashes."""
    coefficients = np.cos(np.arange(1, vectors.shape[1] + 1)).view(np.uint64) | 1
    hashes = np.empty(len(vectors), np.uint64)
    for batch in generate_batches(*vectors.shape):
        bits = (vectors[batch] + 0.0).view(np.uint64)  # The addition turns -0 into 0.
        bits ^= bits >> 32  # Round numbers differ only in their high bits.
        hashes[batch] = np.einsum("ij,j->i", bits, coefficients)
    return hashes


def _find_first_occurrences(codes: Indices) -> Indices:
    """Return where each code first occurs, for codes that are numbered in order of appearance."""
    return np.maximum.accumulate(codes).searchsorted(np.arange(codes.max() + 1))


def deduplicate_pairs(first_items: Indices, second_items: Indices) -> tuple[Indices, Indices]:
    """Return the (m, 2) distinct unordered pairs, and the index of each input pair among them."""
    low = np.minimum(first_items, second_items)
    high = np.maximum(first_items, second_items)
    item_count = high.max() + 1
    codes, pair_indices = renumber_codes(low * item_count + high)
    return np.column_stack(np.divmod(codes, item_count)), pair_indices


def compute_row_dots(left: NDArray, right: NDArray) -> NDArray:
    """Return the dot product of each row of ``left`` with the same row of ``right``."""
    return np.einsum("ij,ij->i", left, right)


def compute_hinge_loss(margins: Floats, costs: Floats) -> float:
    """Return Σ cost·max(0, 1 - margin)."""
    return float(costs @ np.maximum(0, 1 - margins))
