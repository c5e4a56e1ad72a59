from collections import Counter

import numpy as np
import pytest

from musicrepro.datasets import musicseer
from musicrepro.similarity.diagnostics.description import summarize_votes


@pytest.fixture
def data(require_files):
    return musicseer.read(require_files(*musicseer.FILES))


def test_read_matches_known_counts(data):
    assert list(data.counts.values()) == [16_449, 56, 204, 16_189, 400, 362, 258, 235, 48]
    assert data.votes.kind == "anchored"
    assert data.votes.counts.sum(axis=0).tolist() == [0, 0, 16_189]
    assert len(data.votes.listeners) == 16_189
    assert len(np.unique(data.votes.triads, axis=0)) == 10_590
    assert round(summarize_votes(data.votes)["votes for each ordering of a triad"], 1) == 1.5
    assert len(data.study().constraints) == 2_964
    assert data.genres.shape == (258, 48)
    assert "33 artists" in data.notes[1]


def test_features_span_the_unit_interval_in_four_groups(data):
    groups = Counter(name.split(".")[0] for name in data.features)
    assert groups == {"tonal": 2, "timbral": 7, "structural": 6, "genre": 48}
    assert len(data.features) == 235
    assert data.features.min().to_numpy() == pytest.approx(0)
    assert data.features.max().to_numpy() == pytest.approx(1)


def test_euclidean_accuracy_matches_known_value(data):
    X = dict(zip(data.features.index, data.features.to_numpy(), strict=True))
    answers = Counter(map(tuple, data.votes.items[data.votes.triads].tolist()))
    net = {(a, n, f): count - answers[a, f, n] for (a, n, f), count in answers.items()}
    constraints = {
        triplet: weight for triplet, weight in net.items() if weight > 0 and set(triplet) <= X.keys()
    }
    is_satisfied = [np.linalg.norm(X[a] - X[n]) < np.linalg.norm(X[a] - X[f]) for a, n, f in constraints]
    assert len(constraints) == 2_964
    assert np.mean(is_satisfied) == pytest.approx(0.6589, abs=5e-5)
    assert np.average(is_satisfied, weights=list(constraints.values())) == pytest.approx(0.7189, abs=5e-5)


def test_record_with_mismatched_name_is_ignored(data):
    assert data.names["prince"] == "Prince"
    assert "prince" not in data.genres.index
    assert set(data.votes.items) <= set(data.names.index)


@pytest.mark.parametrize(
    ("slug", "name", "expected"),
    [
        ("beach_boys", "The Beach Boys", True),
        ("bjork", "Björk", True),
        ("rem", "R.E.M.", True),
        ("blink_182", "blink-182", True),
        ("guns_n_roses", "Guns N' Roses", True),
        ("simon_and_garfunkel", "Simon & Garfunkel", True),
        ("pink", "P!nk", True),
        ("pink", "Pink Floyd", False),
    ],
)
def test_normalize_artist_name_matches_slugs(slug, name, expected):
    assert (musicseer.normalize_artist_name(slug) == musicseer.normalize_artist_name(name)) == expected
