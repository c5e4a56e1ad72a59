import numpy as np
import pytest

from musicrepro.similarity import Votes, constraints_from_votes
from musicrepro.similarity.sampling_design import build_sampling_design


@pytest.mark.parametrize(("listener_count", "weighted"), [(1, False), (3, False), (11, False), (11, True)])
def test_listener_influence_matches_slope_of_score_on_vote(listener_count, weighted):
    question_count = 6000
    signs = np.random.default_rng(0).choice([-1, 1], (question_count, listener_count))
    triads = np.arange(3 * question_count).reshape(-1, 3).repeat(listener_count, axis=0)
    counts = np.eye(3, dtype=int)[np.where(signs.ravel() > 0, 2, 1)]
    listeners = np.tile(np.arange(listener_count), question_count)
    constraints = constraints_from_votes(
        Votes("anchored", np.arange(3 * question_count).astype(str), triads, counts, listeners)
    )
    rows = np.arange(question_count)
    influence = build_sampling_design(constraints, [(rows, rows)], weighted=weighted).listeners.toarray()
    outcomes = signs.sum(axis=1, keepdims=True) if weighted else np.sign(signs.sum(axis=1, keepdims=True))
    assert influence.sum(axis=1) == pytest.approx(1)
    assert np.mean(outcomes * influence * signs) == pytest.approx(np.mean(outcomes * signs), rel=0.15)
