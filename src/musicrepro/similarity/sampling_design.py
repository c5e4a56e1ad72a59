"""The sampling units of constraints, for their confidence intervals (chapter: intervals)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from musicrepro.arrays import Indices
from musicrepro.similarity.constraints import Constraints, compute_implied_edges, find_rows
from musicrepro.statistics import SamplingDesign

MAX_PIVOTAL_NET_VOTES = 2


def build_sampling_design(
    constraints: Constraints,
    splits: Sequence[tuple[Indices, Indices]],
    item_groups: Indices | None = None,
    *,
    weighted: bool = False,
) -> SamplingDesign:
    """Describe the items, listeners and folds behind scores on ``constraints``.

    Args:
        constraints: All constraints, tested or not.
        splits: The training and test indices of each fold.
        item_groups: A group index for each item, if the folds hold out whole groups.
        weighted: Whether the scores weight each constraint by its net votes.
    """
    test_indices = [test for _, test in splits]
    test_ratio = sum(map(len, test_indices)) / sum(len(train) for train, _ in splits)
    listeners = _compute_listener_influence(constraints, weighted)
    return SamplingDesign(constraints.triplets, test_indices, test_ratio, listeners, item_groups)


def _compute_listener_influence(constraints: Constraints, weighted: bool) -> sparse.coo_array | None:
    """Divide each constraint among the listeners who voted for or against it. Each row sums to 1.

    Every vote gets an equal fraction, plus its deviation from the mean vote times the derivative of the
    constraint's signed weight. Unweighted, that is the derivative of sign(net votes), smoothed over the
    margins that one changed vote can cancel or reverse.
    """
    votes = constraints.votes
    if votes.listeners is None:
        return None
    edges, counts, vote_rows = compute_implied_edges(votes)
    rows = find_rows(np.concatenate([edges, edges[:, [0, 2, 1]]]), constraints.triplets)
    is_constraint = rows >= 0
    rows = rows[is_constraint]
    signed_counts = np.concatenate([counts, -counts])[is_constraint]
    listener_indices, listener_ids = pd.factorize(votes.listeners)
    listeners = np.tile(listener_indices[vote_rows], 2)[is_constraint]

    net_votes = constraints.weights[rows]
    fractions = np.abs(signed_counts) / np.bincount(rows, np.abs(signed_counts))[rows]
    slopes = 1 / net_votes if weighted else np.where(net_votes <= MAX_PIVOTAL_NET_VOTES, 0.5, 0.0)
    influence = fractions + slopes * (signed_counts - fractions * net_votes)
    return sparse.coo_array((influence, (rows, listeners)), shape=(len(constraints), len(listener_ids)))
