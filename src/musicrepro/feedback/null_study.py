"""Simulated ratings on which two recommenders are equally good (chapter: intervals).

Likes depend on two exchangeable components, and each recommender knows one of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from musicrepro.arrays import Floats
from musicrepro.feedback.metrics import PAPER_RULE, WeightedRows
from musicrepro.feedback.study import Study
from musicrepro.feedback.threshold import Threshold, compute_threshold_scores
from musicrepro.statistics import SamplingDesign, Scores


@dataclass(frozen=True)
class RatingScenario:
    """The design of a simulated set of ratings.

    Attributes:
        song_count: Songs in total.
        user_count: Users in total.
        rating_count: Ratings by each user.
        taste_deviation: The standard deviation over users of the log ratio of the components' weights.
        split_count: The number of 80/20 splits.
    """

    song_count: int
    user_count: int
    rating_count: int
    taste_deviation: float = 0.0
    split_count: int = 5

    def simulate_differences(self, study_count: int, seed: int) -> Iterator[Scores]:
        """Yield one recommender's precision minus the other's, with new songs and users for each study."""
        for first, second in self.simulate_precisions(study_count, seed):
            yield first - second

    def simulate_precisions(self, study_count: int, seed: int) -> Iterator[list[Scores]]:
        """Yield the precisions of both recommenders under the paper's rule."""
        rng = np.random.default_rng(seed)
        pairs = self.sample_pairs(rng)
        # The splits do not depend on the labels, so all studies can share them.
        study = Study.of(pairs.assign(liked=np.arange(len(pairs)) % 2), self.split_count)
        design = replace(study, design_mask=np.ones(len(pairs), bool)).design
        tests = [pairs.iloc[rows] for rows in design.test_indices]
        for _ in range(study_count):
            liked, predictions = self.sample_ratings(pairs, rng)
            yield [_score_precision(design, tests, liked, scores) for scores in predictions]

    def sample_pairs(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return the ``user`` and ``song`` of each rating."""
        songs = [
            rng.choice(self.song_count, self.rating_count, replace=False) for _ in range(self.user_count)
        ]
        users = np.repeat(np.arange(self.user_count), self.rating_count)
        return pd.DataFrame({"user": users, "song": np.concatenate(songs)})

    def sample_ratings(self, pairs: pd.DataFrame, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a label for each of ``pairs``, and both recommenders' scores with shape (2, len(pairs))."""
        song_effects = rng.normal(size=(2, self.song_count))
        components = song_effects[:, pairs["song"].to_numpy()] + rng.normal(size=(2, len(pairs)))
        weights = special.expit(self.taste_deviation * rng.normal(size=self.user_count))[
            pairs["user"].to_numpy()
        ]
        logits = 2 * (weights * components[0] + (1 - weights) * components[1])
        return (logits > rng.logistic(size=len(pairs))).astype(float), components


def _score_precision(
    design: SamplingDesign, tests: list[pd.DataFrame], liked: Floats, scores: Floats
) -> Scores:
    def measure(split_index: int, recommended: Floats) -> dict[str, WeightedRows]:
        return {"precision": WeightedRows(liked[design.test_indices[split_index]], recommended)}

    thresholds = [
        Threshold.from_rule(test, scores[rows], PAPER_RULE)
        for test, rows in zip(tests, design.test_indices, strict=True)
    ]
    return compute_threshold_scores(design, thresholds, measure, ["precision"])["precision"]
