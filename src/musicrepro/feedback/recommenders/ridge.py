"""The compiled kernel of ``WRMF``. Imported only by a fit, since importing numba is slow."""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from musicrepro.arrays import Indices
from musicrepro.compute.jit import compile_kernel

Floats32 = NDArray[np.float32]

CONJUGATE_GRADIENT_STEPS = 3  # Per row and pass. Each pass starts from the previous solution.
# Over-relaxation about halves the number of passes. Any factor below 2 still lowers a quadratic loss.
OVERRELAXATION = 1.5


@compile_kernel(nogil=True, fastmath=True, error_model="numpy")
def update_rows(
    vectors: Floats32,
    fixed_vectors: Floats32,
    row_starts: Indices,
    columns: Indices,
    weights: Floats32,
    targets: Floats32,
    offset: Floats32,
) -> None:
    """Move each row x of ``vectors`` toward the solution of (I + Σ weight·zzᵀ)x = offset + Σ target·z.

    The sums run over the rows z of ``fixed_vectors`` that the CSR structure pairs with x.
    """
    # With a constant dimension, LLVM would unroll these loops instead of vectorizing them.
    dimension = vectors.shape[1]
    residual = np.empty_like(offset)
    direction = np.empty_like(offset)
    hessian_product = np.empty_like(offset)
    for row in range(len(vectors)):
        cells = range(uint64(row_starts[row]), uint64(row_starts[row + 1]))
        for k in range(dimension):
            residual[k] = offset[k] - vectors[row, k]
        for cell in cells:
            column = uint64(columns[cell])
            error = targets[cell] - weights[cell] * _compute_dot(fixed_vectors[column], vectors[row])
            for k in range(dimension):
                residual[k] += error * fixed_vectors[column, k]
        squared_norm = _compute_dot(residual, residual)
        beta = np.float32(0)
        direction[:] = 0
        for _ in range(CONJUGATE_GRADIENT_STEPS):
            for k in range(dimension):
                component = residual[k] + beta * direction[k]
                hessian_product[k] = component
                direction[k] = component
            for cell in cells:
                column = uint64(columns[cell])
                coefficient = weights[cell] * _compute_dot(fixed_vectors[column], direction)
                for k in range(dimension):
                    hessian_product[k] += coefficient * fixed_vectors[column, k]
            curvature = _compute_dot(direction, hessian_product)
            if curvature < 1e-20:
                break
            step_size = squared_norm / curvature
            for k in range(dimension):
                vectors[row, k] += np.float32(OVERRELAXATION) * step_size * direction[k]
                residual[k] -= step_size * hessian_product[k]
            previous_squared_norm = squared_norm
            squared_norm = _compute_dot(residual, residual)
            beta = squared_norm / previous_squared_norm


@compile_kernel(fastmath=True)
def _compute_dot(first: Floats32, second: Floats32) -> np.float32:
    total = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
