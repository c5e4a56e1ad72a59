"""Random-effects meta-analysis of one effect over a few data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from musicrepro.errors import InputError
from musicrepro.statistics.estimate import Difference, Estimate


@dataclass(frozen=True)
class PooledEffect:
    """The mean effect over data sets, and how much they differ.

    Attributes:
        mean: The mean with its 95% interval.
        tau: The standard deviation of the true effects between data sets, in the effect's unit.
        i_squared: The percentage of the variation between estimates that sampling error does not explain.
    """

    mean: Difference
    tau: float
    i_squared: float


def pool_estimates(estimates: Sequence[Estimate], family_size: int = 1) -> PooledEffect:
    """Pool by DerSimonian and Laird's weights, with Hartung and Knapp's interval floored at the usual variance.

    Standard errors are read off the intervals, which are corrected for ``family_size`` comparisons, as if
    those were normal. That overstates the error of an interval with few degrees of freedom.

    Raises:
        InputError: If fewer than two estimates have an interval.
    """
    rows = [estimate.parts for estimate in estimates if len(estimate.parts) == 3]
    if len(rows) < 2:
        raise InputError(f"Pooling needs at least two estimates with intervals, not {len(rows)}.")
    values, lows, highs = np.transpose(rows)
    variances = ((highs - lows) / 2 / stats.norm.isf(0.025 / family_size)) ** 2
    degrees_of_freedom = len(values) - 1

    precisions = 1 / variances
    cochran_q = precisions @ (values - np.average(values, weights=precisions)) ** 2
    excess = max(0.0, cochran_q - degrees_of_freedom)
    tau_squared = excess / (precisions.sum() - precisions @ precisions / precisions.sum())

    weights = 1 / (variances + tau_squared)
    mean = float(np.average(values, weights=weights))
    dispersion = max(1.0, weights @ (values - mean) ** 2 / degrees_of_freedom)
    half_width = float(stats.t.isf(0.025, degrees_of_freedom)) * math.sqrt(dispersion / weights.sum())
    i_squared = 100 * excess / cochran_q if excess else 0.0
    return PooledEffect(
        Difference(mean, mean - half_width, mean + half_width), math.sqrt(tau_squared), i_squared
    )
