"""Held-out predictions of the fraction of votes that each answer gets (chapter: beyond_similarity)."""

import numpy as np
import pandas as pd

from musicrepro.arrays import Floats, Indices
from musicrepro.errors import InputError
from musicrepro.similarity.constraints import count_members, encode_questions, find_members
from musicrepro.similarity.evaluation import evaluate
from musicrepro.similarity.methods import Method, select_training_set
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes


def predict_held_out_shares(study: Study, method: Method) -> tuple[Votes, Floats]:
    """Return the votes that the first repeat holds out, and their predicted (n, 3) answer probabilities."""
    votes = study.constraints.votes
    splits = study.splits()[: study.folds.n_splits]
    fold_indices = _assign_test_folds(study, splits)
    X = method.features(study)
    shares = np.zeros(votes.counts.shape)
    for fold, model in enumerate(evaluate(study, method).vote_models[: len(splits)]):
        if model is None:
            raise InputError(f"method must fit a VoteMetric, not {method.learner!r}.")
        if (is_in_fold := fold_indices == fold).any():
            shares[is_in_fold] = model.predict_shares(X[votes.triads[is_in_fold]], votes.kind)
    is_tested = (fold_indices >= 0) & votes.counts.any(axis=1)
    return votes[is_tested], shares[is_tested]


def tabulate_answers(votes: Votes, shares: Floats) -> pd.DataFrame:
    """Return a row for each answer to each question, with its ``predicted`` and ``observed`` percentage."""
    questions, _ = pd.factorize(encode_questions(votes.triads, votes.kind), sort=True)
    answers = slice(int(votes.kind == "anchored"), 3)
    columns = {
        "question": questions[:, None],
        "item": votes.triads[:, answers],
        "votes": votes.counts.sum(axis=1, keepdims=True),
        "predicted": 100 * shares[:, answers],
        "observed": 100 * votes.counts[:, answers],
    }
    rows = pd.DataFrame(
        dict(zip(columns, map(np.ravel, np.broadcast_arrays(*columns.values())), strict=True))
    )
    table = rows.groupby(["question", "item"]).agg({"votes": "sum", "predicted": "first", "observed": "sum"})
    return table.assign(observed=table.observed / table.votes).reset_index().drop(columns="item")


def _assign_test_folds(study: Study, splits: list[tuple[Indices, Indices]]) -> Indices:
    """Return for each row of votes a fold that holds it out, or -1.

    A question whose votes cancelled has no constraint to test, but omitting these even splits would make any
    model look underconfident. It joins a fold that trained on no more of its items than on a test question's.
    """
    constraints = study.constraints
    votes = constraints.votes
    vote_questions = encode_questions(votes.triads, votes.kind)
    constraint_questions = encode_questions(constraints.triplets, votes.kind)
    is_cancelled = ~find_members(vote_questions, constraint_questions)
    fold_indices = np.full(len(vote_questions), -1)
    for fold, (train, test) in enumerate(splits):
        training_triads = select_training_set(constraints, train, test).votes.triads
        seen_item_counts = count_members(votes.triads, training_triads)
        is_tested = find_members(vote_questions, constraint_questions[test])
        is_tested |= is_cancelled & (seen_item_counts <= seen_item_counts[is_tested].max())
        fold_indices[
            is_tested & ~find_members(vote_questions, encode_questions(training_triads, votes.kind))
        ] = fold
    return fold_indices
