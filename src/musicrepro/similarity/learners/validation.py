"""Validation of the learners' input arrays."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from musicrepro.arrays import Floats
from musicrepro.errors import InputError

MAX_MAGNITUDE = 1e60  # The SVM computes fourth powers of the features, which must not overflow.


def check_points(X: ArrayLike, inner_shape: tuple[int, ...], feature_count: int | None = None) -> Floats:
    """Return X as finite floats of shape (n, *inner_shape, d), where d is ``feature_count`` if given."""
    points = _check_finite(X, "X")
    if points.ndim != len(inner_shape) + 2 or points.shape[1:-1] != inner_shape or points.size == 0:
        expected_shape = ", ".join(["n", *map(str, inner_shape), "d"])
        raise InputError(f"X must have shape ({expected_shape}) with n and d at least 1, not {points.shape}")
    if feature_count is not None and points.shape[-1] != feature_count:
        raise InputError(f"X has {points.shape[-1]} features, but the model was fitted on {feature_count}")
    return points


def check_weights(weights: ArrayLike | None, shape: tuple[int, ...], name: str = "sample_weight") -> Floats:
    """Return ``weights`` as non-negative floats of the given shape, not all zero. None gives ones."""
    values = np.ones(shape) if weights is None else _check_finite(weights, name)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {values.shape}")
    if values.min() < 0 or values.max() == 0:
        raise InputError(f"{name} must not be negative, nor all zero")
    return values


def check_no_labels(y: ArrayLike | None) -> None:
    """Raise `InputError` unless y is None or all 1, since the order within a triplet is its label."""
    if y is not None and np.any(np.asarray(y) != 1):
        raise InputError("y must be None or all 1: order each triplet as anchor, nearer, farther instead")


def _check_finite(values: ArrayLike, name: str) -> Floats:
    # A build validates tens of thousands of small arrays, for which `check_array` is slow. NaN fails this test.
    if type(values) is np.ndarray and values.dtype == np.float64 and _get_magnitude(values) <= MAX_MAGNITUDE:
        return values
    try:
        array = check_array(
            values, dtype=np.float64, ensure_2d=False, allow_nd=True, ensure_min_samples=0, input_name=name
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of finite numbers: {error}") from error
    if (magnitude := _get_magnitude(array)) > MAX_MAGNITUDE:
        raise InputError(
            f"{name} contains a value of magnitude {magnitude:.0e}, which is too large. "
            f"The limit is {MAX_MAGNITUDE:.0e}."
        )
    return array


def _get_magnitude(array: Floats) -> float:
    return max(array.max(initial=0), -array.min(initial=0))
