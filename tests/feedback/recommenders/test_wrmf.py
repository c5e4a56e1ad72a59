import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_limits

from musicrepro.feedback import WRMF

RATING_TABLES = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 1)), min_size=1, max_size=25
).map(lambda rows: pd.DataFrame(rows, columns=["user", "song", "liked"]))
MODEL_PARAMETERS = st.fixed_dictionaries(
    {
        "factors": st.integers(1, 4),
        "like_weight": st.sampled_from([0.5, 3.0]),
        "biases": st.booleans(),
        "regularization": st.sampled_from([None, 0.05, 2.0]),
    }
)
CLASS_WEIGHTS = st.sampled_from(
    [{"dislike_weight": b, "missing_weight": c} for b, c in [(1, 0), (0, 0.5), (2, 0.3), (0.1, 1)]]
)


def compute_dense_loss(model, ratings):
    """Evaluate the objective cell by cell."""
    p, q, user_bias, song_bias = (
        array.astype(float)
        for array in (model.user_factors_, model.song_factors_, model.user_biases_, model.song_biases_)
    )
    total = model.regularization_ * ((p**2).sum() + (q**2).sum())
    total += model.bias_regularization * ((user_bias**2).sum() + (song_bias**2).sum())
    rows = list(ratings[["user", "song", "liked"]].itertuples(index=False))
    for u, user in enumerate(model.users_):
        for s, song in enumerate(model.songs_):
            score = p[u] @ q[s] + user_bias[u] + song_bias[s] + model.mean_
            labels = [row.liked for row in rows if (row.user, row.song) == (user, song)]
            total += sum(
                model.like_weight * (1 - score) ** 2 if y else model.dislike_weight * score**2 for y in labels
            )
            total += 0 if labels else model.missing_weight * score**2
    return total


@given(RATING_TABLES, MODEL_PARAMETERS, CLASS_WEIGHTS)
def test_loss_matches_definition_and_never_increases(ratings, parameters, weights):
    models = [WRMF(iterations=passes, **parameters, **weights).fit(ratings) for passes in range(1, 6)]
    losses = [compute_dense_loss(model, ratings) for model in models]
    assert [model.loss() for model in models] == pytest.approx(losses, rel=1e-4, abs=1e-5)
    assert np.diff(losses).max() < 1e-5


@pytest.mark.parametrize("biases", [False, True])
def test_fit_is_stationary_point(small_ratings, biases):
    model = WRMF(
        factors=2, dislike_weight=2, missing_weight=0.3, regularization=0.2, biases=biases, iterations=300
    )
    model.fit(small_ratings)
    arrays = [model.user_factors_, model.song_factors_]
    if biases:
        arrays += [model.user_biases_, model.song_biases_]
    assert np.abs(model.user_factors_).max() > 0.1
    for array in arrays:
        for index in np.ndindex(array.shape):
            array[index] += 1e-3
            above = compute_dense_loss(model, small_ratings)
            array[index] -= 2e-3
            assert (above - compute_dense_loss(model, small_ratings)) / 2e-3 == pytest.approx(0, abs=2e-3)
            array[index] += 1e-3


def test_likes_only_matches_implicit(synthetic_ratings):
    from implicit.cpu.als import AlternatingLeastSquares

    likes = synthetic_ratings.query("liked == 1")
    alpha = 2.0
    gamma = 0.5
    penalty = 3.0
    model = WRMF(
        factors=2,
        like_weight=alpha,
        dislike_weight=0,
        missing_weight=gamma,
        regularization=penalty,
        biases=False,
        iterations=200,
    ).fit(likes)
    cells = model.users_.get_indexer(likes["user"]), model.songs_.get_indexer(likes["song"])
    with threadpool_limits(1):
        reference = AlternatingLeastSquares(2, penalty / gamma, iterations=200, num_threads=1, random_state=0)
        reference.fit(sparse.csr_matrix((np.full(len(likes), alpha / gamma), cells)), show_progress=False)
    expected = reference.user_factors @ reference.item_factors.T
    np.testing.assert_allclose(model.user_factors_ @ model.song_factors_.T, expected, atol=2e-3)


def test_unknown_user_gets_mean_plus_song_bias(small_ratings):
    model = WRMF().fit(small_ratings)
    scores = model.predict(pd.DataFrame({"user": "new", "song": [*model.songs_, "new"]}))
    assert scores == pytest.approx(small_ratings["liked"].mean() + np.append(model.song_biases_, 0))


def test_large_sparse_fit_is_independent_of_thread_count():
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame(
        rng.integers([10**5, 10**5, 2], size=(10**5, 3)), columns=["user", "song", "liked"]
    )
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(WRMF(missing_weight=1e-4, iterations=2).fit(ratings).song_factors_)
    np.testing.assert_array_equal(*fits)


def test_recency_weight_scales_each_like_in_the_loss():
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame({"user": np.arange(60) % 30, "song": rng.integers(8, size=60), "liked": 1})
    ratings["timestamp"] = np.arange(60) // 30
    parameters = {"factors": 2, "missing_weight": 0.5, "regularization": 1}
    model = WRMF(recency_weight=2, **parameters).fit(ratings)
    weights = np.where(ratings["timestamp"] == 1, 3, 1 + 2 * 0.5 ** (1 / 5))
    scores = model.predict(ratings)
    extra_loss = np.sum((weights - 1) * (1 - scores) ** 2)
    assert model.loss() == pytest.approx(compute_dense_loss(model, ratings) + extra_loss, rel=1e-4)
