import numpy as np
import pandas as pd
import pytest

from musicrepro import feedback
from musicrepro.errors import InputError
from musicrepro.feedback import WRMF, Selected, compute_ranking_metrics, split_ratings


class SongLookup:
    """A user's model: it is no `Recommender`, its `fit` returns None, and it knows songs outside training."""

    def __init__(self, scores):
        self.scores = scores

    def fit(self, train):
        train["liked"] = 0  # Must not reach other candidates.

    def predict(self, pairs):
        return pairs["song"].map(self.scores)


class ValidationSpy:
    """Appends the pairs of each `predict` call to `calls`."""

    def __init__(self, calls):
        self.record = calls.append  # deepcopy keeps a built-in method bound to the same list.

    def fit(self, train):
        pass

    def predict(self, pairs):
        self.record(pairs)
        return np.zeros(len(pairs))


@pytest.fixture(scope="module")
def drifting_ratings():
    """Each user rates songs of one genre, and halfway moves on to another. Most ratings are likes."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(300):
        for period, genre in enumerate(rng.choice(10, 2, replace=False)):
            for position, song in enumerate(rng.choice(40, 15, replace=False)):
                rows.append((user, 40 * genre + song, int(rng.random() < 0.8), 15 * period + position))
    return pd.DataFrame(rows, columns=["user", "song", "liked", "timestamp"])


@pytest.mark.parametrize("metric", ["auc", "ndcg"])
def test_selected_gives_same_results_as_external_model_alone(synthetic_ratings, metric):
    lookup = SongLookup(synthetic_ratings.groupby("song")["liked"].mean())
    train, test = split_ratings(synthetic_ratings)
    train = train[~train["song"].isin(["s1", "s2"])]
    model = Selected(candidates={"lookup": lookup, "worst": feedback.AntiPopularity()}, metric=metric).fit(
        train
    )
    assert model.chosen_ == "lookup"
    assert model.validation_.notna().all()
    np.testing.assert_array_equal(model.predict(test), lookup.predict(test))
    unrated = model.songs_.difference(train["song"][train["user"] == "u0"])
    np.testing.assert_array_equal(
        lookup.scores[model.recommend("u0", n=5)], lookup.scores[unrated].nlargest(5)
    )


def test_selected_validates_on_latest_rows_without_labels_after_merge(drifting_ratings):
    train, _ = split_ratings(drifting_ratings, by="time")
    train = train.merge(pd.DataFrame({"song": range(400), "title": "untitled"}))
    calls = []
    Selected(candidates={"spy": ValidationSpy(calls)}).fit(train)
    assert list(calls[0]) == ["user", "song", "popularity"]
    assert sorted(calls[0].merge(train, on=["user", "song"])["timestamp"].unique()) == [19, 20, 21, 22, 23]


def test_selecting_by_ndcg_finds_current_genre(drifting_ratings):
    train, test = split_ratings(drifting_ratings, by="time")
    model = Selected(metric="ndcg").fit(train)
    assert model.chosen_.endswith("recency")
    # Knowing the current genre gives a precision of 6 * 0.8 / 31 = 0.155, and guessing 0.013.
    assert compute_ranking_metrics(model, train, test)["precision"] > 0.1
    assert compute_ranking_metrics(WRMF().fit(train), train, test)["precision"] < 0.05


def test_selected_names_invalid_candidate(small_ratings):
    with pytest.raises(InputError, match=r"candidates\['class'\] must be an object with fit and predict"):
        Selected(candidates={"class": WRMF}).fit(small_ratings)


def test_selected_refits_best_candidate(synthetic_ratings):
    model = Selected(candidates={"random": feedback.RandomScores(), "wrmf": WRMF()}).fit(synthetic_ratings)
    assert model.chosen_ == "wrmf"
    np.testing.assert_array_equal(
        model.predict(synthetic_ratings), WRMF().fit(synthetic_ratings).predict(synthetic_ratings)
    )


def test_selected_does_not_leak_validation_labels_through_popularity():
    rng = np.random.default_rng(0)
    liked = rng.integers(2, size=4000)
    noise = pd.DataFrame(
        {"user": np.arange(4000) % 40, "song": rng.integers(2000, size=4000), "liked": liked}
    )
    train, _ = split_ratings(noise.assign(known=liked))
    model = Selected(candidates={"popularity": feedback.Popularity()}).fit(train)
    assert model.validation_["popularity"] == pytest.approx(0.5, abs=0.06)
