"""The cosine distance baseline."""

import numpy as np
from numpy.typing import ArrayLike

from musicrepro.arrays import Floats
from musicrepro.errors import require_one_of
from musicrepro.similarity.learners.base import TIE_TOLERANCE, TripletLearner
from musicrepro.similarity.learners.triplets import Triplets, compute_row_dots


class Cosine(TripletLearner):
    """The angle between feature vectors, whatever their norms (chapter: learner_comparison).

    A zero vector is orthogonal to every nonzero vector, and at distance 0 from another zero vector.

    Args:
        centred: Measure angles from the mean of the distinct training items instead of the origin. The
            order within the training triplets is never used.

    Attributes:
        centre_: The (d,) point from which angles are measured.
    """

    def __init__(self, centred: bool = False) -> None:
        self.centred = centred

    def transform(self, X: ArrayLike) -> Floats:
        """Map (n, d) items to (n, d + 1) unit vectors. The last column is 1 for a zero vector."""
        return self._normalize_items(self._check_input(X))

    def pair_distance(self, X: ArrayLike) -> Floats:
        """Return the distance √(2 - 2·cosine) within each of (n, 2, d) pairs."""
        pairs = self._check_input(X, 2)
        return np.linalg.norm(self._normalize_items(pairs[:, 0]) - self._normalize_items(pairs[:, 1]), axis=1)

    def _fit(self, triplets: Triplets, weights: Floats) -> None:
        require_one_of((True, False), centred=self.centred)
        self.centre_ = triplets.items.mean(axis=0) if self.centred else np.zeros(triplets.items.shape[1])

    def _normalize_items(self, items: Floats) -> Floats:
        offsets = items - self.centre_
        # The rounding error of the mean must not give an item at the center a direction.
        offsets[np.abs(offsets) <= 1e-13 * np.abs(self.centre_)] = 0
        offsets = np.column_stack([offsets, ~offsets.any(axis=1)])
        return offsets / np.sqrt(compute_row_dots(offsets, offsets))[:, None]

    def _compute_margins(self, triplets: Triplets) -> tuple[Floats, Floats]:
        pairs, (far, near) = triplets.find_pairs()
        directions = self._normalize_items(triplets.items)
        products = directions.take(pairs[:, 0], axis=0) * directions.take(pairs[:, 1], axis=0)
        cosines = products.sum(axis=1)
        magnitudes = np.abs(products).sum(axis=1)
        return 2 * (cosines[near] - cosines[far]), 2 * TIE_TOLERANCE * (magnitudes[near] + magnitudes[far])
