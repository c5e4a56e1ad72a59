import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from musicrepro.arrays import renumber_codes
from musicrepro.similarity.learners import triplets
from musicrepro.similarity.learners.triplets import Triplets, check_triplets, deduplicate_items


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 8), st.just(3), st.just(2)),
        elements=st.sampled_from([0, -0.0, 1, -1, 1e30]),
    )
)
def test_deduplicate_items_matches_dictionary(X):
    items, indices = deduplicate_items(X)
    assert list(map(tuple, items)) == list(dict.fromkeys(map(tuple, X.reshape(-1, 2))))
    np.testing.assert_array_equal(items[indices], X)


def test_deduplicate_items_survives_hash_collisions(monkeypatch):
    monkeypatch.setattr(triplets, "_hash_rows", lambda vectors: np.zeros(len(vectors), np.uint64))
    X = np.array([[[2.0], [1], [2]], [[0], [1], [3]]])
    items, indices = deduplicate_items(X)
    assert items.ravel().tolist() == [2, 1, 0, 3]
    np.testing.assert_array_equal(items[indices], X)


@given(
    arrays(float, (6, 2), elements=st.sampled_from([0, 1])),
    arrays(np.intp, st.tuples(st.integers(1, 4), st.just(3)), elements=st.integers(0, 5)),
)
def test_triplets_from_rows_equal_those_from_the_array(features, rows):
    actual = Triplets.from_rows(features, rows)
    expected = check_triplets(features[rows])
    np.testing.assert_array_equal(actual.items, expected.items)
    np.testing.assert_array_equal(actual.indices, expected.indices)


@given(
    arrays(np.intp, st.tuples(st.integers(0, 9), st.just(2)), elements=st.sampled_from([0, 1, 7, 40, 10**6]))
)
def test_renumber_codes_matches_numpy(codes):
    for actual, expected in zip(renumber_codes(codes), np.unique(codes, return_inverse=True), strict=True):
        np.testing.assert_array_equal(actual, expected)
