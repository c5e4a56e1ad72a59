"""The solver of the SVM and of DMLR: a penalty on one weight per feature, plus a hinge loss."""

import numpy as np
from scipy import optimize
from scipy.linalg import lstsq

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.similarity.learners._solvers.interior_point import run_predictor_corrector
from musicrepro.similarity.learners._solvers.orthant import DiagonalProblem, OrthantCone, Penalty

SCREENING_THRESHOLD = 400  # With more constraints and more features than this, a working set is used.
MAX_WARM_START_GAP = 0.05  # From a larger duality gap, a warm start takes more iterations than a cold one.
BOUNDARY_FRACTION = 0.995
INITIAL_DUAL_FRACTION = 0.25  # Of each cost. Most constraints end up satisfied, with a multiplier of 0.
MIN_MERGING_SIZE = 25_000  # With fewer elements in A, an iteration takes about constant time.
UNDECIDED_RESERVE = 1.5  # The factor on the estimated number of rows that can still change sides.


def solve_diagonal(A: Floats, costs: Floats, penalty: Penalty, tol: float) -> DiagonalProblem:
    """Solve on a working set of rows and columns, which grows until the full duality gap is within ``tol``."""
    problem = DiagonalProblem(A, costs, penalty, np.maximum(A.max(axis=0), -A.min(axis=0)))
    problem.update_bounds(problem.best_w, costs)  # w = 0 may be optimal.
    if problem.duality_gap <= tol:
        return problem
    rows = np.full(len(A), True)
    columns = problem.column_scales > 0
    warm_start = None
    if min(A.shape) > SCREENING_THRESHOLD and penalty.nonnegative:
        w, y = _approximate_solution(problem)
        problem.update_bounds(w, y)
        use_warm_start = problem.duality_gap < MAX_WARM_START_GAP and not penalty.linear
        rows, columns = _select_working_set(A, w, y, reserve=0.2 if use_warm_start else 1)
        warm_start = (w[columns], y[rows]) if use_warm_start else None
    while True:
        submatrix = A if rows.all() else A[rows]
        submatrix = submatrix if columns.all() else submatrix.compress(columns, axis=1)
        subproblem = DiagonalProblem(submatrix, costs[rows], penalty, problem.column_scales[columns])
        _solve_subproblem(subproblem, tol, warm_start)
        w = np.zeros(len(columns))
        w[columns] = subproblem.best_w
        y = np.zeros(len(rows))
        y[rows] = subproblem.best_y
        problem.update_bounds(np.where(problem.column_scales > 0, w, 0), y)
        if problem.duality_gap <= tol:
            return problem
        needed_rows, needed_columns = _select_working_set(A, w, y)
        can_grow = (needed_rows & ~rows).any() or (needed_columns & ~columns).any()
        if not (warm_start or can_grow):
            return problem
        rows |= needed_rows
        columns |= needed_columns
        warm_start = None


def _solve_subproblem(problem: DiagonalProblem, tol: float, warm_start: tuple[Floats, Floats] | None) -> None:
    cold_duals = np.outer([INITIAL_DUAL_FRACTION, 1 - INITIAL_DUAL_FRACTION], problem.costs)
    cold_start = (cold_duals, np.ones_like(cold_duals))
    if not warm_start and _is_tall(problem):
        _solve_by_merging(OrthantCone(problem), *cold_start, tol)
    if problem.duality_gap > tol:
        cone = OrthantCone(problem)
        duals, slacks = cone.set_warm_start(*warm_start) if warm_start else cold_start
        _solve_directly(cone, duals, slacks, tol)


def _is_tall(problem: DiagonalProblem) -> bool:
    """Return whether the problem has so many rows that merging them saves time."""
    row_count, column_count = problem.A.shape
    return row_count > 4 * column_count and problem.A.size > MIN_MERGING_SIZE


def _solve_directly(cone: OrthantCone, duals: Floats, slacks: Floats, tol: float) -> None:
    # The tighter tolerance costs an iteration or two, and separates the margins that equal 1.
    run_predictor_corrector(cone, duals, slacks, tol / 100, BOUNDARY_FRACTION)
    _polish_solution(cone.problem)


def _solve_by_merging(cone: OrthantCone, duals: Floats, slacks: Floats, tol: float) -> None:
    """Iterate until a third of the rows are clearly violated or satisfied, and continue with those merged.

    If a row was misjudged, or single precision fails, the problem's duality gap stays above ``tol``.
    """
    problem = cone.problem
    costs = problem.costs

    def count_undecided_rows(duals: Floats) -> int:
        # A row counts as 1 if its multiplier is halfway between its bounds, and as 0 at a bound.
        count = 4 * (duals[0] / costs) @ (duals[1] / costs)
        return int(UNDECIDED_RESERVE * (count + len(cone.w)))

    def can_merge(duals: Floats) -> bool:
        return count_undecided_rows(duals) < len(costs) * 2 / 3

    cone.set_problem(problem, approximate=True)
    with np.errstate(over="ignore"):
        duals, slacks = np.array([duals, slacks], np.float32)
    if not (iterate := run_predictor_corrector(cone, duals, slacks, tol, BOUNDARY_FRACTION, can_merge)):
        return
    duals, slacks = np.array(iterate, float)
    residuals = slacks[0] - slacks[1]
    kept_count = count_undecided_rows(duals)
    kept_rows = np.argpartition(costs * np.abs(residuals) / duals.min(axis=0), kept_count)[:kept_count]
    merged_problem, row_weights = _merge_rows(problem, kept_rows, residuals < 0)
    cone.set_problem(merged_problem)
    solve = _solve_by_merging if _is_tall(merged_problem) else _solve_directly
    solve(cone, *cone.center_duals(np.mean(duals * slacks)), tol)
    y = merged_problem.best_y[kept_count:] @ row_weights
    y[kept_rows] = merged_problem.best_y[:kept_count]
    problem.update_bounds(merged_problem.best_w, y)


def _merge_rows(
    problem: DiagonalProblem, kept_rows: Indices, is_violated: Mask
) -> tuple[DiagonalProblem, Floats]:
    """Replace the other rows by the mean of the violated and of the satisfied ones. Also return the means' weights.

    The hinge loss is linear within each group, so the optimum is unchanged if the groups are right.
    """
    group_costs = np.array([is_violated, ~is_violated]) * problem.costs
    group_costs[:, kept_rows] = 0
    group_costs = group_costs[group_costs.any(axis=1)]
    total_costs = group_costs.sum(axis=1)
    row_weights = group_costs / total_costs[:, None]
    A = np.vstack([problem.A.take(kept_rows, axis=0), row_weights @ problem.A])
    costs = np.concatenate([problem.costs[kept_rows], total_costs])
    return DiagonalProblem(A, costs, problem.penalty, problem.column_scales), row_weights


def _approximate_solution(problem: DiagonalProblem) -> tuple[Floats, Floats]:
    """Return approximate w and y by L-BFGS on the dual. A proximal term smooths a linear penalty."""
    A = problem.A.astype(np.float32)
    is_linear = problem.penalty.linear
    linear_coefficient = 1 if is_linear else 0
    quadratic_coefficient = float(np.mean(problem.column_scales)) if is_linear else 1.0

    def compute_weights(y: Floats) -> Floats:
        return np.maximum(center + (y.astype(np.float32) @ A - linear_coefficient) / quadratic_coefficient, 0)

    def compute_dual_loss(y: Floats) -> tuple[float, Floats]:
        w = compute_weights(y)
        return quadratic_coefficient * float(w @ w) / 2 - y.sum(), A @ w.astype(np.float32) - np.ones(len(y))

    bounds = optimize.Bounds(0, problem.costs)
    options = {"maxiter": 60 if is_linear else 200, "ftol": 0}
    center: Floats = np.zeros(A.shape[1])
    y = np.zeros(len(A))
    for _ in range(4 if is_linear else 1):  # Each proximal iteration reduces the bias of the smoothing.
        y = optimize.minimize(
            compute_dual_loss, y, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
        center = compute_weights(y)
    return center, y


def _select_working_set(A: Floats, w: Floats, y: Floats, reserve: float = 1) -> tuple[Mask, Mask]:
    """Return the active rows and columns, plus the nearest inactive ones in proportion to ``reserve``."""
    margins = A @ w
    dual_weights = y @ A
    row_fraction = np.mean(margins < 1.01)
    column_fraction = np.mean(w > 0)
    row_quantile = min(1, row_fraction + reserve * (0.2 * row_fraction + 0.03))
    column_quantile = max(0, 1 - column_fraction - reserve * (0.35 * column_fraction + 0.03))
    rows = margins <= np.quantile(margins, row_quantile)
    columns = dual_weights >= np.quantile(dual_weights, column_quantile)
    return rows, columns


def _polish_solution(problem: DiagonalProblem) -> None:
    """Make the margins near 1 exactly 1, so that the barrier's residual error does not decide ties."""
    w = problem.best_w.copy()
    support = w != 0
    A = problem.A[:, support]
    residuals = problem.A @ w - 1
    tight_rows = A[np.abs(residuals) <= 1e-6]
    violated = residuals < -1e-6
    if not problem.penalty.linear:
        w[support] = problem.costs[violated] @ A[violated]
    for _ in range(2):  # The second pass removes the rounding error of the first, which grows with C.
        error = 1 - tight_rows @ w[support]
        if np.abs(error).max(initial=0) > 1e-13:
            w[support] += lstsq(tight_rows, error, cond=1e-10, lapack_driver="gelsy")[0]
    w[(w if problem.penalty.nonnegative else np.abs(w)) * problem.column_scales < 1e-12] = 0
    problem.update_bounds(w, problem.best_y)
