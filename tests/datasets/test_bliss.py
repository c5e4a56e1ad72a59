import numpy as np
import pytest

from musicrepro.datasets import bliss
from musicrepro.io.files import hash_file
from musicrepro.similarity import constraints_from_votes


@pytest.fixture
def data(require_files):
    return bliss.read(require_files(*bliss.FILES))


def compute_distances(features, items, first, second):
    points = features.loc[items].filter(regex="^(?!genre)").to_numpy()
    return np.linalg.norm(points[first] - points[second], axis=-1)


def test_checksums_match_genuine_files(require_files):
    data_directory = require_files(*bliss.FILES)
    assert all(hash_file(data_directory / file.path) == file.checksum for file in bliss.FILES)


def test_read_matches_known_counts(data):
    assert data.counts == {"answers": 601, "listeners": 49, "clips": 715, "genres": 15}
    votes_per_triad = data.votes.pooled().counts.sum(axis=1)
    assert (len(votes_per_triad), (votes_per_triad == 1).sum()) == (574, 564)
    constraints = constraints_from_votes(data.votes)
    assert (len(constraints), constraints.weights.sum()) == (1_152, 1_176)


def test_every_clip_has_one_genre(data):
    genres = data.genres.loc[data.votes.items].to_numpy()
    assert (genres.sum(axis=1) == 1).all()
    assert (genres[data.votes.triads].sum(axis=1).max(axis=1) == 1).sum() == 526


def test_feature_sets_cover_all_twenty_features(data):
    sizes = {name: len(columns) for name, columns in data.feature_sets().items()}
    assert sizes == {
        "chroma": 10,
        "timbre": 7,
        "slaney": 3,
        "genre": 15,
        "combined audio": 20,
        "combined": 35,
    }


def test_euclidean_distance_reproduces_published_accuracy(data):
    triads = data.votes.triads
    opposite_distances = compute_distances(
        data.raw, data.votes.items, triads[:, [1, 0, 0]], triads[:, [2, 2, 1]]
    )
    is_correct = opposite_distances.argmin(axis=1) == data.votes.counts.argmax(axis=1)
    assert is_correct.mean() == pytest.approx(0.45258, abs=5e-6)


@pytest.mark.parametrize(("table", "expected"), [("raw", 0.6146), ("features", 0.6033)])
def test_euclidean_distance_satisfies_known_fraction_of_constraints(data, table, expected):
    triplets = constraints_from_votes(data.votes).triplets
    nearer, farther = compute_distances(
        getattr(data, table), data.votes.items, triplets[:, :1], triplets[:, 1:]
    ).T
    assert (nearer < farther).mean() == pytest.approx(expected, abs=5e-5)
