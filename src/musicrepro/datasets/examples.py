"""Small simulated files in the users' formats, for the worked examples (manual: own-votes, own-ratings)."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from musicrepro.arrays import Floats

CLIP_IDS = np.array([f"clip-{number:02}" for number in range(61)])
FEATURE_NAMES = ["timbre.brightness", "timbre.roughness", "timbre.warmth", "rhythm.tempo", "rhythm.onsets"]
TRIAD_COUNT = 120
VOTES_PER_TRIAD = 5
LISTENER_COUNT = 25
USER_COUNT = 60
SONG_COUNT = 80


def write_examples(folder: str | Path, seed: int = 0) -> None:
    """Write simulated ``votes.csv``, ``features.csv`` and ``ratings.csv`` to the directory ``folder``.

    The simulated listeners attend to timbre and ignore rhythm. No vote involves the last clip.

    Raises:
        FileExistsError: If one of the files exists.
    """
    rng = np.random.default_rng(seed)
    timbre = rng.random((len(CLIP_IDS), 3))
    rhythm = rng.normal(120, 20, (len(CLIP_IDS), 2))
    features = pd.DataFrame(
        np.hstack([timbre, rhythm]).round(3), pd.Index(CLIP_IDS, name="id"), FEATURE_NAMES
    )
    tables = {
        "features": features.reset_index(),
        "votes": _simulate_votes(rng, timbre[:-1]),
        "ratings": _simulate_ratings(rng),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(Path(folder, f"{name}.csv"), index=False, mode="x")


def _simulate_votes(rng: np.random.Generator, timbre: Floats) -> pd.DataFrame:
    """Draw odd-one-out votes from a softmax over the squared distance between the other two clips."""
    distinct_triads = [rng.choice(len(timbre), 3, replace=False) for _ in range(TRIAD_COUNT)]
    triads = np.repeat(distinct_triads, VOTES_PER_TRIAD, axis=0)
    opposite_distances = ((timbre[triads[:, [1, 0, 0]]] - timbre[triads[:, [2, 2, 1]]]) ** 2).sum(axis=2)
    odd_columns = (rng.gumbel(size=triads.shape) - 5 * opposite_distances).argmax(axis=1)
    votes = pd.DataFrame(CLIP_IDS[triads], columns=["a", "b", "c"])
    votes["odd"] = CLIP_IDS[triads[np.arange(len(triads)), odd_columns]]
    votes["listener"] = [f"listener-{number:02}" for number in rng.integers(LISTENER_COUNT, size=len(votes))]
    return votes


def _simulate_ratings(rng: np.random.Generator) -> pd.DataFrame:
    """Draw likes for half of all pairs from a logistic model with two factors and both biases."""
    user_factors = rng.normal(size=(USER_COUNT, 2))
    song_factors = rng.normal(size=(SONG_COUNT, 2))
    user_biases = rng.normal(size=(USER_COUNT, 1))
    song_biases = rng.normal(size=SONG_COUNT)
    like_probability = expit(1.5 * user_factors @ song_factors.T + user_biases + song_biases)
    users, songs = np.nonzero(rng.random(like_probability.shape) < 0.5)
    return pd.DataFrame(
        {
            "user": [f"user-{user:02}" for user in users],
            "song": [f"song-{song:02}" for song in songs],
            "liked": rng.binomial(1, like_probability[users, songs]),
        }
    )
