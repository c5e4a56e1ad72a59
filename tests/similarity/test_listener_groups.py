import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from musicrepro.errors import InputError
from musicrepro.similarity import Votes
from musicrepro.similarity.listener_groups import compare_listener_groups


def simulate_votes(rng, taste_of_listener, question_count=20):
    """Each listener follows the answers of one taste 70% of the time, and sees the items in random order."""
    preferred = rng.integers(3, size=(max(taste_of_listener) + 1, question_count))[taste_of_listener]
    answers = np.where(rng.random(preferred.shape) < 0.7, preferred, rng.integers(3, size=preferred.shape))
    listeners, questions = np.indices(answers.shape).reshape(2, -1)
    order = rng.permuted(np.tile(np.arange(3), (answers.size, 1)), axis=1)
    counts = (order == answers.reshape(-1, 1)).astype(int)
    votes = Votes.from_ids("odd_one_out", 3 * questions[:, None] + order, counts, listeners)
    groups = {str(listener): "ab"[listener % 2] for listener in range(len(answers))}
    return replace(votes, listener_groups=groups), answers


def test_agreements_match_brute_force_and_reveal_planted_groups():
    votes, answers = simulate_votes(np.random.default_rng(0), [0, 1] * 6)
    agreements = {True: [], False: []}
    for first, second in combinations(range(12), 2):
        agreements[first % 2 == second % 2].append(100 * np.mean(answers[first] == answers[second]))
    comparison = compare_listener_groups(votes, 199)
    assert comparison.within_agreement == pytest.approx(np.mean(agreements[True]))
    assert comparison.between_agreement == pytest.approx(np.mean(agreements[False]))
    assert comparison.p_value < 0.02


def test_individual_tastes_give_nominal_false_positive_rate():
    rng = np.random.default_rng(1)
    studies = (simulate_votes(rng, rng.integers(3, size=12))[0] for _ in range(100))
    assert 0.1 <= np.mean([compare_listener_groups(votes, 9).p_value <= 0.2 for votes in studies]) <= 0.3


def test_votes_without_shared_questions_give_no_p_value():
    votes = Votes.from_ids("anchored", np.arange(12).reshape(4, 3), [[0, 0, 1]] * 4, list("wxyz"))
    comparison = compare_listener_groups(
        replace(votes, listener_groups=dict(zip("wxyz", "aabb", strict=True)))
    )
    assert math.isnan(comparison.p_value)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (None, "needs votes with"),
        ({"0": "a"}, "missing for the listeners '1'"),
        ({"0": "a", "1": "a"}, "every"),
    ],
)
def test_comparison_rejects_invalid_groups(groups, message):
    votes, _ = simulate_votes(np.random.default_rng(0), [0, 1])
    with pytest.raises(InputError, match=message):
        compare_listener_groups(replace(votes, listener_groups=groups))
