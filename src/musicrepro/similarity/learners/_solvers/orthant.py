"""The problem of the SVM and of DMLR, and its cone for the interior-point method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from musicrepro.arrays import Floats
from musicrepro.similarity.learners._solvers.interior_point import DUAL_SIGNS, make_cholesky_solver
from musicrepro.similarity.learners.triplets import compute_hinge_loss


class Penalty(NamedTuple):
    """½‖w‖² or, if ``linear``, Σ w."""

    linear: bool
    nonnegative: bool = True


class DiagonalProblem:
    """Minimize the penalty plus Σ cost·max(0, 1 - Aw). Holds the best primal and dual bounds so far."""

    def __init__(self, A: Floats, costs: Floats, penalty: Penalty, column_scales: Floats) -> None:
        self.A = A
        self.costs = costs
        self.penalty = penalty
        self.column_scales = column_scales
        self.best_w = np.zeros(A.shape[1])
        self.best_y = costs
        self.upper_bound = float(costs.sum())
        self.lower_bound = 0.0

    @property
    def duality_gap(self) -> float:
        return max(0.0, 1 - self.lower_bound / self.upper_bound)

    def compute_solution(self) -> tuple[Floats, Floats, float]:
        """Return the best w so far, its margins and its objective."""
        return self.best_w, self.A @ self.best_w, self.upper_bound

    def update_bounds(self, w: Floats, y: Floats) -> Floats:
        """Tighten the bounds with weights w and multipliers y, and return Aᵀy."""
        penalty = w.sum() if self.penalty.linear else w @ w / 2
        objective = float(penalty + compute_hinge_loss(self.A @ w, self.costs))
        if objective <= self.upper_bound * (1 + 1e-13):
            self.best_w = w
            self.upper_bound = objective
        dual_weights = y @ self.A
        clipped = np.maximum(dual_weights, 0) if self.penalty.nonnegative else dual_weights
        bound = y.sum() / max(1, clipped.max()) if self.penalty.linear else y.sum() - clipped @ clipped / 2
        if bound > self.lower_bound:
            self.best_y = y
            self.lower_bound = float(bound)
        return dual_weights


def _solve_complementarity(difference: Floats, product: float) -> Floats:
    """Return the positive a that solves a - b = ``difference`` and a·b = ``product``."""
    larger_root = (np.abs(difference) + np.sqrt(difference**2 + 4 * product)) / 2
    return np.where(difference > 0, larger_root, product / larger_root)


class OrthantCone:
    """The `Cone` of the weights w and, if they are constrained to w ≥ 0, their multipliers z."""

    def __init__(self, problem: DiagonalProblem) -> None:
        feature_count = problem.A.shape[1]
        self.set_problem(problem)
        self.is_linear = problem.penalty.linear
        self.is_bounded = problem.penalty.nonnegative
        self.degree = feature_count if self.is_bounded else 0
        self.w = np.zeros(feature_count)
        self.z = np.zeros(feature_count)
        self.dw = np.zeros(feature_count)
        self.dz = np.zeros(feature_count)
        if self.is_bounded:  # This initial point adapts to the scale of each feature.
            self.z = 1 + problem.column_scales * problem.costs.mean()
            self.w = problem.costs.mean() / self.z

    @np.errstate(over="ignore")
    def set_problem(self, problem: DiagonalProblem, *, approximate: bool = False) -> None:
        """Keep w and z for other rows. ``approximate`` iterations use single precision, and certify nothing."""
        self.problem = problem
        self.A: NDArray = problem.A.astype(np.float32 if approximate else float, copy=False)
        self.is_approximate = approximate

    def center_duals(self, barrier: float) -> tuple[Floats, Floats]:
        """Return the duals and slacks that fit the current margins, and whose products all equal ``barrier``."""
        costs = self.problem.costs
        residuals = DUAL_SIGNS * ((self.A @ self.w - 1) * costs / (2 * barrier))
        duals = costs / (1 + _solve_complementarity(2 * residuals, 1))
        return duals, barrier / duals

    def set_warm_start(self, w: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Start near an approximate solution for the penalty ½‖w‖². Return the initial duals and slacks."""
        costs = self.problem.costs
        dual_scale = y.mean()
        barrier = 1e-5 * dual_scale
        shifted_y = y - dual_scale * (self.A @ w - 1)
        self.w = _solve_complementarity(y @ self.A, barrier)
        self.z = barrier / self.w
        duals = _solve_complementarity(np.array([shifted_y, costs - shifted_y]), barrier * dual_scale)
        return duals * costs / duals.sum(axis=0), barrier / duals

    def evaluate_iterate(self, y: Floats) -> tuple[Floats, float]:
        if self.is_approximate:
            self.dual_weights = y @ self.A
            return self.A @ self.w.astype(self.A.dtype), np.inf
        # A weight that decreases faster than its multiplier is converging to 0.
        w = np.where(self.dw * self.z >= self.dz * self.w, self.w, 0)
        self.dual_weights = self.problem.update_bounds(w, y)
        return self.A @ self.w, self.problem.duality_gap

    def factorize_system(self, diagonal: Floats) -> None:
        """Factorize the normal equations in the features or in the constraints, whichever are fewer."""
        self.diagonal = diagonal
        self.curvature = self.z / self.w if self.is_bounded else np.zeros(len(self.w))
        if not self.is_linear:
            self.curvature += 1
        self.is_wide = len(diagonal) < len(self.w)
        rows = self.A if self.is_wide else self.A.T
        scaled = rows * (1 / np.sqrt(self.curvature if self.is_wide else diagonal))
        system = (scaled @ scaled.T).astype(float, copy=False)
        system.flat[:: len(system) + 1] += diagonal if self.is_wide else self.curvature
        self.solve_system = make_cholesky_solver(system)

    def compute_direction(self, residual: Floats, target: float) -> Floats:
        correction = (target - self.dw * self.dz) / self.w if self.is_bounded and target else 0
        dual_residual = self.dual_weights - (1 if self.is_linear else self.w) + correction
        if self.is_wide:
            dy = self.solve_system(residual - self.A @ (dual_residual / self.curvature))
            self.dw = (dual_residual + dy @ self.A) / self.curvature
        else:
            self.dw = self.solve_system(dual_residual + (residual / self.diagonal) @ self.A)
            dy = (residual - self.A @ self.dw.astype(self.A.dtype)) / self.diagonal
        if self.is_bounded:
            self.dz = correction - self.z * (1 + self.dw / self.w)
        return dy

    def compute_decrease_rates(self) -> tuple[float, float]:
        return (-(self.dw / self.w).min(), -(self.dz / self.z).min()) if self.is_bounded else (0, 0)

    def compute_complementarity(self, primal_step: float, dual_step: float) -> float:
        return float((self.w + primal_step * self.dw) @ (self.z + dual_step * self.dz))

    def take_step(self, primal_step: float, dual_step: float) -> None:
        self.w = self.w + primal_step * self.dw
        self.z = self.z + dual_step * self.dz
