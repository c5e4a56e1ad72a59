import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr


@pytest.fixture(scope="session")
def synthetic_ratings():
    """Ratings from two latent factors and a song bias; `like_probability` is the ground truth."""
    rng = np.random.default_rng(0)
    user_factors = rng.normal(size=(120, 2))
    song_factors = rng.normal(size=(100, 2))
    song_biases = rng.normal(0, 0.5, 100)
    users, songs = np.divmod(rng.choice(120 * 100, 6000, replace=False), 100)
    like_probability = ndtr(
        (user_factors[users] * song_factors[songs]).sum(axis=1) + song_biases[songs] - 0.3
    )
    return pd.DataFrame(
        {
            "user": [f"u{index}" for index in users],
            "song": [f"s{index}" for index in songs],
            "liked": (rng.random(6000) < like_probability).astype(int),
            "popularity": np.round(50 + 20 * song_biases[songs]),
            "like_probability": like_probability,
        }
    )


@pytest.fixture
def small_ratings():
    """Likes, dislikes, missing pairs, and a pair that was rated both ways."""
    return pd.DataFrame(
        {
            "user": list("aaaabbbccd"),
            "song": list("wxyywxzxzw"),
            "liked": [1, 0, 1, 0, 1, 1, 0, 0, 1, 0],
            "popularity": [9, 7, 2, 2, 9, 7, 1, 7, 1, 9],
        }
    )
