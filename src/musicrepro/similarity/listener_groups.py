"""A permutation test of whether groups of listeners answer differently."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError, format_names, require_at_least
from musicrepro.similarity.constraints import encode_questions
from musicrepro.similarity.votes import Votes, get_question_order
from musicrepro.statistics.estimate import ROUNDING, PValue


@dataclass(frozen=True)
class GroupComparison:
    """How often two listeners give the same answer to one question.

    Attributes:
        within_agreement: The percentage for two listeners of one group. NaN if none share a question.
        between_agreement: The same for two listeners of different groups.
        p_value: The probability of so large an excess of the first over the second, if listeners were
            assigned to groups at random. NaN if either agreement is.
    """

    within_agreement: float
    between_agreement: float
    p_value: PValue


def compare_listener_groups(
    votes: Votes, permutation_count: int = 999, random_state: int = 0
) -> GroupComparison:
    """Test whether listeners agree more within their ``listener_group`` than between groups.

    Whole listeners are permuted, so differences in individual taste do not count as differences of groups.

    Args:
        votes: Answers with ``listeners`` and ``listener_groups``.
        permutation_count: The number of random assignments of listeners to groups.
        random_state: The seed.

    Raises:
        InputError: If a listener has no group, or there is only one group.
    """
    require_at_least(1, integer=True, permutation_count=permutation_count)
    require_at_least(0, integer=True, random_state=random_state)
    if votes.listeners is None or votes.listener_groups is None:
        raise InputError("Comparing groups needs votes with the columns 'listener' and 'listener_group'.")
    listeners, listener_ids = pd.factorize(votes.listeners, sort=True)
    if missing := [listener for listener in listener_ids if listener not in votes.listener_groups]:
        raise InputError(f"'listener_group' is missing for the listeners {format_names(missing)}.")
    groups, group_names = pd.factorize(pd.Series(listener_ids).map(dict(votes.listener_groups)))
    if len(group_names) < 2:
        raise InputError(
            f"'listener_group' is {format_names(group_names)} for every listener. Two are needed."
        )

    questions, _ = pd.factorize(encode_questions(votes.triads, votes.kind))
    counts = np.take_along_axis(votes.counts, get_question_order(votes.triads, votes.kind), axis=1)
    is_shared = (np.bincount(questions)[questions] > 1)[:, None]
    rows, answers = np.nonzero((counts > 0) & is_shared)
    agreeing = _PairCounter(
        listeners[rows], 3 * questions[rows] + answers, counts[rows, answers], len(groups)
    )
    compared = _PairCounter(listeners[rows], questions[rows], counts[rows, answers], len(groups))

    def compute_agreements(assignment: Indices) -> tuple[float, float]:
        with np.errstate(invalid="ignore"):
            within, between = 100 * agreeing.count_pairs(assignment) / compared.count_pairs(assignment)
        return float(within), float(between)

    within, between = compute_agreements(groups)
    if math.isnan(within - between):
        return GroupComparison(within, between, PValue(math.nan))
    rng = np.random.default_rng(random_state)
    permuted = np.array([compute_agreements(rng.permutation(groups)) for _ in range(permutation_count)])
    excesses = permuted[:, 0] - permuted[:, 1]
    excesses = excesses[~np.isnan(excesses)]
    extreme_count = np.count_nonzero(excesses >= within - between - ROUNDING)
    return GroupComparison(within, between, PValue((1 + extreme_count) / (1 + len(excesses))))


class _PairCounter:
    """Counts ordered pairs of votes that have the same key and different listeners."""

    def __init__(self, listeners: Indices, keys: Indices, counts: Indices, listener_count: int) -> None:
        shape = (listener_count, keys.max(initial=0) + 1)
        self._counts = sparse.csr_array((counts.astype(float), (listeners, keys)), shape=shape)
        self._same_listener_count = np.sum(self._counts.data**2)
        self._total_count = np.sum(self._counts.sum(axis=0) ** 2)

    def count_pairs(self, groups: Indices) -> Floats:
        """Return the counts within and between ``groups``, which holds a group index for each listener."""
        membership = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        same_group_count = np.sum((membership @ self._counts).data ** 2)
        return np.array([same_group_count - self._same_listener_count, self._total_count - same_group_count])
