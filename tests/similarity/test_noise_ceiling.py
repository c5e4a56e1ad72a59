import math

import numpy as np
import pytest
from scipy import special

from musicrepro.similarity import Votes, constraints_from_votes
from musicrepro.similarity.noise_ceiling import estimate_noise_ceiling


@pytest.mark.parametrize("kind", ["odd_one_out", "anchored"])
@pytest.mark.parametrize("vote_counts", [[2], [1, 1, 1, 2], [3], [12]])
@pytest.mark.parametrize("scale", [1.0, 3.0])
def test_ceiling_matches_score_of_true_probabilities(kind, vote_counts, scale):
    rng = np.random.default_rng(0)
    question_count = 20_000
    logits = scale * rng.normal(size=(question_count, 3))  # not the estimator's Dirichlet prior
    if kind == "anchored":
        logits[:, 0] = -np.inf
    counts = rng.multinomial(np.resize(vote_counts, question_count), special.softmax(logits, axis=1))
    items = np.arange(logits.size)
    votes = Votes(kind, items.astype(str), items.reshape(-1, 3), counts)
    _, nearer, farther = constraints_from_votes(votes).triplets.T
    expected = 100 * np.mean(logits.ravel()[farther] > logits.ravel()[nearer])
    assert estimate_noise_ceiling(votes).value == pytest.approx(expected, abs=1.5)


def test_repeats_by_one_listener_give_no_ceiling():
    triads = np.tile(np.arange(300).reshape(-1, 3), (2, 1))
    counts = [[0, 0, 1]] * 200
    ceiling = estimate_noise_ceiling(Votes.from_ids("anchored", triads, counts, ["x"] * 200))
    assert math.isnan(ceiling.value)
    assert "have 0" in ceiling.reason
    unanimous = Votes.from_ids("anchored", triads, counts, ["x"] * 100 + ["y"] * 100)
    assert estimate_noise_ceiling(unanimous).value == pytest.approx(100, abs=0.1)
