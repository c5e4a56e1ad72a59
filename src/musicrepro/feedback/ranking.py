"""Precision, recall and nDCG of top-k lists over the whole catalog."""

import numpy as np
import pandas as pd

from musicrepro.arrays import Indices
from musicrepro.errors import require_at_least, require_model
from musicrepro.feedback.ids import encode_ids, find_ids
from musicrepro.feedback.ratings import check_ratings
from musicrepro.feedback.recommenders.adapter import adapt_model
from musicrepro.feedback.recommenders.base import Model, TrainingData


def compute_ranking_metrics(model: Model, train: pd.DataFrame, test: pd.DataFrame, k: int = 10) -> pd.Series:
    """Return the mean ``precision``, ``recall`` and ``ndcg`` of the users' top-k lists, from 0 to 1.

    A user's list holds the ``k`` best songs of ``train`` that the user did not rate there. A song is relevant
    if the user liked it in ``test`` and did not rate it in ``train``. A relevant song that nobody rated in
    ``train`` counts as a miss. The means are over the users of ``train`` with a relevant song, and are NaN if
    there are none.

    Args:
        model: Already fitted on ``train``. Any object with ``fit`` and ``predict(pairs)`` works.
        train: The training ratings, which define the catalog.
        test: The held-out ratings.
        k: The length of a list.
    """
    return compute_user_ranking_metrics(model, train, test, k).mean()


def compute_user_ranking_metrics(
    model: Model, train: pd.DataFrame, test: pd.DataFrame, k: int = 10
) -> pd.DataFrame:
    """Return the values that `compute_ranking_metrics` averages, indexed by user id."""
    require_model(model, "model")
    require_at_least(1, integer=True, k=k)
    check_ratings(test)
    data = TrainingData.from_ratings(train)
    user_count, song_count = data.shape
    user_indices, song_indices = _find_relevant_pairs(data, test)
    relevant_counts = np.bincount(user_indices, minlength=user_count)
    test_users = np.flatnonzero(relevant_counts)
    relevant_counts = relevant_counts[test_users]

    lists = adapt_model(model, data).recommend_batch(data.user_ids[test_users], min(k, song_count))
    top_songs = data.song_ids.get_indexer(lists.to_numpy().ravel()).reshape(lists.shape)
    relevant_cells = (user_indices * song_count + song_indices)[song_indices >= 0]
    hits = (top_songs >= 0) & np.isin(test_users[:, None] * song_count + top_songs, relevant_cells)
    ideal_lengths = np.minimum(relevant_counts, k)
    discounts = 1 / np.log2(2 + np.arange(ideal_lengths.max(initial=hits.shape[1])))
    metrics = {
        "precision": hits.sum(axis=1) / k,
        "recall": hits.sum(axis=1) / relevant_counts,
        "ndcg": hits @ discounts[: hits.shape[1]] / discounts.cumsum()[ideal_lengths - 1],
    }
    return pd.DataFrame(metrics, lists.index)


def _find_relevant_pairs(data: TrainingData, test: pd.DataFrame) -> tuple[Indices, Indices]:
    """Return the user and song indices of the distinct new likes. A song outside the catalog has index -1."""
    likes = test[test["liked"].to_numpy(bool)]
    pairs = pd.DataFrame(
        {
            "user": find_ids(data.user_ids, likes["user"]),
            "song": find_ids(data.song_ids, likes["song"]),
            "test_song": encode_ids(likes["song"])[0],
        }
    ).drop_duplicates()
    user_indices = pairs["user"].to_numpy()
    song_indices = pairs["song"].to_numpy()
    song_count = len(data.song_ids)
    rated_cells = data.user_indices * song_count + data.song_indices
    is_rated = (song_indices >= 0) & pd.Index(user_indices * song_count + song_indices).isin(rated_cells)
    is_relevant = (user_indices >= 0) & ~is_rated
    return user_indices[is_relevant], song_indices[is_relevant]
