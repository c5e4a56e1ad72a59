import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer

from musicrepro.errors import InputError
from musicrepro.feedback import SampledWRMF
from musicrepro.feedback.recommenders import adam
from musicrepro.feedback.recommenders.base import TrainingData


def compute_sample_frequencies(ratings, **parameters):
    """Return the fraction of sampled rows for each key "<user><song><label>"."""
    data = TrainingData.from_ratings(ratings)
    chunks = SampledWRMF(**parameters)._generate_chunks(data, np.random.default_rng(0))
    samples = np.hstack([np.reshape(np.broadcast_arrays(*next(chunks)), (3, -1)) for _ in range(2)])
    assert samples.shape == (3, 200 * 1000)
    shape = (*data.shape, 2)
    counts = np.bincount(np.ravel_multi_index(samples, shape), minlength=np.prod(shape)).reshape(shape)
    return {
        f"{data.user_ids[user]}{data.song_ids[song]}{liked}": count / counts.sum()
        for (user, song, liked), count in np.ndenumerate(counts)
        if count
    }


def test_likes_are_balanced_and_missing_pairs_uniform(small_ratings):
    likes = dict.fromkeys(["aw1", "bw1", "bx1"], 1 / 12) | dict.fromkeys(["ay1", "cz1"], 1 / 8)
    missing = dict.fromkeys(["az0", "by0", "cw0", "cy0", "dx0", "dy0", "dz0"], 1 / 14)
    assert compute_sample_frequencies(small_ratings, dislike_weight=0, missing_weight=0.5) == pytest.approx(
        likes | missing, abs=0.004
    )


def test_well_known_from_sets_the_artist_groups(small_ratings):
    frequencies = compute_sample_frequencies(small_ratings, well_known_from=9)
    assert [frequencies["dw0"], frequencies["ax0"], frequencies["aw1"]] == pytest.approx(
        [1 / 4, 1 / 16, 1 / 8], abs=0.004
    )


def test_weigh_rows_samples_rows_in_proportion_to_class_weight(small_ratings):
    frequencies = compute_sample_frequencies(
        small_ratings.head(8), weigh_rows=True, balance_artists=False, like_weight=1.5
    )
    assert [frequencies["aw1"], frequencies["ax0"]] == pytest.approx([3 / 16, 1 / 16], abs=0.004)


@given(st.sets(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1))
def test_samples_exactly_the_missing_pairs(pairs):
    data = TrainingData.from_ratings(pd.DataFrame(sorted(pairs), columns=["user", "song"]).assign(liked=1))
    model = SampledWRMF(like_weight=0, missing_weight=1, batch_size=10, balance_artists=False)
    user, song, _ = next(model._generate_chunks(data, np.random.default_rng(0)))
    sampled = set(zip(user.flat, song.flat, strict=True))
    assert sampled == set(np.ndindex(data.shape)) - set(
        zip(data.user_indices, data.song_indices, strict=True)
    )


def compute_gradient(table, user, song, liked, penalty):
    state = np.zeros((len(table), 4, table.shape[1]), np.float32)
    state[:, adam.VALUE] = table
    adam.add_gradient(state, np.r_[user, song], liked, np.float32([penalty]), table.shape[1], True)
    return state[:, adam.GRADIENT]


def test_gradient_matches_finite_differences():
    table = np.random.default_rng(0).normal(size=(5, 4))
    user = np.array([0, 0, 1, 0])
    song = np.array([2, 3, 3, 2])
    liked = np.array([True, False, True, False])

    def compute_loss(values):
        p = values[user, :-1]
        q = values[song, :-1]
        b = values[song, -1]
        squared_norm = np.sum(p**2) + np.sum(q**2) + b @ b
        return np.sum((liked - (p * q).sum(axis=1) - b) ** 2) + 0.3 / 2 * squared_norm

    steps = 1e-5 * np.eye(20).reshape(20, 5, 4)
    expected = [(compute_loss(table + step) - compute_loss(table - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(compute_gradient(table, user, song, liked, 0.3).ravel(), expected, atol=1e-4)


def test_lazy_adam_matches_dense_adam():
    rng = np.random.default_rng(0)
    steps = 900
    liked = np.array([True, False])
    weights = 0.7 ** np.arange(20)  # Some songs are in most batches, and some in none.
    users = rng.integers(5, size=(steps, 2))
    songs = 5 + rng.choice(20, (steps, 2), p=weights / weights.sum())
    table = rng.normal(0, 0.3, (26, 4))
    songs[[0, 600], 0] = 25  # Not sampled for longer than MOMENTUM_HORIZON.
    lazy = adam.LazyAdam(table, 0.003, steps, [0.5, 0.01])
    dense = AdamOptimizer([table], learning_rate_init=0.003)
    trajectory = []
    for user, song in zip(users, songs, strict=True):
        dense.update_params([table], [compute_gradient(table, user, song, liked, 0.01)])
        trajectory.append(table.copy())
    assert np.abs(trajectory[599][25] - trajectory[0][25]).min() > 0.003  # Momentum moves it.
    for start, end in [(0, 1), (1, 4), (4, steps)]:
        lazy.run_steps(users[start:end], songs[start:end], liked, True)
        np.testing.assert_allclose(lazy.get_values()[1], trajectory[end - 1], atol=2e-5)


def test_unsampled_row_converges_independently_of_step_count():
    final_values = []
    for steps in (adam.MOMENTUM_HORIZON, adam.STEADY_STATE_STEP + 1000):
        lazy = adam.LazyAdam(np.ones((4, 2)), 0.001, steps, [0])
        rows = np.zeros((steps, 1), int)
        rows[0] = 2
        lazy.run_steps(rows, rows + 1, np.array([True]), True)
        final_values.append(lazy.get_values()[0][2:])
    assert final_values[0][1].max() < 0.997
    np.testing.assert_allclose(*final_values, atol=1e-6)


def test_unknown_user_scores_zero_without_song_bias(small_ratings):
    pairs = small_ratings.assign(user="new")
    assert not SampledWRMF(steps=50, song_bias=False).fit(small_ratings).predict(pairs).any()
    assert SampledWRMF(steps=50).fit(small_ratings).predict(pairs).all()


def test_staged_predict_matches_separate_fits(synthetic_ratings):
    model = SampledWRMF(factors=2, missing_weight=0.5)
    staged = model.staged_predict(synthetic_ratings, synthetic_ratings, [0.3, 0], [230, 7, 100])
    assert list(staged) == [(penalty, count) for penalty in (0.3, 0) for count in (230, 7, 100)]
    for (penalty, count), scores in staged.items():
        separate = clone(model).set_params(regularization=penalty, steps=count).fit(synthetic_ratings)
        np.testing.assert_allclose(scores, separate.predict(synthetic_ratings), atol=1e-5)
    with pytest.raises(InputError, match="steps must be"):
        model.staged_predict(synthetic_ratings, synthetic_ratings, [0], [10, 0])
    with pytest.raises(InputError, match="regularization must be"):
        model.staged_predict(synthetic_ratings, synthetic_ratings, [0, -1], [10])
