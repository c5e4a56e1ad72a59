"""The compiled kernels of ``SampledWRMF``. Imported only by a fit, since importing numba is slow.

Adam updates every row at every step, because momentum continues where the gradient is zero. The moments of
a row that is not sampled only decay by known factors, so its pending steps are applied together when it is
next read. Fast math is off, so that every processor gives identical results.
"""

from collections.abc import Sequence

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from musicrepro.arrays import Floats, Indices, Mask
from musicrepro.compute.jit import compile_kernel

Floats32 = NDArray[np.float32]

FIRST_MOMENT_DECAY = 0.9
SECOND_MOMENT_DECAY = 0.999
EPSILON = 1e-8
# The factor on first moment / √(second moment) in a step with zero gradient.
MOMENTUM_RATIO_DECAY = FIRST_MOMENT_DECAY / SECOND_MOMENT_DECAY**0.5
MOMENTUM_HORIZON = 300  # Steps after which the first moment is negligible.
STEADY_STATE_STEP = 30_000  # Steps after which the second moment is too, and the step size is constant.
VECTOR_WIDTH = 8  # Rows are padded to a multiple of this, since a loop's scalar remainder is slow.

# Indices on the second axis of the optimizer's state.
VALUE = 0
GRADIENT = 1
FIRST_MOMENT = 2
SECOND_MOMENT = 3


class LazyAdam:
    """Adam on a table with a row for each user and each song, which holds the factors and then the bias.

    Each of the ``penalties`` has its own copy of the table. The copies of a row are adjacent in memory,
    since loading a row is the main cost.
    """

    def __init__(
        self, initial_values: Floats, learning_rate: float, step_count: int, penalties: Sequence[float]
    ) -> None:
        row_count, column_count = initial_values.shape
        self._penalties = np.array(penalties, np.float32)
        self._column_count = column_count
        width = len(penalties) * column_count
        self._state = np.zeros((row_count, 4, width + -width % VECTOR_WIDTH), np.float32)
        self._values = self._state[:, VALUE, :width]
        self._values[:] = np.tile(initial_values.astype(np.float32), len(penalties))
        self._first_pending_steps = np.ones(row_count, np.intp)
        self._step = 1
        steps = np.arange(min(step_count + 1, STEADY_STATE_STEP) + 1 + MOMENTUM_HORIZON)
        first_moment_bias = np.maximum(1 - FIRST_MOMENT_DECAY**steps, 1 - FIRST_MOMENT_DECAY)
        step_sizes = learning_rate * np.sqrt(1 - SECOND_MOMENT_DECAY**steps) / first_moment_bias
        # A row's total displacement from each step on, per unit of the moment ratio.
        self._displacements = np.correlate(step_sizes, MOMENTUM_RATIO_DECAY ** steps[: MOMENTUM_HORIZON + 1])
        # The factors on the two moments and on their ratio after each number of steps.
        decays = np.power([FIRST_MOMENT_DECAY, SECOND_MOMENT_DECAY, MOMENTUM_RATIO_DECAY], steps[:, None])
        self._decays = np.where(decays > 1e-12, decays, 0)  # Subnormal numbers are very slow.

    def run_steps(self, user_rows: Indices, song_rows: Indices, liked: Mask, song_bias: bool) -> None:
        """Take one step for each batch, which is one row of ``user_rows`` and of ``song_rows``."""
        for batch in np.hstack([user_rows, song_rows]):
            self._update_rows(batch)
            add_gradient(self._state, batch, liked, self._penalties, self._column_count, bool(song_bias))
            self._step += 1

    def get_values(self) -> list[Floats32]:
        """Return each penalty's table after all steps so far."""
        self._update_rows(np.arange(len(self._state)))
        return np.hsplit(self._values, len(self._penalties))

    def _update_rows(self, rows: Indices) -> None:
        _apply_pending_steps(
            self._state, self._first_pending_steps, rows, self._step, self._displacements, self._decays
        )


@compile_kernel(error_model="numpy")
def add_gradient(
    state: Floats32, batch: Indices, liked: Mask, penalties: Floats32, column_count: int, song_bias: bool
) -> None:
    """Add the gradient of Σ (y - p·q - b)² + (λ/2)(‖p‖² + ‖q‖² + b²). ``batch`` is user rows, then song rows."""
    for pair in range(len(liked)):
        user = uint64(batch[pair])
        song = uint64(batch[len(liked) + pair])
        for copy in range(uint64(len(penalties))):
            penalty = penalties[copy]
            first_column = copy * uint64(column_count)
            bias_column = first_column + uint64(column_count - 1)
            score = state[song, VALUE, bias_column]
            for k in range(first_column, bias_column):
                score += state[user, VALUE, k] * state[song, VALUE, k]
            score_gradient = np.float32(2) * (score - np.float32(liked[pair]))
            for k in range(first_column, bias_column):
                p = state[user, VALUE, k]
                q = state[song, VALUE, k]
                state[user, GRADIENT, k] += score_gradient * q + penalty * p
                state[song, GRADIENT, k] += score_gradient * p + penalty * q
            if song_bias:
                state[song, GRADIENT, bias_column] += (
                    score_gradient + penalty * state[song, VALUE, bias_column]
                )


@compile_kernel(error_model="numpy")
def _apply_pending_steps(
    state: Floats32,
    first_pending_steps: Indices,
    rows: Indices,
    step: int,
    displacements: Floats,
    decays: Floats,
) -> None:
    """Apply the rows' steps before ``step``: one with the stored gradient, and the rest with zero gradient."""
    # Repeated rows are dropped first, and without a branch, which the processor could not predict.
    distinct_rows = np.empty(len(rows), np.uint64)
    first_steps = np.empty(len(rows), np.intp)
    distinct_count = 0
    for row in rows:
        distinct_rows[distinct_count] = row
        first_steps[distinct_count] = first_pending_steps[row]
        distinct_count += first_pending_steps[row] != step
        first_pending_steps[row] = step
    for index in range(distinct_count):
        row = distinct_rows[index]
        first_step = first_steps[index]
        pending_count = min(step - first_step, STEADY_STATE_STEP)
        remaining_displacement = decays[pending_count, 2] * displacements[min(step, STEADY_STATE_STEP)]
        step_size = np.float32(displacements[min(first_step, STEADY_STATE_STEP)] - remaining_displacement)
        first_decay = np.float32(decays[pending_count - 1, 0])
        second_decay = np.float32(decays[pending_count - 1, 1])
        for k in range(state.shape[2]):
            gradient = state[row, GRADIENT, k]
            first_moment = np.float32(FIRST_MOMENT_DECAY) * state[row, FIRST_MOMENT, k]
            first_moment += np.float32(1 - FIRST_MOMENT_DECAY) * gradient
            second_moment = np.float32(SECOND_MOMENT_DECAY) * state[row, SECOND_MOMENT, k]
            second_moment += np.float32(1 - SECOND_MOMENT_DECAY) * gradient**2
            state[row, VALUE, k] -= step_size * first_moment / (np.sqrt(second_moment) + np.float32(EPSILON))
            state[row, GRADIENT, k] = 0
            state[row, FIRST_MOMENT, k] = first_decay * first_moment
            state[row, SECOND_MOMENT, k] = second_decay * second_moment


@compile_kernel()
def find_missing_cells(ranks: Indices, missing_before: Indices, search_starts: Indices) -> Indices:
    """Return the index of the missing cell of each rank: the rank plus the number of rated cells before it.

    ``missing_before`` counts the missing cells before each rated cell. The linear search in it
    for each rank begins at its entry of ``search_starts``.
    """
    cells = np.empty_like(ranks)
    for index, rank in enumerate(ranks):
        rated_count = search_starts[index]
        while rated_count < len(missing_before) and missing_before[rated_count] <= rank:
            rated_count += 1
        cells[index] = rank + rated_count
    return cells
