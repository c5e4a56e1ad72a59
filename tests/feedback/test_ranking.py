import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from musicrepro.errors import InputError
from musicrepro.feedback import RandomScores, SongLikeRate, compute_ranking_metrics

SCORES = np.random.default_rng(0).random((6, 12))
RATING_TABLES = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 11), st.integers(0, 1)), min_size=1, max_size=30
).map(lambda rows: pd.DataFrame(rows, columns=["user", "song", "liked"]))


class ScoreTable:
    def fit(self, train):
        raise AssertionError("The model must not be refitted.")

    def predict(self, pairs):
        return SCORES[pairs["user"], pairs["song"]]


class ReversedLikeRate(SongLikeRate):
    def predict(self, pairs):
        return -super().predict(pairs)


def compute_brute_force_metrics(model, train, test, k):
    rows = []
    for user, rated in train.groupby("user")["song"]:
        relevant = set(test["song"][(test["user"] == user) & (test["liked"] == 1)]) - set(rated)
        if not relevant:
            continue
        unrated = [song for song in train["song"].unique() if song not in set(rated)]
        scores = model.predict(pd.DataFrame({"user": user, "song": unrated}, dtype=int))
        hits = [unrated[index] in relevant for index in np.argsort(-scores, kind="stable")[:k]]
        gain = sum(1 / math.log2(rank + 2) for rank, is_hit in enumerate(hits) if is_hit)
        ideal_gain = sum(1 / math.log2(rank + 2) for rank in range(min(k, len(relevant))))
        rows.append((sum(hits) / k, sum(hits) / len(relevant), gain / ideal_gain))
    return pd.DataFrame(rows, columns=["precision", "recall", "ndcg"], dtype=float).mean()


@given(RATING_TABLES, RATING_TABLES, st.sampled_from([1, 3, 20]))
def test_metrics_match_brute_force(train, test, k):
    # The last model was fitted on other rows, so its own catalog must not be used.
    models = [
        ScoreTable(),
        SongLikeRate().fit(train),
        ReversedLikeRate().fit(train),
        RandomScores().fit(test),
    ]
    for model in models:
        expected = compute_brute_force_metrics(model, train, test, k)
        pd.testing.assert_series_equal(compute_ranking_metrics(model, train, test, k), expected)


def test_ndcg_matches_scikit_learn():
    # Each user rates song 11 in training. User 5 defines the catalog.
    train = pd.DataFrame({"user": [*range(5), *[5] * 12], "song": [*[11] * 5, *range(12)], "liked": 1})
    labels = np.random.default_rng(1).integers(2, size=(5, 11))
    users, songs = np.indices(labels.shape).reshape(2, -1)
    test = pd.DataFrame({"user": users, "song": songs.astype(str), "liked": labels.ravel()})
    expected = ndcg_score(labels, SCORES[:5, :11], k=4)
    assert compute_ranking_metrics(ScoreTable(), train, test, k=4)["ndcg"] == pytest.approx(expected)


def test_invalid_arguments_are_named():
    ratings = pd.DataFrame({"user": [0], "song": [0], "liked": [1]})
    with pytest.raises(InputError, match="not been fitted"):
        compute_ranking_metrics(SongLikeRate(), ratings, ratings)
    with pytest.raises(InputError, match="model must be an object"):
        compute_ranking_metrics(SongLikeRate, ratings, ratings)
    with pytest.raises(InputError, match="k must be an integer of at least 1"):
        compute_ranking_metrics(ScoreTable(), ratings, ratings, k=0)
    with pytest.raises(InputError, match="no column 'liked'"):
        compute_ranking_metrics(ScoreTable(), ratings, ratings.drop(columns="liked"))
