"""Distances between all rows of a table, computed in blocks by matrix products."""

from collections.abc import Sequence

import numpy as np

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError
from musicrepro.similarity.learners.terms import DistanceTerm
from musicrepro.similarity.learners.triplets import compute_row_dots, generate_batches

BLOCK_ROWS = 256
TILE_ROWS = 256  # A tile stays in the processor's cache while the terms are summed.
NORM_MARGIN_EPSILONS = 256  # Above the rounding error of a dot product, in units of machine epsilon.


class DistanceMatrix:
    """The (n, n) matrix of a sum of ``terms`` between ``items``, which is never stored whole.

    Blocks use |x - y|² = |x|² - 2x·y + |y|² in the precision ``dtype``. The norms are reduced by more
    than the rounding error, so every value is a tight lower bound, and is 0 for identical items.
    """

    def __init__(self, terms: Sequence[DistanceTerm], items: Floats, dtype: type[np.floating]) -> None:
        self.item_count = len(items)
        squared_points = [np.sqrt(term.weight) * term.transform(items) for term in terms if term.squared]
        # All squared terms share the first array. Each unsquared term has its own.
        self._points = [
            np.hstack([items[:, :0], *squared_points]),
            *(term.weight * term.transform(items) for term in terms if not term.squared),
        ]
        self._augmented_points = [_augment_points(points, dtype) for points in self._points]

    def get_row_blocks(self) -> list[slice]:
        """Return slices of at most `BLOCK_ROWS` rows that cover the matrix."""
        return [slice(start, start + BLOCK_ROWS) for start in range(0, self.item_count, BLOCK_ROWS)]

    def compute_block(self, rows: slice, first_column: int = 0) -> Floats:
        """Return the squared distances from ``rows`` to the items from ``first_column`` on."""
        squared_points, *unsquared_points = (points[first_column:] for points in self._augmented_points)
        squared_queries, *unsquared_queries = (
            _make_queries(points[rows]) for points in self._augmented_points
        )
        # Transposed, so that each tile is contiguous.
        block = squared_points @ squared_queries.T
        for start in range(0, len(block), TILE_ROWS):
            total = block[start : start + TILE_ROWS]
            total.clip(0, np.inf, out=total)
            for points, queries in zip(unsquared_points, unsquared_queries, strict=True):
                tile = points[start : start + TILE_ROWS] @ queries.T
                total += np.sqrt(tile.clip(0, np.inf, out=tile), out=tile)
        return block.T

    def compute_entries(self, rows: Indices, columns: Indices) -> Floats:
        """Return the exact squared distance of each pair (row, column)."""
        entries = np.zeros(len(rows))
        for index, points in enumerate(self._points):
            for batch in generate_batches(len(rows), points.shape[1]):
                differences = points[rows[batch]] - points[columns[batch]]
                squares = compute_row_dots(differences, differences)
                entries[batch] += squares if index == 0 else np.sqrt(squares)
        return entries

    def to_array(self) -> Floats:
        """Return all distances. The result is exactly symmetric, with a zero diagonal."""
        matrix = np.empty((self.item_count, self.item_count))
        for rows in self.get_row_blocks():
            block = np.sqrt(self.compute_block(rows, first_column=rows.start))
            upper_triangle = np.triu(block[:, : len(block)], k=1)
            block[:, : len(block)] = upper_triangle + upper_triangle.T
            matrix[rows, rows.start :] = block
            matrix[rows.start :, rows] = block.T
        return matrix


def _augment_points(points: Floats, dtype: type[np.floating]) -> Floats:
    """Return rows [y, |y|², 1], after centering on the median to limit cancellation."""
    centered = points - np.median(points, axis=0)
    norm_factor = 1 - NORM_MARGIN_EPSILONS * float(np.finfo(dtype).eps)
    squared_norms = norm_factor * compute_row_dots(centered, centered)
    if squared_norms.max() > np.finfo(dtype).max / 4:
        raise InputError(f"A scaled feature reaches {np.abs(centered).max():.0e}. Check the features' units.")
    return np.column_stack([centered, squared_norms, np.ones(len(points))]).astype(dtype, copy=False)


def _make_queries(points: Floats) -> Floats:
    """Convert rows [x, |x|², 1] to [-2x, 1, |x|²]."""
    return np.column_stack([-2 * points[:, :-2], points[:, -1], points[:, -2]])
