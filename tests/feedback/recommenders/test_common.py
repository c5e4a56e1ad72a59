"""Behavior common to all recommenders."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

from musicrepro import feedback
from musicrepro.errors import InputError
from musicrepro.feedback import WRMF, BayesianFactors, SampledWRMF, Selected, measure, split_ratings

PERSONALIZED_MODELS = {
    "sampled": SampledWRMF(steps=400),
    "wrmf": WRMF(),
    "bayesian": BayesianFactors(warm_up=20, blocks=3),
    "selected": Selected(candidates={"biases": WRMF(factors=0), "wrmf": WRMF()}),
}
DISLIKE_AWARE_MODELS = PERSONALIZED_MODELS | {
    "user": feedback.UserLikeRate(),
    "song": feedback.SongLikeRate(),
}
ALL_MODELS = DISLIKE_AWARE_MODELS | {
    "sampled likes": SampledWRMF(steps=100, dislike_weight=0, missing_weight=0.5),
    "wrmf likes": WRMF(dislike_weight=0, missing_weight=0.1, biases=False),
    "popularity": feedback.Popularity(),
    "anti-popularity": feedback.AntiPopularity(),
    "random": feedback.RandomScores(),
}
# The other checks pass two-dimensional numeric arrays, which are not valid input.
SKLEARN_CHECKS = [
    estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
    estimator_checks.check_estimator_cloneable,
    estimator_checks.check_estimator_repr,
    estimator_checks.check_get_params_invariance,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_set_params,
    estimator_checks.check_valid_tag_types,
]


@pytest.fixture(params=ALL_MODELS)
def model(request):
    return clone(ALL_MODELS[request.param])


@pytest.mark.parametrize("name", PERSONALIZED_MODELS)
def test_recovers_latent_preferences(name, synthetic_ratings):
    train, test = split_ratings(synthetic_ratings)
    auc = measure(test, clone(PERSONALIZED_MODELS[name]).fit(train).predict(test))["auc"]
    baseline_auc = measure(test, feedback.SongLikeRate().fit(train).predict(test))["auc"]
    assert auc > (baseline_auc + measure(test, test["like_probability"])["auc"]) / 2


@pytest.mark.parametrize("name", DISLIKE_AWARE_MODELS)
def test_dislike_lowers_the_score(name, small_ratings):
    pair = pd.DataFrame({"user": ["b"] * 3, "song": "y", "liked": 0, "popularity": 2})
    before, after = (
        clone(ALL_MODELS[name]).fit(rows).predict(pair)[0]
        for rows in (small_ratings, pd.concat([small_ratings, pair]))
    )
    assert after < before


def test_fit_is_independent_of_thread_count_and_keeps_input(model, synthetic_ratings):
    original = synthetic_ratings.copy()
    with threadpool_limits(1):
        first = model.fit(synthetic_ratings).predict(synthetic_ratings)
    with threadpool_limits(2):
        np.testing.assert_array_equal(model.fit(synthetic_ratings).predict(synthetic_ratings), first)
    pd.testing.assert_frame_equal(synthetic_ratings, original)


@pytest.mark.parametrize("start", [0, 2**62, 2**63, 10**30])
def test_integer_ids_of_any_size_are_returned_unchanged(model, small_ratings, start):
    text_recommendations = model.fit(small_ratings).recommend("d")
    numbered = small_ratings.assign(
        **{column: [start + ord(letter) for letter in small_ratings[column]] for column in ("user", "song")}
    )
    model.fit(numbered)
    assert model.recommend(start + ord("d")) == [start + ord(song) for song in text_recommendations]
    assert model.recommend(str(start + ord("d"))) == model.recommend(start + ord("d"))


def test_ids_match_across_dtypes(model, small_ratings):
    numbered = small_ratings.assign(**{column: small_ratings[column].map(ord) for column in ("user", "song")})
    ids = numbered[["user", "song"]]
    id_tables = [ids.astype(dtype) for dtype in (int, float, "float32", "Int64", "Float64", str, object)]
    id_tables += [table.astype("category") for table in id_tables[:2]] + [ids.astype(str).astype("category")]
    id_tables += [pd.concat([ids[:3].astype(str), ids[3:6].astype(float), ids[6:]]).astype(object)]
    expected = model.fit(small_ratings).predict(small_ratings)
    for training_ids in (id_tables[0], id_tables[1], id_tables[-2], id_tables[-1]):
        model.fit(numbered.assign(**training_ids))
        for query_ids in id_tables:
            np.testing.assert_array_equal(model.predict(query_ids), expected)
        assert model.recommend(100.0) == model.recommend(100)


def test_text_ids_stay_distinct_and_inexact_floats_are_rejected():
    ratings = pd.DataFrame({"user": "a", "song": [7, "7.0", "007", 7.5], "liked": [1, 0, 0, 0]})
    model = feedback.SongLikeRate().fit(ratings)
    assert list(model.predict(ratings.assign(song=["7", 7.0, "7.5", "7.0"]))) == [1, 1, 0, 0]
    for rounded in (float(2**53 + 1), np.float32(2**24 + 1), np.inf):
        with pytest.raises(InputError, match="lost digits"):
            model.predict(ratings.assign(song=np.full(4, rounded)))


def test_supports_clone_pickle_and_score(model, small_ratings):
    initial_repr = repr(model)
    scores = model.fit(small_ratings).predict(small_ratings)
    copy = clone(model).set_params(**model.get_params(deep=False))
    assert repr(model) == repr(copy) == initial_repr and not hasattr(copy, "users_")
    np.testing.assert_array_equal(copy.fit(small_ratings).predict(small_ratings), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(small_ratings), scores)
    assert model.score(small_ratings) == measure(small_ratings, scores)["auc"]


def test_grid_search_selects_factors(synthetic_ratings):
    search = GridSearchCV(WRMF(), {"factors": [0, 2]}, cv=2).fit(synthetic_ratings)
    assert repr(search.best_estimator_) == "WRMF(factors=2)"


def test_every_parameter_is_validated(model, small_ratings):
    for name in model.get_params(deep=False).keys() - {"candidates"}:
        for invalid_value in ("1", np.nan):
            with pytest.raises(InputError, match=name):
                clone(model).set_params(**{name: invalid_value}).fit(small_ratings)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("sampled", {"learning_rate": 1e12}),
        ("sampled", {"learning_rate": 1e3}),
    ],
)
def test_diverged_fit_raises_and_leaves_model_unfitted(name, settings, synthetic_ratings):
    model = clone(ALL_MODELS[name]).fit(synthetic_ratings)
    with pytest.raises(InputError, match="diverged"):
        model.set_params(**settings).fit(synthetic_ratings)
    with pytest.raises(NotFittedError):
        model.recommend("u0")


def test_fit_fails_on_non_finite_score(model, small_ratings, monkeypatch):
    monkeypatch.setattr(
        type(model), "_score_pairs", lambda self, users, songs: np.where(songs == 3, np.nan, 0)
    )
    with pytest.raises(InputError, match="diverged"):
        model.fit(small_ratings)


def test_recommend_returns_best_unrated_songs(model, synthetic_ratings):
    best = model.fit(synthetic_ratings).recommend("u0", n=5)
    unrated = sorted(set(synthetic_ratings["song"]) - set(synthetic_ratings.query("user == 'u0'")["song"]))
    scores = pd.Series(model.predict(pd.DataFrame({"user": "u0", "song": unrated})), unrated)
    np.testing.assert_allclose(scores[best], scores.nlargest(5), atol=1e-6)
    assert sorted(model.recommend("u0", n=1000)) == unrated


def test_unknown_ids_share_one_finite_score(model, small_ratings):
    pairs = pd.DataFrame(
        {"user": ["new", "other", "a", "a", "new"], "song": ["w", "w", "new", "other", "new"]}
    )
    scores = model.fit(small_ratings).predict(pairs)
    assert np.isfinite(scores).all()
    assert scores[0] == scores[1] and scores[2] == scores[3]


@pytest.mark.parametrize("liked", [[1], [0], [1, 1], [0, 1]])
def test_fits_single_pair(model, liked):
    ratings = pd.DataFrame({"user": "a", "song": "x", "liked": liked})
    assert np.isfinite(model.fit(ratings).predict(ratings)).all()
    assert model.recommend("a") == []
    assert model.predict(ratings.head(0)).shape == (0,)


def test_invalid_input_error_names_the_cause(model, small_ratings):
    for error_type in (InputError, NotFittedError):
        with pytest.raises(error_type, match="not been fitted"):
            model.predict(small_ratings)
    with pytest.raises(InputError, match="no ratings"):
        model.fit(small_ratings.head(0))
    with pytest.raises(InputError, match="no column 'liked'"):
        model.fit(small_ratings.drop(columns="liked"))
    with pytest.raises(InputError, match="'liked' must be 0 or 1, but row 0 has 5"):
        model.fit(small_ratings.assign(liked=5))
    with pytest.raises(InputError, match="'song' must be an id, but row 1"):
        model.fit(small_ratings.assign(song=small_ratings["song"].where(small_ratings.index != 1)))
    with pytest.raises(InputError, match="Unknown user 'nobody'"):
        model.fit(small_ratings).recommend("nobody")
    with pytest.raises(InputError, match="'user' must be an id"):
        model.recommend(None)
    with pytest.raises(InputError, match="n must be"):
        model.recommend("a", n=-1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (WRMF(factors=2.5), "factors must be an integer"),
        (WRMF(regularization=0), "regularization must be"),
        (WRMF(missing_weight=np.nan), "missing_weight must be"),
        (WRMF(like_weight=1e20), "like_weight must be at most"),
        (WRMF(random_state=-1), "random_state must be"),
        (WRMF(dislike_weight=0), "every score would be 1"),
        (SampledWRMF(like_weight=0, dislike_weight=0), "At least one"),
        (SampledWRMF(steps=0), "steps must be"),
        (BayesianFactors(song_groups=0), "song_groups must be"),
        (Selected(candidates={}), "one or more"),
    ],
)
def test_invalid_parameter_error_names_the_cause(model, message, small_ratings):
    with pytest.raises(InputError, match=message):
        model.fit(small_ratings)


def test_baselines_match_hand_computation(small_ratings):
    pairs = pd.DataFrame({"user": ["b", "new"], "song": ["x", "new"]})
    assert feedback.UserLikeRate().fit(small_ratings).predict(pairs) == pytest.approx([2 / 3, 0.5])
    assert feedback.SongLikeRate().fit(small_ratings).predict(pairs) == pytest.approx([1 / 3, 0.5])
    assert feedback.Popularity().fit(small_ratings).predict(pairs) == pytest.approx([7, 19 / 4])
    assert feedback.AntiPopularity().fit(small_ratings).recommend("d") == ["z", "y", "x"]
    assert feedback.Popularity().fit(small_ratings.drop(columns="popularity")).predict(pairs)[0] == 3


def test_random_scores_are_independent_of_user_and_song(synthetic_ratings):
    scores = pd.Series(feedback.RandomScores().fit(synthetic_ratings).predict(synthetic_ratings))
    for column in ("user", "song"):
        groups = scores.groupby(synthetic_ratings[column])
        z_scores = (groups.mean() - 0.5) * np.sqrt(12 * groups.size())
        assert z_scores.std() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("check", SKLEARN_CHECKS, ids=lambda check: check.__name__)
def test_passes_scikit_learn_estimator_check(model, check):
    check(type(model).__name__, model)


def test_works_in_pipeline(model, small_ratings):
    expected = clone(model).fit(small_ratings).predict(small_ratings)
    pipeline = make_pipeline(model).fit(small_ratings)
    np.testing.assert_array_equal(pipeline.predict(small_ratings), expected)
    assert pipeline.score(small_ratings, small_ratings["liked"]) == model.score(small_ratings)
    with pytest.raises(InputError, match="y must be None or equal"):
        pipeline.fit(small_ratings, 1 - small_ratings["liked"])


def test_artist_group_works_in_pipeline(small_ratings):
    pipeline = make_pipeline(feedback.ArtistGroup(well_known=True)).fit(small_ratings)
    np.testing.assert_array_equal(pipeline.predict(small_ratings), small_ratings["popularity"] >= 7)


def test_recommend_batch_matches_sorted_predictions(model, synthetic_ratings):
    users = ["u7", "u0", "u7"]
    lists = model.fit(synthetic_ratings).recommend_batch(users, n=4)
    assert lists.index.tolist() == users
    assert lists.columns.tolist() == [1, 2, 3, 4]
    for user, songs in lists.iterrows():
        unrated = model.songs_.difference(synthetic_ratings["song"][synthetic_ratings["user"] == user])
        scores = pd.Series(model.predict(pd.DataFrame({"user": user, "song": unrated})), unrated)
        assert songs.is_unique
        np.testing.assert_allclose(scores[songs], scores.nlargest(4), atol=1e-6)


def test_recommend_batch_pads_short_lists_and_keeps_integer_ids():
    ratings = pd.DataFrame({"user": ["a", "b", "b"], "song": 2**60 + np.array([1, 2, 3]), "liked": [1, 0, 1]})
    model = feedback.SongLikeRate().fit(ratings)
    expected = [[2**60 + 3, 2**60 + 2, None, None], [2**60 + 1, None, None, None]]
    assert model.recommend_batch(model.users_, n=4).to_numpy().tolist() == expected
    assert model.recommend_batch([]).shape == (0, 10)
    assert model.recommend("a", n=0) == []
    with pytest.raises(InputError, match="users must be a list of ids, not a str"):
        model.recommend_batch("ab")
    with pytest.raises(InputError, match="Unknown user 'c', 'd'"):
        model.recommend_batch(["a", "c", "d"])
