from collections import Counter
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.datasets import musicseer
from musicrepro.similarity import Euclidean, Votes, break_cycles, constraints_from_votes, cycle_search
from musicrepro.similarity.constraints import (
    compute_uncancelled_edges,
    select_votes,
)
from musicrepro.similarity.diagnostics import description
from musicrepro.similarity.graph import find_cyclic_constraints

KINDS = st.sampled_from(["odd_one_out", "anchored"])
ROWS = st.lists(
    st.tuples(st.sampled_from(list(permutations("abcde", 3))), st.tuples(*[st.integers(0, 4)] * 3)),
    min_size=1,
    max_size=40,
)


def make_votes(kind, rows):
    counts = np.array([row[1] for row in rows])
    if kind == "anchored":
        counts[:, 0] = 0
    return Votes.from_ids(kind, [row[0] for row in rows], counts)


def convert_to_counter(constraints):
    return Counter({tuple(row[:3]): row[3] for row in constraints.to_frame().to_numpy()})


def has_cycle(triplets):
    sorter = TopologicalSorter()
    for anchor, nearer, farther in triplets:
        sorter.add(frozenset((anchor, farther)), frozenset((anchor, nearer)))
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False


@given(KINDS, ROWS)
def test_cancellation_matches_brute_force(kind, rows):
    edges = Counter()
    for ids, counts in rows:
        for position in range(1 if kind == "anchored" else 0, 3):
            first, second = (item for item in ids if item != ids[position])
            edges[first, second, ids[position]] += counts[position]
            if kind == "odd_one_out":
                edges[second, first, ids[position]] += counts[position]
    opposite = Counter({(anchor, far, near): count for (anchor, near, far), count in edges.items()})
    votes = make_votes(kind, rows)
    assert convert_to_counter(compute_uncancelled_edges(votes)) == +edges
    assert convert_to_counter(constraints_from_votes(votes)) == edges - opposite
    assert convert_to_counter(constraints_from_votes(votes.pooled())) == edges - opposite


@given(KINDS, ROWS)
def test_break_cycles_drops_only_lightest_edges_of_cycles(kind, rows):
    constraints = constraints_from_votes(make_votes(kind, rows))
    all_edges = convert_to_counter(constraints)
    kept = convert_to_counter(break_cycles(constraints))
    assert find_cyclic_constraints(constraints.triplets).any() == has_cycle(all_edges)
    assert not has_cycle(kept)
    for edge, weight in (all_edges - kept).items():
        assert has_cycle([edge, *(other for other in kept if kept[other] >= weight)])


@pytest.mark.parametrize("landmark_count", [0, 4, cycle_search.LANDMARK_COUNT])
def test_break_cycles_matches_greedy_reference(monkeypatch, landmark_count):
    monkeypatch.setattr(cycle_search, "LANDMARK_COUNT", landmark_count)
    rng = np.random.default_rng(0)
    triads = rng.permutation(list(permutations("abcdefghij", 3)))[:300]
    constraints = constraints_from_votes(Votes.from_ids("anchored", triads, [[0, 0, 1]] * 300))
    constraints = replace(constraints, weights=1 + rng.permutation(len(constraints)))
    expected = []
    for edge, _ in convert_to_counter(constraints).most_common():
        if not has_cycle([*expected, edge]):
            expected.append(edge)
    assert len(expected) < len(constraints)
    assert set(convert_to_counter(break_cycles(constraints))) == set(expected)


def test_genres_are_counted_once_per_triad():
    votes = Votes.from_ids("odd_one_out", [list("abc"), list("cba"), list("abd")], np.ones((3, 3)))
    genres = pd.DataFrame({"pop": [1, 0, 0], "rock": [1, 1, 1]}, index=list("abc"))
    assert description.count_genre_triads(votes, genres).T.to_dict("list") == {
        "rock": [1, 1, 0],
        "pop": [0, 0, 2],
    }


def test_shared_item_does_not_connect_triads():
    constraints = constraints_from_votes(
        Votes.from_ids("odd_one_out", [list("abc"), list("cde")], [[0, 0, 1]] * 2)
    )
    assert description.count_component_sizes(constraints).to_numpy().tolist() == [[2, 3, 3]] * 2
    assert description.count_shared_items(constraints) == 1


def test_musicseer_matches_known_counts(downloaded):
    data = musicseer.read(downloaded("musicseer/filtered-survey.txt").parents[1])
    steps = description.summarize_steps(data.votes)
    assert steps.edges.tolist()[:2] == [10_590, 9_424]
    assert steps.iloc[1][["weight", "items", "on cycles"]].tolist() == [14_263, 391, 1_975]
    usable = constraints_from_votes(select_votes(data.votes, data.features.index))
    assert (len(usable), description.measure_graph(usable)["items"]) == (2_964, 227)
    points = data.features.to_numpy()[usable.triplets]
    euclidean = Euclidean().fit(points)
    assert euclidean.score(points) == pytest.approx(0.6589, abs=5e-5)
    assert euclidean.score(points, sample_weight=usable.weights) == pytest.approx(0.7189, abs=5e-5)
