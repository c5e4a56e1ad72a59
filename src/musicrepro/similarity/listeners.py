"""How each listener agrees with the others, and who failed catch trials."""

import numpy as np
import pandas as pd

from musicrepro.errors import InputError
from musicrepro.similarity.constraints import encode_questions
from musicrepro.similarity.votes import Ids, Votes, get_question_order


def compute_listener_agreement(votes: Votes) -> pd.DataFrame:
    """Return each listener's agreement with the others, to screen for inattentive listeners.

    Returns:
        A row for each listener, sorted by id.

        - ``agreement``: the percentage of their votes that match the other listeners' most frequent
          answer, among the questions that others answered too. If k answers are equally frequent, each
          earns 1/k. Chance is 33.3 for odd-one-out votes and 50 for anchored ones. NaN without such questions.
        - ``vote_count``: all their votes, without catch trials.
        - ``failed_catch_trial_count``.

    Raises:
        InputError: If the votes have no listeners.
    """
    listeners = _get_listeners(votes)
    order = get_question_order(votes.triads, votes.kind)
    counts = pd.DataFrame(np.take_along_axis(votes.counts, order, axis=1))
    own_counts = counts.groupby([listeners, encode_questions(votes.triads, votes.kind)]).sum()
    other_counts = (own_counts.groupby(level=1).transform("sum") - own_counts).to_numpy()
    is_mode = other_counts == other_counts.max(axis=1, keepdims=True)
    shared_counts = np.where(other_counts.any(axis=1, keepdims=True), own_counts, 0)
    by_question = pd.DataFrame(
        {
            "matching": np.where(is_mode, shared_counts, 0).sum(axis=1) / is_mode.sum(axis=1),
            "shared": shared_counts.sum(axis=1),
            "all": own_counts.sum(axis=1),
        }
    )
    totals = by_question.groupby(level=0).sum()
    table = pd.DataFrame(
        {
            "agreement": 100 * totals["matching"] / totals["shared"],
            "vote_count": totals["all"],
            "failed_catch_trial_count": _count_failed_catch_trials(votes),
        }
    )
    count_columns = ["vote_count", "failed_catch_trial_count"]
    table[count_columns] = table[count_columns].fillna(0).astype(int)
    return table.sort_index().rename_axis("listener")


def drop_failing_listeners(votes: Votes) -> Votes:
    """Return the votes of the listeners who failed no catch trial."""
    listeners = pd.Index(_get_listeners(votes))
    failure_counts = _count_failed_catch_trials(votes)
    return votes[~listeners.isin(failure_counts.index[failure_counts > 0])]


def _get_listeners(votes: Votes) -> Ids:
    if votes.listeners is None:
        raise InputError("The votes have no listeners. Add a 'listener' column to the file.")
    return votes.listeners


def _count_failed_catch_trials(votes: Votes) -> pd.Series:
    if votes.catch_trial_results is None:
        return pd.Series(index=pd.Index([], dtype=str), dtype=int)
    return votes.catch_trial_results.groupby("listener")["failed"].sum()
