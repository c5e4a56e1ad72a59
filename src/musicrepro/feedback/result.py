"""One model's held-out predictions, and their measures as `Scores` (chapter: stakeholders)."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats
from musicrepro.errors import InputError, require_one_of
from musicrepro.feedback.metrics import (
    MEASURES,
    Rule,
    WeightedRows,
    check_scores,
    measure_auc_rows,
    measure_group_rows,
    measure_recommended_rows,
    measure_rows,
)
from musicrepro.feedback.ratings import check_ratings
from musicrepro.feedback.study import Study
from musicrepro.feedback.threshold import Threshold, compute_threshold_scores

MAX_GROUP_COUNT = 100


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One model's predictions for the test rows of each split, and the rule that applies to each.

    Measures are computed on request, since one `Scores` takes more memory than all the predictions.
    """

    study: Study
    predictions: Sequence[Floats]
    rules: Sequence[Rule]

    def measure_splits(self) -> pd.DataFrame:
        """Return percentages, with a row for each split and a column for each of `MEASURES`."""
        means = [
            {name: 100 * rows.compute_mean() for name, rows in measure_rows(*split).items()}
            for split in self._iterate_splits()
        ]
        return pd.DataFrame(means)

    def compute_scores(self, measures: Sequence[str] = MEASURES) -> pd.Series:
        """Return `Scores` in percent, indexed by measure."""
        for name in measures:
            require_one_of(MEASURES, measure=name)
        thresholds = []
        labels = []
        auc_rows = []
        for test, scores, rule in self._iterate_splits():
            liked = test["liked"].to_numpy(float)
            thresholds.append(Threshold.from_rule(test, scores, rule))
            labels.append((liked, rule.is_well_known(test)))
            if "auc" in measures:
                auc_rows.append(
                    measure_auc_rows(pd.factorize(test["user"])[0], liked, check_scores(test, scores))
                )

        def measure(split_index: int, recommended: Floats) -> dict[str, WeightedRows]:
            liked, is_well_known = labels[split_index]
            rows = measure_recommended_rows(liked, recommended, is_well_known, ~is_well_known)
            return rows | ({"auc": auc_rows[split_index]} if auc_rows else {})

        return pd.Series(compute_threshold_scores(self.study.design, thresholds, measure, measures))

    def iterate_group_scores(self, column: str) -> Iterator[tuple[Hashable, pd.Series]]:
        """Yield each value of ``column`` with the `Scores` of its rows' ``precision`` and ``exposure``."""
        check_ratings(self.study.ratings, (column,))
        group_codes, groups = pd.factorize(self.study.ratings[column], sort=True)
        if len(groups) > MAX_GROUP_COUNT:
            raise InputError(
                f"'{column}' has {len(groups):,} distinct values, but at most {MAX_GROUP_COUNT} groups "
                "can be compared. Merge the rare ones."
            )
        liked = self.study.ratings["liked"].to_numpy(float)
        columns_by_split = [(liked[rows], group_codes[rows]) for rows in self.study.held_out]
        thresholds = [Threshold.from_rule(*split) for split in self._iterate_splits()]

        def measure(code: int, split_index: int, recommended: Floats) -> dict[str, WeightedRows]:
            test_liked, test_codes = columns_by_split[split_index]
            return measure_group_rows(test_liked, recommended, test_codes == code)

        for code, group in enumerate(groups):
            scores = compute_threshold_scores(
                self.study.design, thresholds, partial(measure, code), ["precision", "exposure"]
            )
            yield group, pd.Series(scores)

    def decompose_precision(self) -> pd.Series:
        """Split the listeners' precision above the like rate into two `Scores` (chapter: beyond_feedback).

        ``between`` is what would remain if each user got as many recommendations, but drawn at random
        from that user's own test rows. ``within`` is the rest.
        """
        tests = [test for test, _, _ in self._iterate_splits()]

        def measure(split_index: int, recommended: Floats) -> dict[str, WeightedRows]:
            liked = tests[split_index]["liked"].to_numpy(float)
            user_codes, _ = pd.factorize(tests[split_index]["user"])
            user_means = np.bincount(user_codes, recommended) / np.bincount(user_codes)
            return {
                "precision": WeightedRows(liked, recommended),
                "shuffled": WeightedRows(liked, user_means[user_codes]),
                "like_rate": WeightedRows(liked, np.ones(len(liked))),
            }

        thresholds = [Threshold.from_rule(*split) for split in self._iterate_splits()]
        names = ["precision", "shuffled", "like_rate"]
        precision, shuffled, like_rate = compute_threshold_scores(
            self.study.design, thresholds, measure, names
        ).values()
        return pd.Series({"between": shuffled - like_rate, "within": precision - shuffled})

    def _iterate_splits(self) -> Iterator[tuple[pd.DataFrame, Floats, Rule]]:
        tests = map(self.study.test_rows, range(self.study.splits))
        return zip(tests, self.predictions, self.rules, strict=True)
