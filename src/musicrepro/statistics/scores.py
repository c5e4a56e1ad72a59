"""Held-out statistics that carry what their confidence interval needs."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from musicrepro.arrays import Floats
from musicrepro.errors import InputError
from musicrepro.statistics.design import SamplingDesign

type Bounds = tuple[float, float]

PERCENT_BOUNDS = (0.0, 100.0)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """One held-out statistic, such as a method's mean score or the difference of two.

    ``+``, ``-``, ``*`` and ``/`` combine it with numbers and with other `Scores` on the same rows, by the
    delta method. If the operands have different folds, their rows stay paired and their fold variances add.

    Attributes:
        value: The statistic. NaN if it does not exist, as for an empty group.
        by_fold: The statistic in each fold. Empty if it combines different folds.
        residuals: Each row's contribution to the error of ``value``. They sum to 0.
        weights: Each row's weight in ``value``. They sum to 1.
        design: The sampling units of the rows.
        bounds: The smallest and largest possible ``value``.
        unpaired_fold_variance: The fold variance of a statistic that combines different folds.
    """

    value: float
    by_fold: Floats
    residuals: Floats
    weights: Floats
    design: SamplingDesign
    bounds: Bounds = PERCENT_BOUNDS
    unpaired_fold_variance: float = 0.0

    @classmethod
    def from_rows(
        cls,
        design: SamplingDesign,
        values: ArrayLike,
        weights: ArrayLike = 1.0,
        bounds: Bounds = PERCENT_BOUNDS,
    ) -> Scores:
        """Take the weighted mean of ``values`` in each fold, then the mean over folds.

        Args:
            design: The rows and folds.
            values: One finite number for each entry of ``np.concatenate(design.test_indices)``.
            weights: Non-negative weights in the same order. A fold whose weights are all 0 is skipped.
            bounds: The range of ``values``.
        """
        rows = np.concatenate(design.test_indices)
        folds = np.repeat(np.arange(design.fold_count), [len(indices) for indices in design.test_indices])
        values = np.asarray(values, dtype=float)
        if values.shape != rows.shape:
            raise InputError(f"values must have shape {rows.shape}, one a test row, not {values.shape}.")
        weights = np.broadcast_to(np.asarray(weights, dtype=float), rows.shape)
        fold_weights = np.bincount(folds, weights, design.fold_count)
        by_fold = _divide(np.bincount(folds, weights * values, design.fold_count), fold_weights)
        value = _average_folds(by_fold)
        divisors = np.where(fold_weights == 0, np.inf, fold_weights * np.count_nonzero(fold_weights))
        weights = weights * (1 / divisors).take(folds)
        residuals = np.bincount(rows, weights * (values - value), design.row_count).astype(float, copy=False)
        row_weights = np.bincount(rows, weights, design.row_count).astype(float, copy=False)
        return cls(value, by_fold, residuals, row_weights, design, bounds)

    @classmethod
    def from_folds(
        cls, design: SamplingDesign, by_fold: ArrayLike, bounds: Bounds = PERCENT_BOUNDS
    ) -> Scores:
        """Wrap a statistic that has no held-out rows, such as a training score. It varies by fold only."""
        values = np.asarray(by_fold, dtype=float)
        weights = np.full(design.row_count, 1 / design.row_count)
        return cls(_average_folds(values), values, np.zeros(design.row_count), weights, design, bounds)

    @cached_property
    def fold_variance(self) -> float:
        """Nadeau and Bengio's corrected variance of the mean over folds. 0 with a single fold."""
        values = self.by_fold[~np.isnan(self.by_fold)]
        if len(values) < 2:
            return self.unpaired_fold_variance
        return float(values.var(ddof=1) * (1 / len(values) + self.design.test_ratio))

    def __repr__(self) -> str:
        return f"Scores(value={self.value:.6g}, fold_count={len(self.by_fold)})"

    def __add__(self, other: Scores | float) -> Scores:
        return _combine_scores(operator.add, self, other)

    def __sub__(self, other: Scores | float) -> Scores:
        return _combine_scores(operator.sub, self, other)

    def __mul__(self, other: Scores | float) -> Scores:
        return _combine_scores(operator.mul, self, other)

    def __truediv__(self, other: Scores | float) -> Scores:
        return _combine_scores(_divide, self, other)

    def __rsub__(self, other: float) -> Scores:
        return _combine_scores(operator.sub, other, self)

    def __rtruediv__(self, other: float) -> Scores:
        return _combine_scores(_divide, other, self)

    def __neg__(self) -> Scores:
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__


def _combine_scores(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Scores:
    if isinstance(left, Real):
        left = _make_constant(float(left), right)
    if isinstance(right, Real):
        right = _make_constant(float(right), left)
    if not (isinstance(left, Scores) and isinstance(right, Scores)):
        return NotImplemented
    if not left.design.has_same_rows(right.design):
        raise InputError("These scores come from different data, so they cannot be paired.")

    left_slope, right_slope = _compute_slopes(operation, left.value, right.value)
    if left.design.has_same_folds(right.design) and len(left.by_fold) == len(right.by_fold) > 0:
        by_fold = operation(left.by_fold, right.by_fold)
        unpaired_fold_variance = 0.0
    else:
        by_fold = np.empty(0)
        unpaired_fold_variance = left_slope**2 * left.fold_variance + right_slope**2 * right.fold_variance
    return Scores(
        value=float(operation(left.value, right.value)),
        by_fold=by_fold,
        residuals=left_slope * left.residuals + right_slope * right.residuals,
        weights=left.weights if left.weights is right.weights else (left.weights + right.weights) / 2,
        # Prefer groups to items as units, then the larger training sets: a baseline may ignore its own.
        design=min(
            left.design, right.design, key=lambda design: (design.item_groups is None, design.test_ratio)
        ),
        bounds=_combine_bounds(operation, left.bounds, right.bounds),
        unpaired_fold_variance=unpaired_fold_variance,
    )


def _make_constant(value: float, template: Scores) -> Scores:
    return replace(
        template,
        value=value,
        by_fold=np.full_like(template.by_fold, value),
        residuals=np.zeros_like(template.residuals),
        bounds=(value, value),
        unpaired_fold_variance=0.0,
    )


def _compute_slopes(operation: Callable[[Any, Any], Any], left: float, right: float) -> tuple[float, float]:
    """Return the partial derivatives of ``operation`` at (``left``, ``right``)."""
    if operation is _divide:
        return float(_divide(1.0, right)), float(_divide(-left, right**2))
    if operation is operator.mul:
        return right, left
    return 1.0, operation(0.0, 1.0)


def _combine_bounds(operation: Callable[[Any, Any], Any], left: Bounds, right: Bounds) -> Bounds:
    """Apply ``operation`` by interval arithmetic."""
    if operation is _divide and right[0] < 0 <= right[1]:
        return -math.inf, math.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        corners = (np.divide if operation is _divide else operation)(np.array(left)[:, None], np.array(right))
    corners[np.isnan(corners)] = 0.0  # 0 / 0, 0 * inf
    return float(corners.min()), float(corners.max())


def _divide(numerator: Any, denominator: Any) -> Any:
    """Divide, with NaN where ``denominator`` is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def _average_folds(by_fold: Floats) -> float:
    values = by_fold[~np.isnan(by_fold)]
    return float(values.mean()) if len(values) else math.nan
