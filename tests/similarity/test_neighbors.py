import tracemalloc
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.similarity import load_distance
from musicrepro.similarity.distance_matrix import DistanceMatrix
from musicrepro.similarity.learners.terms import DistanceTerm
from musicrepro.similarity.neighbors import search_neighbors

DISTANCE = load_distance(Path(__file__).parent / "data" / "distance-format-1.json")  # Has every kind of term.


def make_features(row_count):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.random((row_count, len(DISTANCE.columns))), columns=DISTANCE.columns)
    features["rhythm.tempo"] = 60 + 120 * features["rhythm.tempo"]
    return features.rename(index=str)


def test_pairwise_matches_direct_differences_across_blocks():
    features = make_features(600)
    features.iloc[599] = features.iloc[3]
    features.iloc[10] *= 1e6
    matrix = DISTANCE.pairwise(features).to_numpy()
    pairs = np.random.default_rng(1).integers(600, size=(5000, 2))
    expected = DISTANCE.pair_distance(features.to_numpy()[pairs])
    np.testing.assert_allclose(matrix[pairs[:, 0], pairs[:, 1]], expected, rtol=1e-7)
    assert (matrix == matrix.T).all()
    assert matrix[3, 599] == 0


def test_find_neighbours_matches_single_queries():
    features = make_features(600)
    features.iloc[[300, 599]] = features.iloc[3]
    table = DISTANCE.find_neighbours(features, 4)
    assert table.loc["300", "neighbour"].tolist()[:2] == ["3", "599"]
    for item in ("0", "3", "256", "599"):
        expected = DISTANCE.neighbours(features, item, 4)
        assert table.loc[item, "neighbour"].tolist() == expected.index.tolist()
        assert table.loc[item, "distance"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize("row_count", [1, 3])
def test_find_neighbours_returns_at_most_the_other_rows(row_count):
    assert len(DISTANCE.find_neighbours(make_features(row_count), 5)) == row_count * (row_count - 1)


@given(st.integers(0, 1000), st.integers(1, 120), st.integers(1, 12))
def test_search_matches_stable_sort_despite_cancellation(seed, item_count, n):
    rng = np.random.default_rng(seed)
    # Two distant clusters with many ties: single precision cannot order the items within one.
    items = rng.integers(4, size=(item_count, 2)) + rng.choice([0.0, 1e5], size=(item_count, 1))
    terms = [DistanceTerm(np.array([0])), DistanceTerm(np.array([1]), squared=False)]
    indices, _ = search_neighbors(DistanceMatrix(terms, items, np.float32), n)
    differences = np.abs(items[:, None] - items)
    squared = (differences[..., 0] ** 2 + differences[..., 1]).astype(np.float32)
    np.fill_diagonal(squared, np.inf)
    assert (
        indices.tolist() == np.argsort(squared, axis=1, kind="stable")[:, : min(n, item_count - 1)].tolist()
    )


@pytest.mark.parametrize(("method_name", "max_fraction"), [("pairwise", 1.4), ("find_neighbours", 0.4)])
def test_peak_memory_relative_to_full_matrix(method_name, max_fraction):
    features = make_features(3000)
    tracemalloc.start()
    getattr(DISTANCE, method_name)(features)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < max_fraction * 8 * len(features) ** 2


def test_neighbours_matches_decomposed_id():
    features = make_features(3).rename(index={"0": unicodedata.normalize("NFD", "flûte")})
    assert set(DISTANCE.neighbours(features, "flûte").index) == {"1", "2"}
