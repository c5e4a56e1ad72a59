"""Convert ratings of pairs of items into anchored votes."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError, require_at_least, require_one_of
from musicrepro.similarity.votes import Votes, encode_sorted_ids

RatingScale = Literal["distance", "similarity"]

#: A full matrix of n items has n (n - 1) (n - 2) / 2 triplets, so one of 272 items is the largest.
MAX_TRIPLETS = 10_000_000
RELATIVE_TOLERANCE = 1e-12  # in floating point, 0.4 - 0.3 exceeds 0.1


def convert_matrix_to_pairs(matrix: ArrayLike, items: Sequence[str]) -> pd.DataFrame:
    """Return the cells of a square matrix as a table with the columns ``a``, ``b`` and ``rating``.

    The diagonal and NaN cells are omitted. So is a triangle of padding: one that holds a single value,
    such as 0, while the other varies.
    """
    ratings = np.asarray(matrix, dtype=float)
    if ratings.shape != (len(items), len(items)):
        raise InputError(f"The matrix has shape {ratings.shape}, but there are {len(items):,} items.")
    upper = np.triu(~np.isnan(ratings), k=1)
    lower = np.tril(~np.isnan(ratings), k=-1)
    is_rated = upper | lower
    for triangle, opposite in ((upper, lower), (lower, upper)):
        if len(np.unique(ratings[triangle])) == 1 and len(np.unique(ratings[opposite])) > 1:
            is_rated = opposite
    rows, columns = np.nonzero(is_rated)
    ids = np.array(items, dtype=object)
    return pd.DataFrame({"a": ids[rows], "b": ids[columns], "rating": ratings[is_rated]})


def convert_pairs_to_votes(
    pairs: pd.DataFrame, scale: RatingScale = "distance", min_difference: float = 0
) -> Votes:
    """Return a vote for each anchor and two other items that one listener rated differently against it.

    Args:
        pairs: The columns ``a``, ``b``, ``rating`` and optionally ``listener``. A listener's ratings of one
            pair, in either order, are averaged. Ratings of an item against itself are ignored.
        scale: Whether a high rating means a large ``"distance"`` or a large ``"similarity"``.
        min_difference: Two ratings give a vote only if they differ by more than this.

    Raises:
        InputError: If there would be no votes, or more than `MAX_TRIPLETS` triplets to compare.
    """
    require_one_of(get_args(RatingScale), scale=scale)
    require_at_least(0, min_difference=min_difference)
    items, pair_indices = encode_sorted_ids(pairs[["a", "b"]])
    listeners, listener_indices = encode_sorted_ids(pairs.get("listener", [""] * len(pairs)))
    ratings = pairs["rating"].to_numpy(float)
    distances = _average_by_anchor(
        listener_indices, pair_indices, ratings if scale == "distance" else -ratings
    )

    first, second = _enumerate_row_pairs(distances)
    values = distances["distance"].to_numpy()
    differences = values[second] - values[first]
    is_vote = np.abs(differences) > min_difference + RELATIVE_TOLERANCE * np.abs(values).max(initial=0)
    if not is_vote.any():
        raise InputError(
            f"No item has two ratings by one listener that differ by more than min_difference={min_difference:g}."
        )
    nearer = np.where(differences > 0, first, second)[is_vote]
    farther = np.where(differences > 0, second, first)[is_vote]
    others = distances["other"].to_numpy()
    return Votes(
        "anchored",
        items,
        triads=np.column_stack([distances["anchor"].to_numpy()[nearer], others[nearer], others[farther]]),
        counts=np.tile([0, 0, 1], (len(nearer), 1)),
        listeners=listeners[distances["listener"].to_numpy()[nearer]] if "listener" in pairs else None,
    )


def _average_by_anchor(listener_indices: Indices, pair_indices: Indices, distances: Floats) -> pd.DataFrame:
    """Return the mean ``distance`` for each ``listener``, ``anchor`` and ``other`` item, sorted by these."""
    directed = pd.DataFrame(
        {
            "listener": listener_indices.repeat(2),
            "anchor": pair_indices.ravel(),
            "other": pair_indices[:, ::-1].ravel(),
            "distance": distances.repeat(2),
        }
    )
    directed = directed[directed["anchor"] != directed["other"]]
    return directed.groupby(["listener", "anchor", "other"], as_index=False).mean()


def _enumerate_row_pairs(distances: pd.DataFrame) -> tuple[Indices, Indices]:
    """Return the indices of every two rows with the same listener and anchor."""
    later_row_counts = distances.groupby(["listener", "anchor"]).cumcount(ascending=False).to_numpy()
    triplet_count = later_row_counts.sum()
    if triplet_count > MAX_TRIPLETS:
        raise InputError(
            f"The ratings imply {triplet_count:,} triplets, and the limit is {MAX_TRIPLETS:,}. "
            "Average the ratings over listeners, or keep fewer items or pairs."
        )
    first = np.arange(len(distances)).repeat(later_row_counts)
    run_starts = (np.cumsum(later_row_counts) - later_row_counts).repeat(later_row_counts)
    return first, first + 1 + np.arange(triplet_count) - run_starts
