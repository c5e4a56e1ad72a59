"""`Scores` for measures of recommendations, which allow for the sampling error of the score threshold.

A rule recommends a fixed fraction of the test rows. A sample with more high-scoring songs therefore raises
the threshold, and displaces the rows just above it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.feedback.metrics import Rule, WeightedRows
from musicrepro.statistics import SamplingDesign, Scores

RELATIVE_STEP = 0.2  # of the central difference in `Rule.share`

#: From a split's index and the recommended fraction of each of its test rows, to measures by name.
type MeasureFunction = Callable[[int, Floats], Mapping[str, WeightedRows]]


@dataclass(frozen=True, eq=False)
class Threshold:
    """The recommendations for one split's test rows, and how they change with the threshold.

    Attributes:
        recommended: The recommended fraction of each row.
        fewer: The same for a smaller `Rule.share`.
        more: The same for a larger one.
        groups: A code for each row's group, where the rule thresholds groups separately.
    """

    recommended: Floats
    fewer: Floats
    more: Floats
    groups: Indices

    @classmethod
    def from_rule(cls, test: pd.DataFrame, scores: Floats, rule: Rule) -> Threshold:
        """Apply ``rule`` to the ``scores`` of ``test``."""
        step = RELATIVE_STEP * min(rule.share, 1 - rule.share)
        return cls(
            recommended=rule.recommended(test, scores),
            fewer=replace(rule, share=rule.share - step).recommended(test, scores),
            more=replace(rule, share=rule.share + step).recommended(test, scores),
            groups=replace(rule, per_user=False).partition_rows(test),
        )

    def compute_residuals(self, rows: WeightedRows, fewer: WeightedRows, more: WeightedRows) -> Floats:
        """Return each row's effect on the mean of ``rows`` through the recommendations that it displaces."""
        if not rows.weights.any():
            return np.zeros(len(self.groups))
        mean = rows.compute_mean()
        changes = more.weights * (more.values - mean) - fewer.weights * (fewer.values - mean)
        marginal_counts = np.bincount(self.groups, self.more - self.fewer)
        slopes = np.bincount(self.groups, changes) / np.where(marginal_counts > 0, marginal_counts, np.inf)
        fractions = np.bincount(self.groups, self.recommended) / np.maximum(np.bincount(self.groups), 1)
        return slopes[self.groups] * (fractions[self.groups] - self.recommended) / rows.weights.sum()


def compute_threshold_scores(
    design: SamplingDesign, thresholds: Sequence[Threshold], measure: MeasureFunction, names: Sequence[str]
) -> dict[str, Scores]:
    """Return `Scores` in percent for the results ``names`` of ``measure``, with a threshold for each split."""
    rows_by_split = []
    residuals = {name: np.zeros(design.row_count) for name in names}
    for split_index, threshold in enumerate(thresholds):
        rows = measure(split_index, threshold.recommended)
        fewer = measure(split_index, threshold.fewer)
        more = measure(split_index, threshold.more)
        rows_by_split.append(rows)
        for name in names:
            residuals[name][design.test_indices[split_index]] += threshold.compute_residuals(
                rows[name], fewer[name], more[name]
            )
    scores_by_name = {}
    for name in names:
        values = np.concatenate([rows[name].values for rows in rows_by_split])
        weights = np.concatenate([rows[name].weights for rows in rows_by_split])
        scores = Scores.from_rows(design, 100 * values, weights)
        split_count = max(1, int(np.count_nonzero(~np.isnan(scores.by_fold))))
        scores_by_name[name] = replace(
            scores, residuals=scores.residuals + 100 * residuals.pop(name) / split_count
        )
    return scores_by_name
