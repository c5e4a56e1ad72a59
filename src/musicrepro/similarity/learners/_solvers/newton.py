"""MLR by the interior-point method, which is robust but cubic in the number of constraints."""

import numpy as np

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners._solvers.interior_point import (
    make_cholesky_solver,
    run_predictor_corrector,
)
from musicrepro.similarity.learners._solvers.semidefinite import SemidefiniteProblem
from musicrepro.similarity.learners.triplets import compute_row_dots

BLOCK_ROWS = 96
BOUNDARY_FRACTION = 0.9
MAX_WORKING_MARGIN = 3.0


def solve_interior_point(problem: SemidefiniteProblem, tol: float) -> None:
    """Reduce the problem's duality gap to ``tol``, on a working set of constraints that grows as needed."""
    is_working = problem.compute_margins(problem.best_factor) < MAX_WORKING_MARGIN
    while True:
        margins = _solve_on_rows(problem, np.flatnonzero(is_working), tol)
        if problem.duality_gap <= tol or is_working.all():
            return
        is_missing = (margins < MAX_WORKING_MARGIN) & ~is_working
        is_working |= is_missing if (margins[is_missing] < 1).any() else True


def _solve_on_rows(problem: SemidefiniteProblem, rows: Indices, tol: float) -> Floats:
    """Start cold, with the multipliers of the other rows fixed at 0. Return the final margins of all rows."""
    far, near = problem.differences[problem.pair_indices[:, rows]]
    costs = problem.costs[rows]
    y = np.minimum(costs / 2, 100)
    duals = np.array([y, costs - y])
    barrier = 10 * y.mean()
    # This initial slack dominates Σ y·(ffᵀ - nnᵀ) in every direction.
    slack = np.eye(problem.dimension) + (far.T * y) @ far + (near.T * y) @ near
    eigenvalues, eigenvectors = np.linalg.eigh(slack)
    cone = _SemidefiniteCone(problem, rows, eigenvectors * np.sqrt(barrier / eigenvalues), barrier)
    run_predictor_corrector(cone, duals, barrier / duals, tol, BOUNDARY_FRACTION)
    return cone.margins


class _SemidefiniteCone:
    """MLR's `Cone`: W and its slack S, in Nesterov-Todd scaling.

    The scaling is the basis G in which both are one diagonal matrix: W = G Λ Gᵀ and Gᵀ S G = Λ. The
    initial point is W = factor·factorᵀ and S = barrier·W⁻¹.
    """

    def __init__(self, problem: SemidefiniteProblem, rows: Indices, factor: Floats, barrier: float) -> None:
        self.problem = problem
        self.rows = rows
        self.degree = problem.dimension
        self.basis = factor / barrier**0.25
        self.eigenvalues = np.full(self.degree, barrier**0.5)
        self.dW = np.zeros((self.degree, self.degree))
        self.dS = np.zeros((self.degree, self.degree))

    def evaluate_iterate(self, y: Floats) -> tuple[Floats, float]:
        L = self.basis * np.sqrt(self.eigenvalues)
        self.margins = self.problem.compute_margins(L)
        multipliers = np.bincount(self.rows, y, len(self.margins))
        self.slack = self.problem.compute_slack(multipliers)
        self.problem.update_bounds(L, multipliers, self.margins, self.slack)
        return self.margins[self.rows], self.problem.duality_gap

    def factorize_system(self, diagonal: Floats) -> None:
        far, near = self.problem.project_pairs(self.basis)[self.problem.pair_indices[:, self.rows]]
        # A margin is pᵀWq, for the rows p of P and q of Q.
        P = far + near
        Q = far - near
        # Blocks of rows fit in the CPU cache, and skip the lower triangle.
        system = np.empty((len(P), len(P)))
        for start in range(0, len(P), BLOCK_ROWS):
            end = start + BLOCK_ROWS
            p = P[start:end] / 2
            q = Q[start:end]
            later_P = P[start:].T
            later_Q = Q[start:].T
            system[start:end, start:] = (p @ later_P) * (q @ later_Q) + (p @ later_Q) * (q @ later_P)
        system.flat[:: len(P) + 1] += diagonal
        self.P = P
        self.Q = Q
        self.infeasibility = self.basis.T @ self.slack @ self.basis - np.diag(self.eigenvalues)
        self.solve_system = make_cholesky_solver(system)

    def compute_direction(self, residual: Floats, target: float) -> Floats:
        total_change = np.diag(target / self.eigenvalues - self.eigenvalues)
        if target:
            second_order = self.dW @ self.dS
            total_change -= (second_order + second_order.T) / np.add.outer(self.eigenvalues, self.eigenvalues)
        margin_change = compute_row_dots(self.P @ (total_change - self.infeasibility), self.Q)
        dy = self.solve_system(residual - margin_change)
        product = (self.P.T * dy) @ self.Q
        self.dS = self.infeasibility - (product + product.T) / 2
        self.dW = total_change - self.dS
        return dy

    def compute_decrease_rates(self) -> tuple[float, float]:
        scale = np.sqrt(np.outer(self.eigenvalues, self.eigenvalues))
        return -np.linalg.eigvalsh(self.dW / scale)[0], -np.linalg.eigvalsh(self.dS / scale)[0]

    def compute_complementarity(self, primal_step: float, dual_step: float) -> float:
        current = np.diag(self.eigenvalues)
        return float(np.vdot(current + primal_step * self.dW, current + dual_step * self.dS))

    def take_step(self, primal_step: float, dual_step: float) -> None:
        current = np.diag(self.eigenvalues)
        factor = np.linalg.cholesky(current + primal_step * self.dW)
        squared_eigenvalues, eigenvectors = np.linalg.eigh(
            factor.T @ (current + dual_step * self.dS) @ factor
        )
        self.basis = self.basis @ factor @ eigenvectors / squared_eigenvalues**0.25
        self.eigenvalues = np.sqrt(squared_eigenvalues)
