"""The score that listeners' disagreement leaves attainable (chapter: beyond_similarity)."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from musicrepro.similarity.constraints import (
    compute_uncancelled_edges,
    constraints_from_votes,
    encode_questions,
    find_rows,
)
from musicrepro.similarity.votes import Votes
from musicrepro.statistics import Estimate

MIN_SHARED_QUESTION_COUNT = 50
LOG_CONCENTRATION_BOUNDS = (-10.0, 10.0)


def estimate_noise_ceiling(votes: Votes) -> Estimate:
    """Estimate the percentage of constraints satisfied by a method that knows each question's true majority.

    A constraint follows the majority of a few votes, which may oppose the majority of all listeners. The
    answer probabilities of a question get a symmetric Dirichlet prior, fitted to the questions that several
    listeners answered. The ceiling is the mean posterior probability that a constraint points the right way.

    Returns:
        An estimate with no interval, since its error depends on how well that prior fits. With fewer than
        50 such questions its value is NaN, and its ``reason`` says so.
    """
    counts = _keep_one_vote_per_listener(votes).pooled().counts[:, int(votes.kind == "anchored") :]
    counts = counts[counts.sum(axis=1) > 1]
    if len(counts) < MIN_SHARED_QUESTION_COUNT:
        reason = (
            f"it needs {MIN_SHARED_QUESTION_COUNT} questions that were answered by several listeners, "
            f"and these votes have {len(counts)}"
        )
        return Estimate(math.nan, reason=reason)
    constraints = constraints_from_votes(votes)
    if not len(constraints):
        return Estimate(math.nan, reason="all votes cancel")

    patterns, frequencies = np.unique(counts, axis=0, return_counts=True)

    def compute_loss(log_concentration: float) -> float:
        alpha = np.full(patterns.shape[1], math.exp(log_concentration))
        return -frequencies @ stats.dirichlet_multinomial.logpmf(patterns, alpha, patterns.sum(axis=1))

    concentration = math.exp(optimize.minimize_scalar(compute_loss, bounds=LOG_CONCENTRATION_BOUNDS).x)
    edges = compute_uncancelled_edges(votes)
    votes_for = edges.weights[find_rows(constraints.triplets, edges.triplets)]
    votes_against = votes_for - constraints.weights
    probabilities = special.betainc(concentration + votes_against, concentration + votes_for, 0.5)
    return Estimate(100 * float(probabilities.mean()))


def _keep_one_vote_per_listener(votes: Votes) -> Votes:
    """Keep each listener's first answer to a question. Repeats measure consistency, not agreement."""
    if votes.listeners is None:
        return votes
    votes = votes[votes.counts.any(axis=1)]
    keys = pd.DataFrame({"listener": votes.listeners, "question": encode_questions(votes.triads, votes.kind)})
    first = votes[~keys.duplicated().to_numpy()]
    return replace(first, counts=np.eye(3, dtype=np.int64)[first.counts.argmax(axis=1)])
