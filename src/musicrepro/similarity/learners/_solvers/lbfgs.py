"""The compiled inner loop of MLR's augmented Lagrangian: L-BFGS with an exact line search.

It works on changes to L, the margins and the multipliers, so single precision is enough. The rows of
``state`` are each constraint's violation (1 - margin), its penalty, and the minimum and maximum change of
its multiplier. A multiplier update is only a shift of the violation, so several fit in one call and share the
L-BFGS history. Each item is projected by L once, and each pair is subtracted once, however many constraints
contain it. Explicit loops replace array expressions, which are slow to compile.
"""

import numpy as np
from numpy.typing import NDArray

from musicrepro.arrays import Floats, Indices, renumber_codes
from musicrepro.compute.jit import compile_kernel

Floats32 = NDArray[np.float32]
UnsignedIndices = NDArray[np.uint32]  # With unsigned indices, numba omits the check for negative ones.

HISTORY_SIZE = 8
MAX_ITERATIONS = 300
SUBPROBLEM_COUNT = 6  # The multipliers are updated between subproblems.
# A subproblem ends when its latest steps give less than this fraction of its decrease.
MIN_RECENT_PROGRESS = 0.2

fast_kernel = compile_kernel(fastmath=True, error_model="numpy")


def minimize_subproblems(
    L: Floats,
    items: Floats,
    pairs: Indices,
    pair_indices: Indices,
    state: Floats32,
    slack: Floats,
    preconditioner: tuple[Floats, Floats],
) -> tuple[Floats, Floats32]:
    """Return an improved L, and the change of the multipliers before the last subproblem.

    The ``preconditioner`` (left, right) is applied as ``left @ gradient @ right``. ``pairs`` and
    ``pair_indices`` are as in `SemidefiniteProblem`. Only the items and pairs in use are kept.
    """
    used_pairs, pair_indices = renumber_codes(pair_indices)
    used_items, pairs = renumber_codes(pairs.take(used_pairs, axis=0).T)
    items = items.take(used_items, axis=0)
    arrays = (items @ L, 2 * slack @ L, items, items.T, 2 * slack, *preconditioner)
    change = np.zeros(L.shape, np.float32)
    multiplier_changes = np.zeros(state.shape[1], np.float32)
    _run_lbfgs(
        change,
        multiplier_changes,
        tuple(np.ascontiguousarray(array, dtype=np.float32) for array in arrays),
        pairs.astype(np.uint32, order="C"),
        pair_indices.astype(np.uint32, order="C"),
        state,
        np.zeros((2, HISTORY_SIZE, *L.shape), np.float32),
        1e4 * np.vdot(L, L),
    )
    return L + change, multiplier_changes


@fast_kernel
def _run_lbfgs(
    change: Floats32,
    multiplier_changes: Floats32,
    arrays: tuple,
    pairs: UnsignedIndices,
    pair_indices: UnsignedIndices,
    state: Floats32,
    history: Floats32,
    max_squared_change: float,
) -> None:
    """Accumulate steps in ``change``, and keep the projected items and the slack's gradient up to date."""
    projections, slack_gradient, items, item_columns, slack_hessian, left, right = arrays
    steps = history[0]
    gradient_changes = history[1]
    step_scale = 1.0
    total_decrease = 0.0
    recent_decrease = 0.0
    step_count = 0
    has_pending_step = False  # Whether the latest step still lacks its change of the gradient.
    remaining_subproblems = SUBPROBLEM_COUNT
    for iteration in range(MAX_ITERATIONS):
        gradient = np.dot(item_columns, _compute_projection_gradient(projections, pairs, pair_indices, state))
        _scale_and_add(gradient, 1.0, slack_gradient, 1.0)
        if has_pending_step:
            latest = step_count % HISTORY_SIZE
            _scale_and_add(gradient_changes[latest], -1.0, gradient, 1.0)
            if _compute_dot(steps[latest], gradient_changes[latest]) <= 0:
                return
            step_count += 1
        direction = _compute_direction(gradient, steps, gradient_changes, step_count, left, right, step_scale)
        slope = _compute_dot(gradient, direction)
        if not slope < 0 or _compute_dot(change, change) > max_squared_change:
            return
        projection_changes = np.dot(items, direction)
        slack_gradient_change = np.dot(slack_hessian, direction)
        slack_slope = _compute_dot(slack_gradient, direction)
        slack_curvature = _compute_dot(slack_gradient_change, direction)
        t = _search_line(
            projections, projection_changes, pairs, pair_indices, state, slope, slack_slope, slack_curvature
        )
        _scale_and_add(projections, 1.0, projection_changes, t)
        _scale_and_add(slack_gradient, 1.0, slack_gradient_change, t)
        _scale_and_add(change, 1.0, direction, t)
        step_scale *= np.sqrt(t) if iteration else t  # Brings the next t closer to 1.
        total_decrease = total_decrease - t * slope
        recent_decrease = 0.8 * recent_decrease - t * slope
        has_pending_step = recent_decrease >= MIN_RECENT_PROGRESS * total_decrease
        if has_pending_step:
            _scale_and_add(steps[step_count % HISTORY_SIZE], 0.0, direction, t)
            _scale_and_add(gradient_changes[step_count % HISTORY_SIZE], 0.0, gradient, 1.0)
            continue
        remaining_subproblems -= 1
        if not remaining_subproblems:
            return
        for i in range(state.shape[1]):
            multiplier_change = min(max(state[0, i] * state[1, i], state[2, i]), state[3, i])
            state[0, i] += (multiplier_change - multiplier_changes[i]) / state[1, i]
            multiplier_changes[i] = multiplier_change
        total_decrease = 0.0
        recent_decrease = 0.0


@fast_kernel
def _compute_direction(
    gradient: Floats32,
    steps: Floats32,
    gradient_changes: Floats32,
    step_count: int,
    left: Floats32,
    right: Floats32,
    step_scale: float,
) -> Floats32:
    """Return the search direction, by the two-loop recursion of L-BFGS."""
    direction = gradient.copy()
    oldest = max(step_count - HISTORY_SIZE, 0)
    curvatures = np.empty(HISTORY_SIZE, np.float32)
    alphas = np.empty(HISTORY_SIZE, np.float32)
    for past in range(step_count - 1, oldest - 1, -1):
        i = past % HISTORY_SIZE
        curvatures[i] = _compute_dot(steps[i], gradient_changes[i])
        alphas[i] = _compute_dot(steps[i], direction) / curvatures[i]
        _scale_and_add(direction, 1.0, gradient_changes[i], -1.0 * alphas[i])
    _scale_and_add(direction, 0.0, np.dot(np.dot(left, direction), right), -step_scale)
    for past in range(oldest, step_count):
        i = past % HISTORY_SIZE
        beta = _compute_dot(gradient_changes[i], direction) / curvatures[i]
        _scale_and_add(direction, 1.0, steps[i], -alphas[i] - beta)
    return direction


@fast_kernel
def _scale_and_add(target: Floats32, target_factor: float, source: Floats32, source_factor: float) -> None:
    for i in range(target.size):
        target.flat[i] = (
            np.float32(target_factor) * target.flat[i] + np.float32(source_factor) * source.flat[i]
        )


@fast_kernel
def _compute_dot(first: Floats32, second: Floats32) -> float:
    total = np.float64(0)
    for i in range(first.size):
        total += first.flat[i] * second.flat[i]
    return total


@fast_kernel
def _compute_projection_gradient(
    projections: Floats32, pairs: UnsignedIndices, pair_indices: UnsignedIndices, state: Floats32
) -> Floats32:
    """Return the gradient of the smoothed hinge loss with respect to the projected items."""
    weights = np.zeros(pairs.shape[1], np.float32)
    for i in range(state.shape[1]):
        coefficient = np.float32(2) * min(max(state[0, i] * state[1, i], state[2, i]), state[3, i])
        weights[pair_indices[0, i]] -= coefficient
        weights[pair_indices[1, i]] += coefficient
    gradient = np.zeros(projections.shape, np.float32)
    for pair in range(len(weights)):
        weight = weights[pair]
        if weight:
            first = pairs[0, pair]
            second = pairs[1, pair]
            for k in range(projections.shape[1]):
                term = weight * (projections[first, k] - projections[second, k])
                gradient[first, k] += term
                gradient[second, k] -= term
    return gradient


@fast_kernel
def _search_line(
    projections: Floats32,
    projection_changes: Floats32,
    pairs: UnsignedIndices,
    pair_indices: UnsignedIndices,
    state: Floats32,
    initial_slope: float,
    slack_slope: float,
    slack_curvature: float,
) -> float:
    """Find the step length t by safeguarded Newton steps, and update the violations, which are quadratic in t."""
    zero = np.float32(0)
    pair_linear = np.empty(pairs.shape[1], np.float32)
    pair_quadratic = np.empty(pairs.shape[1], np.float32)
    for pair in range(pairs.shape[1]):
        first = pairs[0, pair]
        second = pairs[1, pair]
        cross_sum = zero
        square_sum = zero
        for k in range(projections.shape[1]):
            difference = projection_changes[first, k] - projection_changes[second, k]
            cross_sum += difference * (projections[first, k] - projections[second, k])
            square_sum += difference * difference
        pair_linear[pair] = cross_sum + cross_sum
        pair_quadratic[pair] = square_sum
    constraint_count = state.shape[1]
    linear = np.empty(constraint_count, np.float32)
    quadratic = np.empty(constraint_count, np.float32)
    for i in range(constraint_count):
        linear[i] = pair_linear[pair_indices[0, i]] - pair_linear[pair_indices[1, i]]
        quadratic[i] = pair_quadratic[pair_indices[0, i]] - pair_quadratic[pair_indices[1, i]]
    violations = state[0]
    penalties = state[1]
    min_changes = state[2]
    max_changes = state[3]
    t = np.float32(1)
    low = 0.0
    high = 0.0  # Zero until the minimum is bracketed.
    for _ in range(12):
        hinge_decrease = zero
        hinge_curvature = zero
        for i in range(constraint_count):
            unclipped = penalties[i] * (violations[i] - t * (linear[i] + t * quadratic[i]))
            change = min(max(unclipped, min_changes[i]), max_changes[i])
            margin_slope = linear[i] + (t + t) * quadratic[i]
            hinge_decrease += change * margin_slope
            hinge_curvature += penalties[i] * margin_slope * margin_slope if unclipped == change else zero
            hinge_curvature -= (change + change) * quadratic[i]
        slope = slack_slope + t * slack_curvature - hinge_decrease
        curvature = slack_curvature + hinge_curvature
        if abs(slope) < -0.01 * initial_slope:
            break
        if slope < 0:
            low = float(t)
        else:
            high = float(t)
        newton_t = t - slope / curvature if curvature > 0 else 0.0
        fallback_t = (low + high) / 2 if high else 4 * low
        t = np.float32(newton_t if low < newton_t < max(high, fallback_t) else fallback_t)
    for i in range(constraint_count):
        violations[i] -= t * (linear[i] + t * quadratic[i])
    return np.float64(t)
