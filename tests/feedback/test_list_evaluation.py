import numpy as np
import pandas as pd
import pytest

from musicrepro.feedback import WRMF, Study, compute_ranking_metrics
from musicrepro.feedback.evaluation import score_models
from musicrepro.feedback.list_evaluation import LikeCount, _average_over_users, score_lists
from musicrepro.statistics import estimate_mean


def test_scores_equal_direct_fits():
    rng = np.random.default_rng(0)
    users, songs = np.nonzero(rng.random((30, 40)) < 0.5)
    study = Study.of(pd.DataFrame({"user": users, "song": songs, "liked": rng.binomial(1, songs / 40)}), 2)
    models = {"Most liked": LikeCount(), "WRMF": WRMF(factors=2)}
    scores, fitted = score_lists(study, models, k=5)
    for name, model in models.items():
        splits = map(study.split, range(2))
        expected = [compute_ranking_metrics(model.fit(train), train, test, 5) for train, test in splits]
        assert scores.loc[name, "ndcg"].by_fold == pytest.approx([100 * row["ndcg"] for row in expected])
        reused, refitted = (score_models(study, source).loc[name, "auc"] for source in (fitted, models))
        assert reused.value == refitted.value


def test_missing_interval_names_users():
    ratings = pd.DataFrame(
        {"user": np.arange(3).repeat(20), "song": np.arange(60) % 40, "liked": [0, 1] * 30}
    )
    scores, _ = score_lists(Study.of(ratings, 1), {"Most liked": LikeCount()})
    assert estimate_mean(scores.loc["Most liked", "ndcg"]).reason == "too few users"


def test_like_count_ignores_dislikes():
    train = pd.DataFrame({"user": list("uvwuv"), "song": list("aaabb"), "liked": [1, 0, 0, 1, 1]})
    assert list(LikeCount().fit(train).predict(pd.DataFrame({"user": "w", "song": list("abc")}))) == [1, 2, 0]


def test_interval_covers_mean_when_users_recur_in_splits():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        user_means = pd.Series(rng.beta(1, 9, 100))
        splits = [user_means.sample(80, random_state=rng) * rng.uniform(0.5, 1.5, 80) for _ in range(5)]
        estimate = estimate_mean(
            _average_over_users([split.to_frame("ndcg") for split in splits], 0.25)["ndcg"]
        )
        covered.append(estimate.low < 10 < estimate.high)
    assert 0.9 < np.mean(covered) < 0.99
