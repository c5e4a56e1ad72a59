"""Top-k lists on a study's splits, as `Scores` whose intervals cover new users."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.cache import cached
from musicrepro.compute.parallel import parallel_map
from musicrepro.feedback.evaluation import PAIR_COLUMNS, Models, PrecomputedModel, _broadcast_to_splits
from musicrepro.feedback.metrics import check_scores
from musicrepro.feedback.ranking import compute_user_ranking_metrics
from musicrepro.feedback.recommenders.base import Model, Recommender, TrainingData
from musicrepro.feedback.study import Study
from musicrepro.statistics import SamplingDesign, Scores


class LikeCount(Recommender):
    """Score a song by its number of likes in the training rows."""

    def _fit(self, data: TrainingData) -> None:
        self.counts_ = np.append(np.bincount(data.song_indices, data.liked), 0)

    def _score_pairs(self, user_indices: Indices, song_indices: Indices) -> Floats:
        return self.counts_[song_indices]


def score_lists(
    study: Study, models: Models, k: int = 10
) -> tuple[pd.DataFrame, dict[Any, list[PrecomputedModel]]]:
    """Fit a copy of each model on each split, and measure its top-``k`` lists over the catalog.

    Returns:
        `Scores` in percent, with a row for each model and a column for each of `compute_ranking_metrics`.
        Then the same fits' predictions for the test rows, which `score_models` accepts in place of ``models``.
    """
    snapshot = study.take_snapshot()
    tasks = [
        (snapshot, split_index, model, k)
        for name in models
        for split_index, model in enumerate(_broadcast_to_splits(study, models[name]))
    ]
    results = iter(parallel_map(_evaluate_split, tasks, label="Ranking the catalog"))
    scores = {}
    predictions = {}
    for name in models:
        metrics, test_scores = zip(*(next(results) for _ in range(study.splits)), strict=True)
        scores[name] = _average_over_users(metrics, study.test_ratio)
        predictions[name] = list(map(PrecomputedModel, test_scores))
    return pd.DataFrame(scores).T, predictions


def _average_over_users(metrics_by_split: Sequence[pd.DataFrame], test_ratio: float) -> pd.Series:
    """Return `Scores` by metric. Users are the only sampling unit: every list ranks the same catalog."""
    metrics = 100 * pd.concat(metrics_by_split)
    user_indices, user_ids = pd.factorize(metrics.index)
    boundaries = np.cumsum([len(table) for table in metrics_by_split[:-1]], dtype=int)
    design = SamplingDesign(
        np.arange(len(user_ids))[:, None], np.split(user_indices, boundaries), test_ratio, item_noun="users"
    )
    return pd.Series({name: Scores.from_rows(design, values) for name, values in metrics.items()})


@cached
def _evaluate_split(study: Study, split_index: int, model: Model, k: int) -> tuple[pd.DataFrame, Floats]:
    train, test = study.split(split_index)
    model = deepcopy(model)
    model.fit(train.copy(deep=False))  # it may modify its argument
    scores = check_scores(test, model.predict(test[PAIR_COLUMNS]))
    return compute_user_ranking_metrics(model, train, test, k), scores
