"""MLR's semidefinite program, with the primal and dual bounds that certify a solution."""

import numpy as np
from scipy.linalg import eigh, eigvalsh
from scipy.sparse import csc_array

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners.triplets import (
    Triplets,
    compute_hinge_loss,
    compute_row_dots,
    subtract_pairs,
)


class SemidefiniteProblem:
    """Minimize tr(W) + Σ cost·max(0, 1 - fᵀWf + nᵀWn) over W = LLᵀ, for far and near differences f and n.

    The dual maximizes Σ y over 0 ≤ y ≤ cost, subject to a positive semidefinite slack I - Σ y·(ffᵀ - nnᵀ).
    Any L gives an upper bound on the optimum, and any y, scaled to be feasible, a lower bound. Solvers pass
    their iterates to `update_bounds`, so convergence never depends on a solver's own stopping test.

    Constraints often share pairs of items, so all work on vectors is done once for each distinct pair.

    Attributes:
        pairs: (m, 2) indices into ``items``.
        pair_indices: (2, n) indices of each constraint's far pair and near pair.
        differences: The (m, dimension) difference of each pair.
        initial_slack: The slack of y = cost.
    """

    def __init__(self, triplets: Triplets, costs: Floats) -> None:
        self.pairs, self.pair_indices = triplets.find_pairs()
        items = triplets.items
        basis = _compute_difference_basis(items, self.pairs)
        points = (items - items.mean(axis=0)) @ basis
        differences = subtract_pairs(points, self.pairs)
        # Rescale so that the differences have a norm near 1.
        squared_norms = compute_row_dots(differences, differences)
        self.squared_scale = float(squared_norms[self.pair_indices].sum()) / len(costs) or 1.0
        scale = np.sqrt(self.squared_scale)
        self.basis = basis / scale
        self.items = points / scale
        self.differences = differences / scale
        column_starts = 2 * np.arange(len(self.pairs) + 1)
        self._incidence = csc_array((np.empty(self.pairs.size), self.pairs.ravel(), column_starts))
        self.costs = costs * self.squared_scale
        self.dimension = basis.shape[1]
        self.best_factor = np.zeros((self.dimension, 1))
        self.upper_bound = float(self.costs.sum())
        self.lower_bound = 0.0
        self.initial_slack = self.compute_slack(self.costs)
        self._update_lower_bound(self.costs, self.initial_slack)  # W = 0 may be optimal.

    @property
    def duality_gap(self) -> float:
        return max(0.0, 1 - self.lower_bound / self.upper_bound)

    def compute_solution(self) -> tuple[Floats, Floats, float]:
        """Return the best L so far, its margins and its objective, in the coordinates of the features."""
        L = self.best_factor
        return self.basis @ L, self.compute_margins(L), self.upper_bound / self.squared_scale

    def project_pairs(self, L: Floats) -> Floats:
        """Return ``differences @ L``, with one product for each item."""
        return subtract_pairs(self.items @ L, self.pairs)

    def compute_distances(self, L: Floats) -> Floats:
        """Return each constraint's (2, n) far and near squared distance."""
        projections = self.project_pairs(L)
        return compute_row_dots(projections, projections).take(self.pair_indices)

    def compute_margins(self, L: Floats) -> Floats:
        far, near = self.compute_distances(L)
        return far - near

    def sum_outer_products(self, far_weights: Floats, near_weights: Floats) -> Floats:
        """Return Σ far_weight·ffᵀ + near_weight·nnᵀ. Summing by item first saves most of the dense product."""
        weights = np.bincount(self.pair_indices.ravel(), np.concatenate([far_weights, near_weights]))
        self._incidence.data[::2] = weights
        self._incidence.data[1::2] = -weights
        return self.items.T @ (self._incidence @ self.differences)

    def compute_slack(self, y: Floats) -> Floats:
        return np.eye(self.dimension) - self.sum_outer_products(y, -y)

    def update_bounds(self, L: Floats, y: Floats, margins: Floats, slack: Floats) -> None:
        """Tighten the bounds with an iterate, given the margins of L and the slack of y."""
        trace = float(np.vdot(L, L))
        scale = _find_optimal_scale(trace, margins, self.costs)
        objective = scale * trace + compute_hinge_loss(scale * margins, self.costs)
        if objective < self.upper_bound:
            self.best_factor = np.sqrt(scale) * L
            self.upper_bound = objective
        self._update_lower_bound(y, slack)

    def _update_lower_bound(self, y: Floats, slack: Floats) -> None:
        eigenvalues = eigvalsh(slack, subset_by_index=(0, 0), driver="evx", check_finite=False)
        min_eigenvalue = eigenvalues[0] - 1e-15 * np.linalg.norm(slack)  # Allows for rounding error.
        self.lower_bound = max(self.lower_bound, float(y.sum() / max(1, 1 - min_eigenvalue)))


def compute_lowest_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return up to ``count`` eigenvalues and their eigenvectors, in half the time that all would take."""
    subset = (0, count - 1) if count < len(matrix) else None
    return eigh(matrix, subset_by_index=subset, driver="evx", check_finite=False)


def _compute_difference_basis(items: Floats, pairs: Indices) -> Floats:
    """Return an orthonormal basis of the pairs' differences. The optimal W is zero outside their span."""
    differences = subtract_pairs(items, pairs) if len(pairs) < len(items) else items - items[0]
    varying = differences.any(axis=0)
    if not varying.any():
        return np.zeros((items.shape[1], 1))
    # The rank is found on normalized columns, so that a feature with a small scale is not dropped.
    differences = differences[:, varying]
    norms = np.linalg.norm(differences, axis=0)
    normalized = differences / norms
    is_wide = len(differences) < len(norms)
    gram = normalized @ normalized.T if is_wide else normalized.T @ normalized
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvectors = eigenvectors[:, eigenvalues >= 1e-13 * eigenvalues[-1]]
    basis = np.zeros((items.shape[1], eigenvectors.shape[1]))
    basis[varying] = np.linalg.qr(
        differences.T @ eigenvectors if is_wide else norms[:, None] * eigenvectors
    ).Q
    return basis


def _find_optimal_scale(trace: float, margins: Floats, costs: Floats) -> float:
    """Return the best multiple of W. The objective is piecewise linear in it, with breakpoints 1 / margin."""
    order = np.argsort(margins)
    sorted_margins = margins[order]
    breakpoints = np.flatnonzero((np.cumsum(costs[order] * sorted_margins) > trace) & (sorted_margins > 0))
    return float(1 / sorted_margins[breakpoints[0]]) if len(breakpoints) else 0.0
