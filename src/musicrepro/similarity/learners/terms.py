"""The terms whose sum is a learned squared distance (chapter: beyond_similarity)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners.triplets import compute_row_dots, generate_batches, subtract_pairs


@dataclass(frozen=True)
class DistanceTerm:
    """The Euclidean distance between two items, after the transformations below in their order.

    Attributes:
        columns: Indices of the features that the term uses.
        tags: Indices into ``columns`` of the binary features.
        tag_power: An item's tags are divided by their count to this power.
        origin: Subtracted from each column.
        scale: The divisor of each column.
        bounded: Whether values are then clipped to [-1, 2], so that an outlier cannot dominate.
        axes: A factor for each column, or a projection matrix.
        angular: Whether the vectors are normalized to unit length.
        squared: Whether the distance is squared.
        weight: The coefficient of the term.
    """

    columns: Indices
    tags: Indices = field(default_factory=lambda: np.arange(0))
    tag_power: float = 0.0
    origin: Floats = field(default_factory=lambda: np.zeros(1))
    scale: Floats = field(default_factory=lambda: np.ones(1))
    bounded: bool = False
    axes: Floats = field(default_factory=lambda: np.ones(1))
    angular: bool = False
    squared: bool = True
    weight: float = 1.0

    def scale_features(self, items: Floats) -> Floats:
        """Return the term's columns of the (n, d) items, after the transformations that precede ``axes``."""
        values = items[:, self.columns]
        if self.tag_power:
            values[:, self.tags] /= count_tags(values[:, self.tags]) ** self.tag_power
        values = (values - self.origin) / self.scale
        return values.clip(-1, 2) if self.bounded else values

    def transform(self, items: Floats) -> Floats:
        """Return the items after all transformations. ``weight`` is not applied."""
        values = self.scale_features(items)
        points = values * self.axes if self.axes.ndim == 1 else values @ self.axes
        if not self.angular:
            return points
        # As in `Cosine`, a zero vector is orthogonal to all others.
        points = np.column_stack([points, ~points.any(axis=1)])
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def evaluate_pairs(self, items: Floats, pairs: Indices) -> Floats:
        """Return the term's value for each of (m, 2) pairs of indices into ``items``."""
        points = np.ascontiguousarray(self.transform(items))  # Else `take` would copy it for each batch.
        squared_distances = np.empty(len(pairs))
        for batch in generate_batches(len(pairs), points.shape[1]):
            differences = subtract_pairs(points, pairs[batch])
            squared_distances[batch] = compute_row_dots(differences, differences)
        return self.weight * (squared_distances if self.squared else np.sqrt(squared_distances))


def count_tags(tags: Floats) -> Floats:
    """Return the (n, 1) number of tags of each item, or 1 for an item with none."""
    return np.maximum(1, tags.sum(axis=1, keepdims=True))


def sum_terms(terms: Sequence[DistanceTerm], items: Floats, pairs: Indices) -> Floats:
    """Return the sum of the terms for each pair. Its square root satisfies the triangle inequality."""
    return sum((term.evaluate_pairs(items, pairs) for term in terms), np.zeros(len(pairs)))
