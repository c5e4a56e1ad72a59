"""Exact top-n selection over the catalog, for blocks of users at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from musicrepro.arrays import Indices
from musicrepro.compute.threads import open_block_mapper

type BlockScorer = Callable[[Indices], NDArray[np.floating[Any]]]
"""Maps user indices to a new (songs, users) array of finite values that order each user's songs by score."""

BLOCK_ELEMENTS = 2**21
MIN_BLOCK_USERS = 32  # With fewer, the matrix product and the maxima are not vectorized well.


def find_top_songs(
    make_scorer: Callable[[Indices], BlockScorer],
    excluded: sparse.csr_array,
    user_indices: Indices,
    n: int,
    *,
    use_threads: bool,
) -> Indices:
    """Return the (users, n) indices of each user's best songs, padded with -1. The lower index wins a tie.

    The best n songs lie in the n groups of songs with the highest maxima, so only those groups are sorted.

    Args:
        make_scorer: Returns the scorer of the given song indices.
        excluded: The users-by-songs matrix of the pairs to omit.
        user_indices: Rows of ``excluded``.
        n: The length of a list.
        use_threads: Whether the scorer may be called from several threads.
    """
    top_songs = np.full((len(user_indices), n), -1)
    song_count = excluded.shape[1]
    n = min(n, song_count)
    if not n:
        return top_songs
    group_size = math.isqrt(song_count // n)
    group_count = math.ceil(song_count / group_size)
    # The last song is repeated to fill the last group.
    score_block = make_scorer(np.arange(group_count * group_size).clip(max=song_count - 1))
    excluded = excluded[user_indices]

    def rank_block(block: slice) -> None:
        scores = score_block(user_indices[block])
        user_count = scores.shape[1]
        users = np.arange(user_count)
        row_starts = excluded.indptr[block.start : block.stop + 1]
        scores[excluded.indices[row_starts[0] : row_starts[-1]], users.repeat(np.diff(row_starts))] = -np.inf
        scores[song_count:] = -np.inf

        groups = scores.reshape(group_count, group_size, user_count)
        top_groups = _select_largest(np.ascontiguousarray(groups.max(axis=1).T), n)
        candidate_scores = groups[top_groups, :, users[:, None]].reshape(user_count, -1)
        candidates = _select_largest(candidate_scores, n)
        top_scores = np.take_along_axis(candidate_scores, candidates, axis=1)
        songs = (
            np.take_along_axis(top_groups, candidates // group_size, axis=1) * group_size
            + candidates % group_size
        )
        songs[top_scores == -np.inf] = -1
        top_songs[block, :n] = np.take_along_axis(
            songs, np.argsort(-top_scores, axis=1, kind="stable"), axis=1
        )

    with open_block_mapper(use_threads=use_threads) as map_blocks:
        map_blocks(rank_block, len(user_indices), max(BLOCK_ELEMENTS // song_count, MIN_BLOCK_USERS))
    return top_songs


def _select_largest(values: NDArray[np.floating[Any]], n: int) -> Indices:
    """Return the columns of each row's n largest values, in ascending order. The lower column wins a tie."""
    thresholds = np.partition(values, -n, axis=1)[:, [-n]]
    selected = values >= thresholds
    if np.count_nonzero(selected) > n * len(values):
        is_tied = values == thresholds
        tie_quotas = n - np.count_nonzero(values > thresholds, axis=1, keepdims=True)
        selected &= ~is_tied | (is_tied.cumsum(axis=1) <= tie_quotas)
    return np.flatnonzero(selected).reshape(-1, n) % values.shape[1]
