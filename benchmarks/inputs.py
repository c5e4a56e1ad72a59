"""Simulated inputs of the benchmarks. Only NumPy and pandas are used, so any version can be measured."""

from pathlib import Path

import numpy as np
import pandas as pd

GENRE_COUNT = 30


def simulate_ratings(row_count: int, user_count: int, song_count: int) -> pd.DataFrame:
    """Return distinct pairs with long-tailed counts, at random times. Each user favors one genre."""
    rng = np.random.default_rng(0)
    sample_count = 2 * row_count
    activity = rng.lognormal(sigma=1.2, size=user_count)
    popularity = rng.lognormal(sigma=1.5, size=max(1, song_count // GENRE_COUNT))
    users = rng.choice(user_count, sample_count, p=activity / activity.sum())
    is_favorite = rng.random(sample_count) < 0.5
    genres = np.where(is_favorite, users % GENRE_COUNT, rng.integers(GENRE_COUNT, size=sample_count))
    songs = GENRE_COUNT * rng.choice(len(popularity), sample_count, p=popularity / popularity.sum()) + genres
    liked = rng.random(sample_count) < np.where(is_favorite, 0.55, 0.25)
    ratings = pd.DataFrame({"user": users, "song": songs, "liked": liked.astype(int)})
    ratings = ratings.drop_duplicates(["user", "song"]).head(row_count)
    return ratings.assign(timestamp=rng.permutation(len(ratings)))


def simulate_sparse_ratings(user_count: int, song_count: int) -> pd.DataFrame:
    """Return five uniformly random ratings for each user."""
    rng = np.random.default_rng(0)
    users = np.arange(user_count).repeat(5)
    return pd.DataFrame(
        {
            "user": users,
            "song": rng.integers(song_count, size=len(users)),
            "liked": rng.integers(2, size=len(users)),
        }
    )


def sample_triads(triad_count: int, item_count: int) -> np.ndarray:
    """Return (triad_count, 3) indices of distinct items."""
    triads = np.random.default_rng(0).integers(item_count, size=(2 * triad_count, 3))
    return triads[(triads != np.roll(triads, 1, axis=1)).all(axis=1)][:triad_count]


def simulate_triplets(
    triplet_count: int, item_count: int, feature_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return independent features, and triplets that noisy listeners ordered by the first ten."""
    rng = np.random.default_rng(1)
    items = rng.random((item_count, feature_count))
    triplets = sample_triads(triplet_count, item_count)
    anchor, near, far = items[:, :10][triplets.T]
    margins = np.sum((anchor - far) ** 2 - (anchor - near) ** 2, axis=1)
    swap = margins + rng.logistic(scale=margins.std() / 4, size=len(triplets)) < 0
    triplets[swap] = triplets[swap][:, [0, 2, 1]]
    return items, triplets


def write_listening_study(directory: Path, trial_count: int) -> None:
    """Write ``votes.csv``, ``pairs.csv``, ``small.csv`` and ``large.npz``, which has 128 features an item.

    Each listener answers 60 trials, each trial is answered twice, and there is one item for 12 trials.
    """
    rng = np.random.default_rng(2)
    items, triplets = simulate_triplets(trial_count // 2, max(20, trial_count // 12), 128)
    ids = np.array([f"clip-{index}" for index in range(len(items))])
    anchor, near, far = ids[rng.permutation(triplets.repeat(2, axis=0)).T]
    is_near_left, is_correct = rng.random((2, len(anchor))) < [[0.5], [0.9]]
    listeners = np.arange(len(anchor)) // 60
    votes = {
        "anchor": anchor,
        "left": np.where(is_near_left, near, far),
        "right": np.where(is_near_left, far, near),
        "chosen": (is_near_left != is_correct).astype(int),
        "listener": listeners,
        "listener_group": listeners % 2,
    }
    pd.DataFrame(votes).to_csv(directory / "votes.csv", index=False)
    # For pair ratings, a listener hears all 66 pairs of 12 items.
    heard = np.array([rng.choice(len(items), 12, replace=False) for _ in np.unique(listeners)])
    first, second = (heard[:, positions].ravel() for positions in np.triu_indices(12, 1))
    distances = np.linalg.norm(items[first, :10] - items[second, :10], axis=1)
    ratings = np.rint(4 * distances + rng.normal(size=len(first)))
    pairs = {"a": ids[first], "b": ids[second], "rating": ratings, "listener": np.arange(len(first)) // 66}
    pd.DataFrame(pairs).to_csv(directory / "pairs.csv", index=False)
    pd.DataFrame(items[:, 5:21], pd.Index(ids, name="id")).add_prefix("small.").to_csv(
        directory / "small.csv"
    )
    np.savez(directory / "large.npz", ids=ids, features=items)


def write_ratings(directory: Path, row_count: int) -> None:
    """Write ``ratings.csv`` with a ``genre`` column, about 100 ratings a user and 20 a song."""
    ratings = simulate_ratings(row_count, row_count // 100 + 1, row_count // 20)
    ratings.assign(genre=ratings["song"] % GENRE_COUNT).to_csv(directory / "ratings.csv", index=False)
