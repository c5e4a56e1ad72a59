from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from threadpoolctl import threadpool_limits

from musicrepro.feedback.recommenders import top_k


@given(
    song_count=st.integers(1, 300),
    n=st.integers(0, 12),
    distinct_scores=st.sampled_from([1, 3, 10**6]),
    rated_fraction=st.sampled_from([0, 0.3, 0.97]),
    seed=st.integers(0, 100),
)
def test_top_songs_match_stable_sort(song_count, n, distinct_scores, rated_fraction, seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(distinct_scores, size=(20, song_count)).astype(np.float32)
    rated = rng.random(scores.shape) < rated_fraction
    user_indices = rng.integers(20, size=70)

    def make_scorer(songs):
        return lambda users: scores.T[np.ix_(songs, users)]

    with patch.object(top_k, "BLOCK_ELEMENTS", 1), threadpool_limits(2):
        top_songs = top_k.find_top_songs(
            make_scorer, sparse.csr_array(rated), user_indices, n, use_threads=True
        )
    for user, songs in zip(user_indices, top_songs, strict=True):
        expected = [song for song in np.argsort(-scores[user], kind="stable") if not rated[user, song]]
        assert songs.tolist() == (expected + [-1] * n)[:n]
