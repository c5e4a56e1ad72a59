"""From votes to weighted constraints (chapter: dataset_analysis).

A constraint (anchor, nearer, farther) is an edge of the similarity graph: it leads from the pair
{anchor, nearer} to the less similar pair {anchor, farther}.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from musicrepro.arrays import Indices, Mask
from musicrepro.errors import InputError
from musicrepro.similarity.votes import VoteKind, Votes

INDEX_BITS = 21  # Three item indices are packed into one int64.


@dataclass(frozen=True)
class Constraints:
    """Distinct statements that one item is nearer to an anchor than another is.

    Attributes:
        items: The item ids, as strings.
        triplets: (n, 3) indices into ``items``: anchor, nearer, farther.
        weights: (n,) net vote counts.
        votes: The raw votes, over the same ``items``.
    """

    items: NDArray[np.str_]
    triplets: Indices
    weights: NDArray[np.int64]
    votes: Votes

    def __len__(self) -> int:
        return len(self.triplets)

    def __getitem__(self, rows: Indices | Mask) -> Constraints:
        indices = np.arange(len(self))[rows]  # `take` is several times faster than indexing rows.
        return replace(self, triplets=self.triplets.take(indices, axis=0), weights=self.weights[indices])

    def to_frame(self) -> pd.DataFrame:
        """Return one row per constraint, with item ids in place of indices."""
        table = pd.DataFrame(self.items[self.triplets], columns=["anchor", "nearer", "farther"])
        return table.assign(weight=self.weights)


def constraints_from_votes(votes: Votes) -> Constraints:
    """Sum the votes and subtract opposite ones. Longer cycles remain: see `break_cycles`."""
    edges = compute_uncancelled_edges(votes)
    opposite_rows = find_rows(edges.triplets[:, [0, 2, 1]], edges.triplets)
    net_weights = edges.weights - np.where(opposite_rows >= 0, edges.weights[opposite_rows], 0)
    return replace(edges, weights=net_weights)[net_weights > 0]


def compute_uncancelled_edges(votes: Votes) -> Constraints:
    """Return every distinct edge that a vote implies, weighted by its vote count."""
    triplets, weights, _ = compute_implied_edges(votes)
    _, first_rows, edge_indices = np.unique(encode_rows(triplets), return_index=True, return_inverse=True)
    summed_weights = np.bincount(edge_indices, weights).astype(np.int64)
    return Constraints(votes.items, triplets.take(first_rows, axis=0), summed_weights, votes)


def compute_implied_edges(votes: Votes) -> tuple[Indices, NDArray[np.int64], Indices]:
    """Return the unmerged edges of ``votes``: their triplets, vote counts and source row indices."""
    orders = [(0, 1, 2), (0, 2, 1)]
    if votes.kind == "odd_one_out":
        orders += [(1, 0, 2), (2, 0, 1), (1, 2, 0), (2, 1, 0)]
    triplets = np.concatenate([votes.triads[:, order] for order in orders])
    weights = np.concatenate([votes.counts[:, farther] for _, _, farther in orders])
    vote_rows = np.tile(np.arange(len(votes.triads)), len(orders))
    has_votes = weights > 0
    return triplets.compress(has_votes, axis=0), weights[has_votes], vote_rows[has_votes]


def select_votes(votes: Votes, items: Iterable[object]) -> Votes:
    """Return the votes that involve only ``items``, reindexed to that order."""
    ids = np.array([str(item) for item in items], dtype=object)
    new_indices = pd.Index(ids).get_indexer(votes.items)
    selected = votes[(new_indices[votes.triads] >= 0).all(axis=1)]
    return replace(selected, items=ids, triads=new_indices[selected.triads])


def sample_questions(constraints: Constraints, size: int | None, seed: int) -> Constraints:
    """Sample whole questions that give at most ``size`` constraints, with the votes on those questions.

    One ``seed`` gives nested samples for growing ``size``. At least one question is always included.
    """
    if size is None or size >= len(constraints):
        return constraints
    votes = constraints.votes
    question_codes = encode_questions(constraints.triplets, votes.kind)
    question_indices, distinct_codes = pd.factorize(question_codes)
    order = np.random.default_rng(seed).permutation(len(distinct_codes))
    question_count = np.searchsorted(np.bincount(question_indices)[order].cumsum(), size, side="right")
    sampled_codes = distinct_codes[order[: max(1, question_count)]]
    sampled_votes = votes[find_members(encode_questions(votes.triads, votes.kind), sampled_codes)]
    return replace(constraints[find_members(question_codes, sampled_codes)], votes=sampled_votes)


def encode_rows(rows: Indices) -> NDArray[np.int64]:
    """Pack each pair or triple of item indices into one integer that sorts as the row does."""
    if rows.size and rows.max() >= 2**INDEX_BITS:
        raise InputError(f"At most {2**INDEX_BITS:,} items are supported.")
    codes = rows[..., 0].astype(np.int64)
    for column in range(1, rows.shape[-1]):
        codes <<= INDEX_BITS
        codes += rows[..., column]
    return codes


def encode_questions(rows: Indices, kind: VoteKind) -> NDArray[np.int64]:
    """Return one integer per question, shared by all its vote rows and all its constraints."""
    first, second, third = rows.T
    # Three comparisons sort a row, several times faster than `np.sort` does.
    second, third = np.minimum(second, third), np.maximum(second, third)
    if kind == "odd_one_out":
        first, second = np.minimum(first, second), np.maximum(first, second)
        second, third = np.minimum(second, third), np.maximum(second, third)
    return encode_rows(np.array([first, second, third]).T)


def find_members(codes: NDArray[np.int64], members: NDArray[np.int64]) -> Mask:
    """Return `np.isin`, by hashing instead of sorting."""
    return pd.Index(codes.ravel()).isin(members.ravel()).reshape(codes.shape)


def count_members(triplets: Indices, members: Indices) -> NDArray[np.int8]:
    """Return how many of each row's three indices are in ``members``, several times faster than `np.isin`."""
    is_member = np.zeros(max(triplets.max(initial=0), members.max(initial=0)) + 1, np.int8)
    is_member[members] = 1
    first, second, third = is_member.take(triplets).T
    return first + second + third


def find_rows(queries: Indices, rows: Indices) -> Indices:
    """Return the index of each row of ``queries`` in the distinct ``rows``, or -1."""
    codes = np.append(encode_rows(rows), np.iinfo(np.int64).max)  # The sentinel exceeds every query.
    query_codes = encode_rows(queries)
    order = codes.argsort(kind="stable")
    indices = order[codes.searchsorted(query_codes, sorter=order)]
    return np.where(codes[indices] == query_codes, indices, -1)
