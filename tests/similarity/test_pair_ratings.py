import itertools
from collections import Counter, defaultdict
from fractions import Fraction
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.similarity.pair_ratings import convert_matrix_to_pairs, convert_pairs_to_votes

DISTANCES = np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0]], dtype=float)


def get_triplets(votes):
    assert votes.kind == "anchored"
    assert (votes.counts == [0, 0, 1]).all()
    return ["".join(ids) for ids in votes.items[votes.triads]]


@given(
    st.lists(
        st.tuples(st.sampled_from("12"), st.sampled_from("wxyz"), st.sampled_from("wxyz"), st.integers(0, 9)),
        min_size=8,
    ),
    st.sampled_from(["distance", "similarity"]),
    st.integers(0, 2),
)
def test_votes_match_exact_enumeration(rows, scale, min_tenths):
    rows = [*rows, ("3", "w", "x", 0), ("3", "w", "y", 9)]
    distances = defaultdict(list)
    for listener, a, b, tenths in rows:
        distances[listener, frozenset((a, b))].append(Fraction(tenths if scale == "distance" else -tenths))
    expected = Counter()
    for listener, (anchor, nearer, farther) in itertools.product("123", itertools.permutations("wxyz", 3)):
        near = distances[listener, frozenset((anchor, nearer))]
        far = distances[listener, frozenset((anchor, farther))]
        if near and far and mean(far) - mean(near) > min_tenths:
            expected[listener, anchor + nearer + farther] += 1

    pairs = pd.DataFrame(rows, columns=["listener", "a", "b", "rating"])
    votes = convert_pairs_to_votes(pairs.assign(rating=pairs["rating"] / 10), scale, min_tenths / 10)
    assert Counter(zip(votes.listeners, get_triplets(votes), strict=True)) == expected


@pytest.mark.parametrize(
    ("matrix", "scale"),
    [
        (DISTANCES, "distance"),
        (np.triu(DISTANCES), "distance"),
        (np.tril(DISTANCES), "distance"),
        (np.where(np.triu(DISTANCES) > 0, DISTANCES, np.nan), "distance"),
        (9 - np.triu(DISTANCES), "similarity"),
    ],
)
def test_square_and_triangular_matrices_give_same_votes(matrix, scale):
    votes = convert_pairs_to_votes(convert_matrix_to_pairs(matrix, list("xyz")), scale)
    assert get_triplets(votes) == ["xyz", "yxz", "zxy"]
    assert votes.listeners is None


def test_triplet_count_is_limited():
    matrix = np.random.default_rng(0).random((273, 273))
    with pytest.raises(InputError, match="10,061,688 triplets, and the limit is 10,000,000"):
        convert_pairs_to_votes(convert_matrix_to_pairs(matrix, list(map(str, range(273)))))


def test_ratings_without_differences_are_rejected():
    with pytest.raises(InputError, match="differ by more than min_difference=2"):
        convert_pairs_to_votes(convert_matrix_to_pairs(DISTANCES, list("xyz")), min_difference=2)
