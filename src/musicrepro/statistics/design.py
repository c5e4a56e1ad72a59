"""The sampling units behind held-out rows: items, listeners, groups and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from musicrepro.arrays import Floats, Indices


@dataclass(frozen=True, eq=False, repr=False)
class SamplingDesign:
    """The units that a replication would sample again, and the folds that test each row.

    A row is a constraint or a rating. Several folds may test it, or none.

    Attributes:
        items: (row_count, k) item indices: k is 3 for constraints and 1 for ratings.
        test_indices: The rows that each fold tests, over all repeats.
        test_ratio: Test rows over training rows, for the corrected t-test.
        listeners: A listener index for each row, or a sparse (row_count, listener_count) array that
            divides each row among its listeners, with row sums of 1. None if listeners are unknown.
        item_groups: A group index for each item, where whole groups are held out. The groups then
            replace the items as sampling units.
        item_noun: What ``items`` are, in the reason for a missing interval.
    """

    items: Indices
    test_indices: Sequence[Indices]
    test_ratio: float = 0.0
    listeners: Indices | sparse.sparray | None = None
    item_groups: Indices | None = None
    item_noun: str = "items"

    @property
    def row_count(self) -> int:
        """The number of rows, tested or not."""
        return len(self.items)

    @property
    def fold_count(self) -> int:
        """The number of folds over all repeats."""
        return len(self.test_indices)

    def has_same_rows(self, other: SamplingDesign) -> bool:
        """Return whether the rows of ``other`` refer to the same items, in the same order."""
        return self.items is other.items or np.array_equal(self.items, other.items)

    def has_same_folds(self, other: SamplingDesign) -> bool:
        """Return whether each fold of ``other`` tests the same rows."""
        return self.test_indices is other.test_indices or (
            self.fold_count == other.fold_count
            and all(map(np.array_equal, self.test_indices, other.test_indices, strict=True))
        )

    @cached_property
    def item_clusters(self) -> list[Clusters]:
        """Rows clustered by one shared unit, then by two, up to k."""
        return [_cluster_by_subset(self._units, size) for size in range(1, self.items.shape[1] + 1)]

    @cached_property
    def listener_clusters(self) -> Clusters | None:
        """Rows clustered by listener."""
        if self.listeners is None:
            return None
        if isinstance(self.listeners, np.ndarray):
            return Clusters(np.arange(self.row_count), self.listeners)
        fractions = self.listeners.tocoo()
        return Clusters(fractions.row, fractions.col, fractions.data)

    @cached_property
    def cell_clusters(self) -> Clusters:
        """Rows clustered by their whole set of units, such as a triad."""
        return Clusters(np.arange(self.row_count), _encode_tuples(list(self._units)))

    @cached_property
    def listener_cell_clusters(self) -> Clusters | None:
        """Rows clustered by listener and whole set of units."""
        listeners = self.listener_clusters
        if listeners is None:
            return None
        labels = _encode_tuples([listeners.labels, self.cell_clusters.labels[listeners.rows]])
        return Clusters(listeners.rows, labels, listeners.fractions)

    @cached_property
    def _units(self) -> Indices:
        """(k, row_count) item or group indices, ascending within each row."""
        units = self.items if self.item_groups is None else self.item_groups[self.items]
        return np.ascontiguousarray(np.sort(units, axis=1).T)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Cluster membership in coordinate format: ``fractions[i]`` of ``rows[i]`` is in cluster ``labels[i]``."""

    rows: Indices
    labels: Indices
    fractions: Floats | float = 1.0

    def compute_totals(self, values: Floats) -> Floats:
        """Sum per-row ``values`` within each cluster."""
        return np.bincount(self.labels, values.take(self.rows) * self.fractions).astype(float, copy=False)

    def sum_squared_totals(self, values: Floats) -> float:
        """Sum the products of ``values`` over all ordered pairs of rows in one cluster."""
        totals = self.compute_totals(values)
        # Not a dot product, since BLAS's threads stall for milliseconds on a busy machine.
        return float(np.einsum("i,i", totals, totals))


def _cluster_by_subset(units: Indices, size: int) -> Clusters:
    """Put each row in one cluster for every subset of ``size`` of its distinct units."""
    subsets = np.array(list(combinations(range(len(units)), size))).T
    rows = np.tile(np.arange(units.shape[1]), subsets.shape[1])
    labels = _encode_tuples([units[indices].ravel() for indices in subsets])
    if (units[1:] != units[:-1]).all():
        return Clusters(rows, labels)
    is_distinct = np.diff(units, axis=0, prepend=-1) != 0
    is_valid = is_distinct[subsets].all(axis=0).ravel()
    return Clusters(rows[is_valid], labels[is_valid])


def _encode_tuples(columns: Sequence[Indices]) -> Indices:
    """Return small integer labels that are equal where all ``columns`` are equal."""
    if len(columns) == 1:
        return columns[0]
    shape = [column.max(initial=0) + 1 for column in columns]
    return pd.factorize(np.ravel_multi_index(tuple(columns), shape))[0]
