"""MLR by an augmented Lagrangian on W = LLᵀ, in time linear in the number of constraints.

Each subproblem minimizes tr(W) plus a smoothed hinge loss, and then adds penalty·(1 - margin) to each
multiplier, clipped to [0, cost]. The constants affect only the speed: the problem's bounds certify the result.
"""

import numpy as np

from musicrepro.arrays import Floats
from musicrepro.similarity.learners._solvers.lbfgs import minimize_subproblems
from musicrepro.similarity.learners._solvers.semidefinite import (
    SemidefiniteProblem,
    compute_lowest_eigenpairs,
)

INITIAL_RANK = 16
MIN_PENALTY_SCALE = 0.5
MAX_PENALTY_SCALE = 6.0
MIN_ACTIVE_RADIUS = 0.5


def solve_augmented_lagrangian(problem: SemidefiniteProblem, tol: float, max_iterations: int) -> None:
    """Update the problem's bounds with factors L and multipliers y, until the duality gap is within ``tol``."""
    costs = problem.costs
    L = compute_lowest_eigenpairs(problem.initial_slack, INITIAL_RANK)[1]
    L = L / np.sqrt(np.abs(problem.compute_margins(L)).mean())
    y = np.zeros(len(costs))
    slack = np.eye(problem.dimension)
    mean_multiplier = min(costs.mean(), 10.0)
    penalty_scale = MAX_PENALTY_SCALE
    active_radius = np.inf
    for _ in range(max_iterations):
        far, near = problem.compute_distances(L)
        margins = far - near
        penalties = penalty_scale * (y + mean_multiplier) / 2
        # A constraint is inactive if its margin is far from 1 and its multiplier is at the matching bound.
        active = np.where(margins > 1, y > 0, y < costs) | (np.abs(margins - 1) <= active_radius)
        state = np.array([1 - margins, penalties, -y, costs - y], dtype=np.float32).compress(active, axis=1)
        # Discounting the trace trades part of the tolerance for dual feasibility.
        discount = min(tol / 3 * problem.upper_bound / np.vdot(L, L), 0.1)
        is_unclipped = np.abs(y + penalties * (1 - margins) - costs / 2) < costs / 2
        curvatures = active * penalties * (is_unclipped + 0.02)
        preconditioner = _make_preconditioner(problem, L, 2 * curvatures * (far + near))
        discounted_slack = slack - discount * np.eye(problem.dimension)
        pair_indices = problem.pair_indices.compress(active, axis=1)
        next_L, multiplier_changes = minimize_subproblems(
            L, problem.items, problem.pairs, pair_indices, state, discounted_slack, preconditioner
        )
        if not np.abs(next_L).max() < 1e12:  # The features' scales differ too much for single precision.
            return
        last_y = y.copy()
        last_y[active] += multiplier_changes
        next_margins = problem.compute_margins(next_L)
        next_y, next_loss = _update_multipliers(next_margins, last_y, costs, penalties)
        _, loss = _update_multipliers(margins, last_y, costs, penalties)
        objective_change = (1 - discount) * np.sum(next_L**2 - L**2) + next_loss - loss
        if not (active.all() or objective_change <= 0):
            active_radius = np.inf  # The active set was too small: repeat with all constraints.
            continue
        L = next_L
        y = next_y
        slack = problem.compute_slack(y)
        problem.update_bounds(L, y, next_margins, slack)
        if problem.duality_gap <= tol:
            return

        active_radius = max(
            1.5 * np.sort(np.abs(next_margins - margins))[len(y) * 99 // 100], MIN_ACTIVE_RADIUS
        )
        if y.any():
            mean_multiplier = y[y > 0].mean()
        # A larger penalty improves the upper bound and a smaller one the lower bound. Favor the looser bound.
        lagrangian = np.vdot(L, L) + y @ (1 - next_margins)
        if problem.upper_bound - lagrangian > 1.5 * abs(lagrangian - problem.lower_bound):
            penalty_scale = min(penalty_scale * 1.5, MAX_PENALTY_SCALE)
        else:
            penalty_scale = max(penalty_scale / 1.4, MIN_PENALTY_SCALE)
        L = _adjust_rank(L, slack, min(problem.duality_gap, 0.01))


def _update_multipliers(margins: Floats, y: Floats, costs: Floats, penalties: Floats) -> tuple[Floats, float]:
    """Return the next multipliers, and the smoothed hinge loss."""
    next_y = np.clip(y + penalties * (1 - margins), 0, costs)
    return next_y, float(next_y @ (1 - margins) - np.sum((next_y - y) ** 2 / penalties) / 2)


def _make_preconditioner(problem: SemidefiniteProblem, L: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the two factors of a Kronecker product that approximates the inverse Hessian.

    They omit the products of a constraint's far and near differences, so that they are sums over pairs.
    """
    rank = L.shape[1]
    hessian = problem.sum_outer_products(weights, weights)
    damping = 3 * rank + 1e-6 * np.trace(hessian)
    left = np.linalg.inv(hessian + damping * np.eye(problem.dimension)) * rank
    eigenvalues, eigenvectors = np.linalg.eigh(L.T @ hessian @ L)
    return left, (eigenvectors / np.sqrt(eigenvalues / (eigenvalues[-1] or 1) + 0.01)) @ eigenvectors.T


def _adjust_rank(L: Floats, slack: Floats, relative_error: float) -> Floats:
    """Drop singular directions of L below a threshold, and add those in which the slack is negative."""
    U, singular_values, _ = np.linalg.svd(L)
    rank = int(np.sum(singular_values**2 >= 1e-4 * relative_error * singular_values[0] ** 2))
    null_space = U[:, rank:]
    eigenvalues, eigenvectors = compute_lowest_eigenpairs(null_space.T @ slack @ null_space, 2 + rank // 8)
    new_directions = null_space @ eigenvectors[:, eigenvalues < 0]
    # New columns are smaller than the current error, so that they do not undo the progress.
    new_columns = new_directions * singular_values[0] * np.sqrt(relative_error / 100)
    return np.hstack([U[:, :rank] * singular_values[:rank], new_columns])
