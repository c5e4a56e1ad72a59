"""Confidence intervals and p-values for `Scores` (chapter: intervals)."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from musicrepro.statistics.estimate import ROUNDING, Difference, Estimate, PValue
from musicrepro.statistics.scores import Scores
from musicrepro.statistics.variance import InsufficientDataError, estimate_variance

ALPHA = 0.05
# Above these, SciPy's signed-rank test uses the normal approximation.
MAX_EXACT_FOLD_COUNT = 50
MAX_EXACT_FOLD_COUNT_WITH_TIES = 13


def estimate_difference(scores: Scores, family_size: int = 1) -> Difference:
    """Return the value of ``scores`` with its 95% interval and the p-value against 0.

    The interval covers new items and listeners, and is clipped to ``scores.bounds``. Both it and the
    p-value get Bonferroni's correction for ``family_size`` comparisons. If the data cannot support an
    interval, the result has none, and its ``reason`` says why.
    """
    if math.isnan(scores.value):
        return Difference(scores.value, reason="no rows")
    try:
        variance = estimate_variance(scores)
    except InsufficientDataError as error:
        return Difference(scores.value, reason=str(error))
    standard_error = math.sqrt(variance.value)
    quantile = float(special.stdtrit(variance.degrees_of_freedom, 1 - ALPHA / 2 / family_size))
    low = max(scores.value - quantile * standard_error, scores.bounds[0])
    high = min(scores.value + quantile * standard_error, scores.bounds[1])
    if (low, high) == scores.bounds:
        return Difference(scores.value, reason="the interval would span every possible value")
    p_value = 2 * float(special.stdtr(variance.degrees_of_freedom, -abs(scores.value) / standard_error))
    return Difference(scores.value, low, high, min(1.0, family_size * p_value))


def estimate_mean(scores: Scores) -> Estimate:
    """Return the interval of `estimate_difference` for a value that is not tested against 0."""
    estimate = estimate_difference(scores)
    return Estimate(estimate.value, estimate.low, estimate.high, reason=estimate.reason)


def estimate_means(scores: pd.Series) -> pd.Series:
    """Apply `estimate_mean` to a Series of `Scores`."""
    return scores.map(estimate_mean)


def estimate_differences(differences: pd.Series) -> pd.Series:
    """Apply `estimate_difference` to a Series of `Scores`, as one family of comparisons."""
    family_size = _count_comparisons(differences)
    return differences.map(lambda scores: estimate_difference(scores, family_size))


def tabulate_tests(differences: pd.Series) -> pd.DataFrame:
    """Tabulate `estimate_differences` with p-values, and with Wilcoxon's if there are several folds."""
    gains = estimate_differences(differences)
    p_values = {"p, corrected": [gain.p_value for gain in gains]}
    if all(len(scores.by_fold) > 1 for scores in differences):
        family_size = _count_comparisons(differences)
        p_values["p, Wilcoxon"] = [
            min(1.0, family_size * compute_wilcoxon_p_value(scores.by_fold)) for scores in differences
        ]
    columns = {name: list(map(PValue, values)) for name, values in p_values.items()}
    return pd.DataFrame({"gain": list(gains), **columns}, index=gains.index, dtype=object)


def compute_wilcoxon_p_value(by_fold: ArrayLike) -> float:
    """Apply the paper's two-sided signed-rank test, which treats the folds as independent.

    The result equals that of `scipy.stats.wilcoxon`, which takes seconds if ranks tie.
    """
    values = np.round(np.asarray(by_fold, dtype=float), 9)  # so that equal differences tie in the ranks
    values = values[~np.isnan(values)]
    nonzero_values = values[values != 0]
    _, tie_groups, tie_sizes = np.unique(np.abs(nonzero_values), return_inverse=True, return_counts=True)
    ranks = (tie_sizes.cumsum() - (tie_sizes - 1) / 2)[tie_groups]
    statistic = abs(np.sign(nonzero_values) @ ranks)
    has_ties = len(tie_sizes) < len(values)  # a zero counts as a tie
    if statistic and len(values) > (MAX_EXACT_FOLD_COUNT_WITH_TIES if has_ties else MAX_EXACT_FOLD_COUNT):
        return 2 * float(special.ndtr(-statistic / np.linalg.norm(ranks)))
    # Count the assignments of signs for each doubled sum of the positive ranks, which is an integer.
    total = round(ranks.sum())
    counts = np.zeros(2 * total + 1)
    counts[0] = 1
    for shift in (2 * ranks).astype(int):
        counts[shift:] += counts[:-shift]
    return float(counts[np.abs(np.arange(len(counts)) - total) >= statistic].sum() / counts.sum())


def _count_comparisons(differences: pd.Series) -> int:
    """Count the differences that are neither NaN nor identically 0, as a baseline minus itself is."""
    magnitudes = (abs(scores.value) + np.abs(scores.residuals).sum() for scores in differences)
    return max(1, sum(bool(magnitude > ROUNDING) for magnitude in magnitudes))
