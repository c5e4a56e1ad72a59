"""Simulated likes and dislikes in Piki's format, from a planted latent factor model.

Sizes and long tails imitate the original. No setting is fitted to a published result.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from musicrepro.arrays import Floats, Indices
from musicrepro.compute.cache import cached
from musicrepro.datasets import piki
from musicrepro.datasets.long_tail import allocate_counts

FACTOR_COUNT = 4
PERSONALIZED_PROBABILITY = 0.5
SUPERLIKE_PROBABILITY = 0.2  # given a like
DEDUPLICATION_PASSES = 3


@dataclass(frozen=True)
class PlantedFactors:
    """A user likes a song with log-odds ``user_bias + song_bias + user_factors · song_factors``.

    Attributes:
        user_biases: By user id.
        user_factors: By user id, with a column for each factor.
        song_biases: By song id; higher on average for popular artists.
        song_factors: By song id, with a column for each factor.
        like_probability: For each row of the file.
    """

    user_biases: pd.Series
    user_factors: pd.DataFrame
    song_biases: pd.Series
    song_factors: pd.DataFrame
    like_probability: Floats


@cached
def load() -> pd.DataFrame:
    """Simulate a fifth as many ratings as the original has, and read them with `piki.read`."""
    with tempfile.TemporaryDirectory() as data_directory:
        write(Path(data_directory), ratings=100_000, users=1_500, songs=20_000)
        return piki.read(Path(data_directory))


def write(
    data_directory: Path, seed: int = 0, *, ratings: int = 500_000, users: int = 2_723, songs: int = 66_532
) -> PlantedFactors:
    """Write a file with the given numbers of ratings, users and songs where `piki.read` expects it.

    Every user and every song occurs at least once, and a few (user, song) pairs are repeated.
    """
    rng = np.random.default_rng(seed)
    exposure = rng.normal(size=songs)
    popularity = np.clip(50 + 10 * exposure + rng.normal(0, 15, songs), 0, 100).round().astype(int)
    user_biases = rng.normal(-0.5, 1, users)
    user_factors = rng.normal(size=(users, FACTOR_COUNT))
    song_biases = (popularity - 50) / 100 + rng.normal(0, 0.5, songs)
    song_factors = rng.normal(0, FACTOR_COUNT**-0.5, (songs, FACTOR_COUNT))

    user_indices, song_indices = _draw_pairs(rng, ratings, users, exposure)
    is_personalized = rng.random(ratings) < PERSONALIZED_PROBABILITY
    song_indices = _personalize_songs(
        song_indices, np.flatnonzero(is_personalized), user_factors[user_indices], song_factors
    )

    affinity = (user_factors[user_indices] * song_factors[song_indices]).sum(axis=1)
    like_probability = expit(user_biases[user_indices] + song_biases[song_indices] + affinity)
    is_liked = rng.random(ratings) < like_probability
    is_superliked = is_liked & (rng.random(ratings) < SUPERLIKE_PROBABILITY)
    columns = {
        "timestamp": np.datetime64("2020-01-01T00:00:00") + rng.integers(1, 60, ratings).cumsum(),
        "user_id": user_indices + 1,
        "song_id": song_indices + 1,
        "liked": np.select([is_superliked, is_liked], [2, 1], default=0),
        "personalized": is_personalized.astype(int),
        "spotify_popularity": popularity[song_indices],
    }
    path = Path(data_directory, piki.FILES[0].path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False, lineterminator="\n")

    user_ids = np.arange(1, users + 1).astype(str)
    song_ids = np.arange(1, songs + 1).astype(str)
    return PlantedFactors(
        pd.Series(user_biases, user_ids),
        pd.DataFrame(user_factors, user_ids),
        pd.Series(song_biases, song_ids),
        pd.DataFrame(song_factors, song_ids),
        like_probability,
    )


def _draw_pairs(
    rng: np.random.Generator, row_count: int, user_count: int, exposure: Floats
) -> tuple[Indices, Indices]:
    """Draw a user index and a song index for each row, with long-tailed counts and few repeated pairs."""
    song_count = len(exposure)
    rows_per_user = allocate_counts(rng, row_count, rng.lognormal(0, 1.2, user_count))
    # The weights saturate, since a song reaches each user only about once.
    rows_per_song = allocate_counts(rng, row_count, expit(2.5 * exposure - 7))
    user_indices = rng.permutation(np.repeat(np.arange(user_count), rows_per_user))
    song_indices = rng.permutation(np.repeat(np.arange(song_count), rows_per_song))
    for _ in range(DEDUPLICATION_PASSES):
        repeated_rows = np.flatnonzero(pd.Series(user_indices * song_count + song_indices).duplicated())
        shuffled_rows = np.union1d(repeated_rows, rng.integers(row_count, size=3 * len(repeated_rows)))
        song_indices[shuffled_rows] = rng.permutation(song_indices[shuffled_rows])
    return user_indices, song_indices


def _personalize_songs(
    song_indices: Indices, rows: Indices, user_factors_by_row: Floats, song_factors: Floats
) -> Indices:
    """Pair up ``rows``, and swap a pair's songs if that raises its total affinity. No count changes."""
    row_pairs = rows[: len(rows) // 2 * 2].reshape(2, -1)
    current_songs = song_indices[row_pairs]
    swapped_songs = current_songs[::-1]

    def sum_affinities(songs: Indices) -> Floats:
        return (user_factors_by_row[row_pairs] * song_factors[songs]).sum(axis=2).sum(axis=0)

    is_improved = sum_affinities(swapped_songs) > sum_affinities(current_songs)
    personalized = song_indices.copy()
    personalized[row_pairs] = np.where(is_improved, swapped_songs, current_songs)
    return personalized
